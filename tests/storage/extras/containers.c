/* `ENTRY(fl_source_toy)`: containers of the kinds that no shipped format is. Each gives the column "record".
 */
#include <stdlib.h>
#include <string.h>

#include "model/node.h"
#include "readers/records/source.h"
#include "storage/read_ahead.h"

typedef struct toy_params {
    fl_texts files;
    int kind;
} toy_params;

/* As tar: members of a key, a size and data. A record is a run of them with one key, and the key 0 ends all.
 */
static uint32_t measure_members(fl_window *window, fl_phrase *fault)
{
    uint32_t size = 0, key = 0, header[2];
    for (fl_span next; fl_span_size(next = fl_window_peek(window, size, sizeof header)) >= sizeof header;) {
        memcpy(header, next.next, sizeof header);
        if (header[0] == 0 || (size > 0 && header[0] != key))
            break;
        key = header[0];
        size += (uint32_t)sizeof header + header[1];
    }
    return size;
}

static fl_status read_exactly(fl_object_user *user, const fl_record_file *file, void *bytes,
                              fl_byte_range range, fl_error *err)
{
    fl_read read = { bytes, range.offset, range.size };
    fl_status status = fl_read_ahead_get(user, file->object, &read, false, err);
    return status == FL_OK && read.got < read.size ? fl_fail(err, FL_ERR_DATA, "it is cut short") : status;
}

/* The file starts with a count, and that many pairs of ranges: a record's two spans, or a block and its rows.
 */
static fl_status read_table(const fl_container *self, fl_object_user *user, fl_chunk_list *list,
                            fl_error *err)
{
    uint64_t count;
    fl_status status = read_exactly(user, list->file, &count, (fl_byte_range){ 0, sizeof count }, err);
    if (status != FL_OK)
        return status;
    fl_byte_range *ranges = calloc(2 * count, sizeof *ranges);
    status = read_exactly(user, list->file, ranges,
                          (fl_byte_range){ sizeof count, 2 * count * sizeof *ranges }, err);
    if (status == FL_OK && !self->load_block)
        fl_chunk_list_add_spans(list, (uint32_t)count, 2, ranges);
    for (uint64_t i = 0; status == FL_OK && self->load_block && i < count; i++)
        fl_chunk_list_add_block(list, (uint32_t)ranges[2 * i + 1].size, (uint32_t)ranges[2 * i].size,
                                ranges[2 * i]);
    free(ranges);
    return status;
}

/* A block is equally long records, with all their bits inverted. */
static fl_status load_inverted(const fl_container *self, fl_object_user *user, const fl_chunk *block,
                               fl_loaded_chunk **out, fl_error *err)
{
    fl_loaded_chunk *loaded =
        fl_loaded_chunk_create(malloc(block->size + FL_RECORD_SLACK), block->count, NULL);
    fl_status status = read_exactly(user, block->file, loaded->bytes, block->ranges[0], err);
    for (uint32_t i = 0; i < block->size && status == FL_OK; i++)
        loaded->bytes[i] ^= UINT8_MAX;
    for (uint32_t i = 0; i <= block->count; i++)
        loaded->starts[i] = i * (block->size / block->count);
    if (status == FL_OK)
        *out = loaded;
    else
        fl_loaded_chunk_free(loaded);
    return status;
}

static fl_status join_spans(fl_record_source *self, const fl_record *record, void *state, fl_context *context,
                            fl_row *row)
{
    size_t first = fl_span_size(record->spans[0]), second = fl_span_size(record->spans[1]);
    fl_status status =
        fl_output(context, row->columns, &(fl_type){ FL_U8, 1, { (int64_t)(first + second) } });
    if (status == FL_OK)
        memcpy(mempcpy(row->columns->data, record->spans[0].next, first), record->spans[1].next, second);
    return status;
}

static fl_status toy_open(const void *given, fl_source *const *jobs, fl_environment *environment,
                          fl_source **out, fl_error *err)
{
    static const fl_container containers[] = {
        { "members", .measure = measure_members, .shortest_record = 8 },
        { "spans", .read_index = read_table },
        { "blocks", .read_index = read_table, .load_block = load_inverted },
    };
    const toy_params *params = given;
    fl_record_source *self = fl_arena_new(&environment->arena, 1, sizeof *self);
    *out = &self->source;
    fl_status status =
        fl_record_source_open(self, &containers[params->kind], params->files,
                              params->kind == 1 ? join_spans : fl_record_fill_bytes, environment, err);
    const fl_type bytes = { FL_U8, 1, { FL_ANY_SIZE } };
    return status == FL_OK ? fl_schema_add(&self->source.schema, &environment->arena, "record", &bytes, err)
                           : status;
}

const fl_def fl_source_toy = {
    .role = FL_ROLE_SOURCE,
    .name = "toy",
    .summary = "For tests.",
    .version = 1,
    .params =
        (const fl_param[]){ FL_PARAM(PATHS, toy_params, files, .required = true, .help = "The files."),
                            FL_PARAM(CHOICE, toy_params, kind, .required = true, .help = "Their format.",
                                     .choices = (const char *const[]){ "members", "spans", "blocks", NULL }),
                            { 0 } },
    .open = toy_open,
};

/*
 * The output: one .npy file for each column, with the rows along its first axis. The files are laid out as
 * one batch of all the rows would be, so a ragged or nested column gains a level of offsets.
 */
#include "formats/npy.h"

#include <stdlib.h>
#include <string.h>

#include "formats/companions.h"
#include "writers/writer.h"

enum {
    WIDENED_BYTES = 64 << 10, /* At a time. */
    /* The header is written last, into room that fits any. */
    DATA_AT = FL_NPY_HEADER_CAPACITY,
    HEADER_LENGTH_AT = 8,
    HEADER_TEXT_AT = 10
};

typedef struct npy_params {
    const char *path;
} npy_params;

typedef struct array_file {
    fl_draft draft;
    fl_buffer padded; /* Where text or a null is padded on its way. */
    fl_type type;     /* Of an item of the first axis. */
    int64_t count;    /* Of those. */
    bool has_begun;
    fl_group group; /* Among the files. */
} array_file;

typedef struct npy_writer {
    fl_writer writer;
    array_file *files;
    fl_schema schema; /* The rows' columns, and then the new offsets. */
    int64_t count;
} npy_writer;

static bool owns(const fl_output_location *location, const char *name)
{
    return fl_location_lists(location, name) || strcmp(name, FL_NPY_CLASSES_NAME) == 0;
}

static fl_status begin_file(npy_writer *self, int slot, const fl_type *type, fl_error *err)
{
    array_file *file = &self->files[slot];
    const char *column = self->schema.columns[slot].name;
    if (type->rank == FL_MAX_RANK)
        return fl_fail(err, FL_ERR_DATA,
                       "the column '%s' has %d dimensions, and the rows need one; reshape it", column,
                       FL_MAX_RANK);
    if (type->dtype == FL_BF16)
        fl_warn(self->writer.rows->environment, "NumPy has no bfloat16, so '%s' holds its bits as uint16",
                column);
    file->has_begun = true;
    file->type = *type;
    file->type.item_size = type->dtype == FL_STRING ? FL_MAX(type->item_size, 1) : 0;
    fl_status status =
        fl_draft_open(&file->draft, self->writer.ledger, slot, self->writer.location.names.values[slot], err);
    file->draft.file.size = DATA_AT;
    return status;
}

/* Going backwards, `out` may be `in`. */
static void pad_strings(uint8_t *out, size_t width, const uint8_t *in, size_t in_width, size_t count)
{
    for (size_t i = count; i-- > 0;) {
        memmove(out + i * width, in + i * in_width, in_width);
        memset(out + i * width + in_width, 0, width - in_width);
    }
}

/* All of an array's strings have one width, so a longer one moves those before it apart. */
static fl_status widen(array_file *file, size_t width, fl_error *err)
{
    size_t old_width = file->type.item_size, step = FL_MAX(WIDENED_BYTES / width, 1);
    fl_status status = FL_OK;
    uint8_t *strings = fl_buffer_extend(&file->padded, step * width);
    if (!strings)
        return fl_fail_memory(err);
    file->padded.size = 0;
    file->type.item_size = width;
    for (size_t first = (file->draft.file.size - DATA_AT) / old_width; first > 0 && status == FL_OK;) {
        size_t count = FL_MIN(step, first);
        first -= count;
        status = fl_draft_read_at(&file->draft, strings, count * old_width, DATA_AT + first * old_width, err);
        if (status != FL_OK)
            return status;
        pad_strings(strings, width, strings, old_width, count);
        status = fl_draft_write_at(&file->draft, strings, count * width, DATA_AT + first * width, err);
    }
    return status;
}

/* `tensor` is `count` items. */
static fl_status append(array_file *file, const fl_tensor *tensor, int64_t count, fl_error *err)
{
    bool is_text = tensor->type.dtype == FL_STRING;
    size_t width = tensor->type.item_size;
    fl_status status = is_text && width > file->type.item_size ? widen(file, width, err) : FL_OK;
    size_t size = (size_t)count * fl_type_bytes(&file->type);
    file->count += count;
    if (status != FL_OK)
        return status;
    if (tensor->size == size)
        return fl_draft_append(&file->draft, tensor->data, size, err);
    uint8_t *padded = fl_buffer_extend(&file->padded, size);
    if (!padded)
        return fl_fail_memory(err);
    file->padded.size = 0;
    if (tensor->size == 0)
        memset(padded, 0, size);
    else
        pad_strings(padded, file->type.item_size, tensor->data, width, fl_type_elements(&tensor->type));
    return fl_draft_append(&file->draft, padded, size, err);
}

/* Empty nulls are passed over, since they do not tell the shape, and are made up for with zeros. */
static fl_status append_zeros(array_file *file, int64_t until, fl_error *err)
{
    fl_status status = FL_OK;
    while (file->count < until && status == FL_OK)
        status = append(file, &(fl_tensor){ .data = "" }, 1, err);
    return status;
}

static fl_status write_values(npy_writer *self, int slot, const fl_row *row, fl_error *err)
{
    array_file *file = &self->files[slot];
    const fl_tensor *values = &row->columns[slot];
    bool is_joined = file->group.depth > 0;
    int64_t count = is_joined ? values->type.shape[0] : 1;
    if (count == 0 || (!is_joined && values->size == 0 && fl_group_is_null(&file->group, row->columns)))
        return FL_OK;
    const fl_type type = is_joined ? fl_type_of_item(values->type) : values->type;
    fl_status status = file->has_begun ? FL_OK : begin_file(self, slot, &type, err);
    if (status == FL_OK && (type.dtype != file->type.dtype || !fl_type_same_shape(&type, &file->type)))
        return fl_refuse_row(
            row, err,
            "the column '%s' is %s here and %s in the first row, and an array's rows are "
            "all alike; decode and resize it, pad it, batch it as `ragged`, or write tfrecord",
            self->schema.columns[slot].name, fl_type_text(&type).text, fl_type_text(&file->type).text);
    if (status == FL_OK && !is_joined)
        status = append_zeros(file, self->count, err);
    return status == FL_OK ? append(file, values, count, err) : status;
}

static fl_status begin_offsets(npy_writer *self, int slot, fl_error *err)
{
    fl_status status =
        self->files[slot].has_begun ? FL_OK : begin_file(self, slot, &(fl_type){ FL_I64 }, err);
    return status == FL_OK ? append_zeros(&self->files[slot], 1, err) : status;
}

/* The outermost level comes first, since each goes on from what the file beneath it held before this row. */
static fl_status write_offsets(npy_writer *self, const fl_group *group, const fl_row *row, fl_error *err)
{
    fl_status status = FL_OK;
    for (int level = 0; level < group->depth && status == FL_OK; level++)
        status = begin_offsets(self, group->offsets[level], err);
    for (int level = group->depth - 1; level >= 0 && status == FL_OK; level--) {
        bool is_new = level == group->depth - 1;
        const int64_t whole_row[] = { 0, fl_group_count(group, row->columns, level) };
        const int64_t *own = is_new ? whole_row : row->columns[group->offsets[level]].data;
        int64_t before =
            level > 0 ? self->files[group->offsets[level - 1]].count - 1 : self->files[group->values].count;
        int64_t lists = is_new ? 1 : fl_group_count(group, row->columns, level + 1);
        for (int64_t i = 1; i <= lists && status == FL_OK; i++)
            status =
                append(&self->files[group->offsets[level]],
                       &(fl_tensor){ { FL_I64 }, &(int64_t){ before + own[i] }, sizeof(int64_t) }, 1, err);
    }
    return status;
}

static fl_status npy_write(fl_writer *writer, int64_t part, const fl_row *row, fl_error *err)
{
    npy_writer *self = (npy_writer *)writer;
    fl_status status = FL_OK;
    for (int slot = 0; slot < row->count && status == FL_OK; slot++) {
        status = write_offsets(self, &self->files[slot].group, row, err);
        if (status == FL_OK && self->schema.columns[slot].role != FL_COLUMN_OFFSETS)
            status = write_values(self, slot, row, err);
    }
    self->count++;
    return status;
}

static fl_status end_file(array_file *file, fl_error *err)
{
    fl_type whole = file->type;
    memcpy(whole.shape + 1, file->type.shape, (size_t)whole.rank++ * sizeof *whole.shape);
    whole.shape[0] = file->count;
    char header[DATA_AT];
    size_t newline_at = fl_npy_header(&whole, header) - 1;
    memset(header + newline_at, ' ', DATA_AT - newline_at);
    header[DATA_AT - 1] = '\n';
    header[HEADER_LENGTH_AT] = (DATA_AT - HEADER_TEXT_AT) & 0xff;
    header[HEADER_LENGTH_AT + 1] = (DATA_AT - HEADER_TEXT_AT) >> 8;
    return fl_draft_write_at(&file->draft, header, sizeof header, 0, err);
}

/* With no row to tell, what the schema leaves open is empty. */
static fl_type type_without_rows(fl_type type)
{
    type.dtype = type.dtype == FL_ANY_DTYPE ? FL_U8 : type.dtype;
    type.rank = FL_MAX(type.rank, 0);
    for (int i = 0; i < type.rank; i++)
        type.shape[i] = FL_MAX(type.shape[i], 0);
    return type;
}

static fl_status npy_close(fl_writer *writer, int64_t part, fl_error *err)
{
    npy_writer *self = (npy_writer *)writer;
    const fl_schema *schema = &self->schema;
    fl_status status = FL_OK;
    for (int i = 0; i < schema->count && status == FL_OK; i++) {
        array_file *file = &self->files[i];
        const fl_column *column = &schema->columns[i];
        bool is_offsets = column->role == FL_COLUMN_OFFSETS;
        fl_type empty =
            type_without_rows(file->group.depth > 0 ? fl_type_of_item(column->type) : column->type);
        status = is_offsets        ? begin_offsets(self, i, err)
                 : file->has_begun ? FL_OK
                                   : begin_file(self, i, &empty, err);
        if (status == FL_OK && !is_offsets && file->group.depth == 0)
            status = append_zeros(file, self->count, err);
        if (status == FL_OK)
            status = end_file(file, err);
    }
    for (int i = 0; i < schema->count && status == FL_OK; i++)
        status = fl_draft_commit(&self->files[i].draft, 0, err);
    return status;
}

static fl_status npy_finish(fl_writer *writer, uint64_t notes, fl_error *err)
{
    return fl_companion_put_classes(writer->ledger, FL_NPY_CLASSES_NAME, writer->rows->classes,
                                    writer->rows->class_count, err);
}

static void npy_stop(fl_writer *writer)
{
    npy_writer *self = (npy_writer *)writer;
    for (int i = 0; i < self->schema.count; i++) {
        fl_draft_discard(&self->files[i].draft);
        free(self->files[i].padded.bytes);
    }
}

static fl_status npy_create(const void *params, const fl_rows *rows, fl_writer **out, fl_error *err)
{
    static const fl_writer_methods methods = { NULL, npy_write, npy_close, npy_finish, npy_stop };
    fl_arena *arena = &rows->environment->arena;
    fl_schema schema = rows->schema;
    fl_status status = FL_OK;
    for (int i = 0; i < rows->schema.count && status == FL_OK; i++)
        if ((rows->is_batched && rows->is_ragged[i]) || fl_schema_group(&rows->schema, i).depth > 0)
            status = fl_schema_add_offsets(&schema, arena, i, FL_ANY_SIZE, err);
    if (status != FL_OK)
        return status;
    int count = schema.count;
    npy_writer *self = fl_arena_new(arena, 1, sizeof *self);
    array_file *files = fl_arena_new(arena, (size_t)count, sizeof *files);
    const char **names = fl_arena_new(arena, (size_t)count, sizeof *names);
    if (!self || !files || !names)
        return fl_fail_memory(err);
    fl_output_location location = {
        ((const npy_params *)params)->path, FL_FOLDER_LEDGER_NAME, owns, { 0, names }
    };
    for (int i = 0; i < count; i++) {
        files[i].group = fl_schema_group(&schema, i);
        const char *column = schema.columns[i].name, *name = fl_plain_name(column, strlen(column), arena);
        name = name ? fl_arena_printf(arena, "%s.npy", name) : NULL;
        if (!name)
            return fl_fail_memory(err);
        if (owns(&location, name))
            return fl_fail(err, FL_ERR_JOB, "two columns would both be '%s'; rename '%s'", name, column);
        names[location.names.count++] = name;
    }
    *self = (npy_writer){ { &methods, rows, location, .parts = 1, .files_per_part = count }, files, schema };
    *out = &self->writer;
    return FL_OK;
}

const fl_def fl_output_npy = {
    .role = FL_ROLE_OUTPUT,
    .name = "npy",
    .summary = "Write each column as one NumPy array, FOLDER/COLUMN.npy, with `_` for a `/` in its name.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(PATH, npy_params, path, .required = true, .help = "The folder."),
            { 0 },
        },
    .create = npy_create,
};

/* The output: each row's list as one document of Megatron's .bin and .idx. */
#include <stdlib.h>
#include <string.h>

#include "formats/megatron.h"
#include "writers/shards.h"

enum {
    NUMBERS_AT_ONCE = 1024
};

typedef struct tokens_params {
    const char *path, *column;
    int64_t shards;
    int dtype;
} tokens_params;

typedef struct tokens_writer {
    fl_shard_writer shards;
    int slot;
    fl_dtype dtype;
    size_t width;
    fl_buffer lengths; /* Of the open shard's documents, as int32. */
} tokens_writer;

/* A number that the type cannot hold would wrap round to another token. Gives the first, or -1. */
static int64_t find_misfit(const fl_tensor *list, fl_dtype dtype, int64_t *value)
{
    int64_t values[NUMBERS_AT_ONCE], kept[NUMBERS_AT_ONCE], narrow[NUMBERS_AT_ONCE];
    for (int64_t first = 0; list->type.dtype != dtype && first < list->type.shape[0];
         first += NUMBERS_AT_ONCE) {
        size_t count = (size_t)FL_MIN(list->type.shape[0] - first, NUMBERS_AT_ONCE);
        fl_cast(values, FL_I64, fl_tensor_span(list, first, first + 1).data, list->type.dtype, count);
        fl_cast(narrow, dtype, values, FL_I64, count);
        fl_cast(kept, FL_I64, narrow, dtype, count);
        for (size_t i = 0; i < count; i++) {
            *value = values[i];
            if (kept[i] != values[i] || (values[i] < 0 && list->type.dtype == FL_U64))
                return first + (int64_t)i;
        }
    }
    return -1;
}

static fl_status make_document(fl_shard_writer *shards, int64_t part, const fl_row *row, fl_buffer *out,
                               fl_error *err)
{
    const tokens_writer *self = (const tokens_writer *)shards;
    const fl_tensor *list = &row->columns[self->slot];
    const char *name = shards->writer.rows->schema.columns[self->slot].name;
    /* NumPy makes floats of an empty list. */
    if (list->type.rank == 1 && list->type.shape[0] == 0)
        return fl_buffer_extend(out, 0) ? FL_OK : fl_fail_memory(err);
    if (list->type.rank != 1 || !fl_dtype_is_integer(list->type.dtype) || list->type.shape[0] > INT32_MAX)
        return fl_refuse_row(row, err, "column '%s' is %s, and not a list of whole numbers", name,
                             fl_type_text(&list->type).text);
    int64_t value, misfit = find_misfit(list, self->dtype, &value);
    if (misfit >= 0)
        return fl_refuse_row(
            row, err, "token %" PRId64 " of '%s' is %" PRId64 ", which %s cannot hold; give a wider `dtype`",
            misfit, name, value, fl_dtype_name(self->dtype));
    size_t count = (size_t)list->type.shape[0];
    uint8_t *added = fl_buffer_extend(out, count * self->width);
    if (!added)
        return fl_fail_memory(err);
    fl_cast(added, self->dtype, list->data, list->type.dtype, count);
    return FL_OK;
}

static fl_status note_document(fl_shard_writer *shards, const uint8_t *record, size_t size, uint64_t offset,
                               fl_error *err)
{
    tokens_writer *self = (tokens_writer *)shards;
    int32_t length = (int32_t)(size / self->width);
    uint8_t *added = fl_buffer_extend(&self->lengths, sizeof length);
    if (added)
        memcpy(added, &length, sizeof length);
    return added ? FL_OK : fl_fail_memory(err);
}

/* Each document is one sequence. */
static fl_status append_index(const tokens_writer *self, fl_draft *draft, fl_error *err)
{
    const int32_t *lengths = (const int32_t *)self->lengths.bytes;
    int64_t count = (int64_t)(self->lengths.size / sizeof *lengths), offset = 0;
    uint8_t header[FL_MEGATRON_HEADER_BYTES];
    fl_megatron_write_header(&(fl_megatron_header){ self->dtype, count, count }, header);
    fl_status status = fl_draft_append(draft, header, sizeof header, err);
    if (status == FL_OK && count > 0)
        status = fl_draft_append(draft, lengths, self->lengths.size, err);
    for (int64_t i = 0; i < count && status == FL_OK; i++) {
        status = fl_draft_append(draft, &offset, sizeof offset, err);
        offset += lengths[i] * (int64_t)self->width;
    }
    for (int64_t i = 0; i <= count && status == FL_OK; i++)
        status = fl_draft_append(draft, &i, sizeof i, err);
    return status;
}

static fl_status tokens_close(fl_writer *writer, int64_t part, fl_error *err)
{
    tokens_writer *self = (tokens_writer *)writer;
    const fl_phrase name = fl_shard_writer_name(&self->shards, part, FL_INDEX_EXTENSION);
    fl_draft index = { 0 };
    fl_status status = fl_shard_writer_close(&self->shards, part, 0, 0, err);
    if (status == FL_OK)
        status = fl_draft_open(&index, writer->ledger, part * writer->files_per_part + 1, name.text, err);
    if (status == FL_OK)
        status = append_index(self, &index, err);
    if (status == FL_OK)
        status = fl_draft_commit(&index, 0, err);
    fl_draft_discard(&index);
    self->lengths.size = 0;
    return status;
}

static void tokens_stop(fl_writer *writer)
{
    tokens_writer *self = (tokens_writer *)writer;
    fl_shard_writer_stop(&self->shards);
    free(self->lengths.bytes);
    self->lengths = (fl_buffer){ 0 };
}

static fl_status choose_column(tokens_writer *self, const char *named, const fl_rows *rows, fl_error *err)
{
    const fl_schema *schema = &rows->schema;
    self->slot = fl_schema_slot(schema, "tokens");
    if (self->slot < 0)
        self->slot = schema->count == 1 ? 0 : fl_schema_slot(schema, "input_ids");
    if (named && fl_schema_find(schema, named, &self->slot, err) != FL_OK)
        return FL_ERR_JOB;
    if (self->slot < 0)
        return fl_fail(err, FL_ERR_JOB,
                       "these files hold one column, and the job has %d; choose one with `column`",
                       schema->count);
    const fl_column *column = &schema->columns[self->slot];
    const fl_type *type = &column->type;
    if ((type->rank != 1 && type->rank != FL_ANY_RANK) ||
        (type->dtype != FL_ANY_DTYPE && !fl_dtype_is_integer(type->dtype)) ||
        fl_schema_group(schema, self->slot).depth > 0)
        return fl_fail(err, FL_ERR_JOB,
                       "column '%s' is %s, and not a list of whole numbers; tokenize it first", column->name,
                       fl_type_text(type).text);
    if (!named && schema->count > 1)
        fl_warn(rows->environment,
                "files of tokens hold one column, so '%s' is written and '%s' is not; say `column` if that "
                "is meant",
                column->name, schema->columns[self->slot == 0].name);
    return FL_OK;
}

static fl_status tokens_create(const void *params, const fl_rows *rows, fl_writer **out, fl_error *err)
{
    static const fl_writer_methods methods = { .write = fl_shard_writer_write,
                                               .close = tokens_close,
                                               .stop = tokens_stop };
    static const char *const extensions[] = { ".bin", FL_INDEX_EXTENSION, NULL };
    static const fl_shard_format format = { ".bin",        extensions,    extensions,
                                            make_document, note_document, .numbers_only_several = true };
    static const fl_dtype stated[] = { FL_ANY_DTYPE, FL_U8, FL_U16, FL_I32, FL_I64 };
    const tokens_params *p = params;
    tokens_writer *self = fl_arena_new(&rows->environment->arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    fl_writer *writer = *out = &self->shards.writer;
    *writer = (fl_writer){ &methods, rows, .parts = p->shards, .files_per_part = 2 };
    fl_status status = choose_column(self, p->column, rows, err);
    if (status != FL_OK)
        return status;
    fl_dtype own = rows->schema.columns[self->slot].type.dtype;
    self->dtype = p->dtype > 0 ? stated[p->dtype] : fl_megatron_holds(own) && own != FL_I64 ? own : FL_I32;
    self->width = fl_dtype_size(self->dtype);
    return fl_shard_writer_init(&self->shards, &format, p->path, FL_UNCOMPRESSED, err);
}

const fl_def fl_output_tokens = {
    .role = FL_ROLE_OUTPUT,
    .name = "tokens",
    .summary = "Write each row's list of tokens as a document, in Megatron's .bin and .idx.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(PATH, tokens_params, path, .required = true,
                     .help =
                         "The start of the names: out/train gives out/train.bin and out/train.idx, or with "
                         "several shards out/train-00000-of-00016.bin and so on."),
            FL_PARAM(INT, tokens_params, shards, .preset = "1", .min = 1, .max = FL_MAX_SHARDS,
                     .help = "How many pairs of files. Each gets an equal run of the rows."),
            FL_PARAM(
                CHOICE, tokens_params, dtype, .preset = "auto",
                .choices = (const char *const[]){ "auto", "uint8", "uint16", "int32", "int64", NULL },
                .help =
                    "How the tokens are stored. By default int32, or the column's type if that is narrower. "
                    "A token that does not fit is an error."),
            FL_PARAM(TEXT, tokens_params, column,
                     .help = "The column to write. By default `tokens`, `input_ids` or the only one."),
            { 0 },
        },
    .create = tokens_create,
};

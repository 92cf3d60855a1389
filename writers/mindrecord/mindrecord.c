/* The output: rows to MindRecord files. */
#include <inttypes.h>
#include <stdlib.h>

#include "writers/mindrecord/file.h"
#include "writers/spool.h"

#define TEXT_OF(number) #number
#define PRESET(number) TEXT_OF(number)

typedef struct mindrecord_params {
    const char *path;
    int64_t shards, page_size, header_size;
    fl_texts index_fields;
} mindrecord_params;

typedef struct mindrecord_writer {
    fl_mind_set set;
    const mindrecord_params *params;
    const char **names; /* Of each column's field. */
    fl_type *samples;   /* Of each column. Binary text is uint8[-1]. */
    int *slots;         /* Of each field; NULL until the set has its schema. */
    fl_span *values;
    fl_arena arena, scratch;
    fl_mind_file file;
    fl_spool spool;
} mindrecord_writer;

static const fl_type bytes_type = { FL_U8, 1, { FL_ANY_SIZE } };

/* The narrowest of MindRecord's numbers that holds these. */
static fl_dtype widened(fl_dtype dtype)
{
    if (fl_dtype_is_float(dtype))
        return dtype == FL_F64 ? FL_F64 : FL_F32;
    return dtype == FL_U32 || fl_dtype_size(dtype) > sizeof(int32_t) ? FL_I64 : FL_I32;
}

/* A field may leave one size open. The sample settles the others, and all else that the column does not. */
static fl_type field_type(const fl_column *column, const fl_type *sample)
{
    fl_type type = column->type;
    if (type.dtype == FL_ANY_DTYPE)
        type.dtype = sample->dtype;
    if (type.dtype == FL_STRING)
        return column->is_binary || sample->dtype == FL_U8 ? bytes_type : (fl_type){ FL_STRING };
    if (type.rank == FL_ANY_RANK)
        for (type.rank = 0; type.rank < sample->rank;)
            type.shape[type.rank++] = FL_ANY_SIZE;
    if (type.dtype == FL_U8 && type.rank == 1)
        return bytes_type;
    type.dtype = widened(type.dtype);
    bool is_open = false;
    for (int i = 0; i < type.rank; i++) {
        if (type.shape[i] > 0)
            continue;
        type.shape[i] = is_open ? FL_MAX(sample->shape[i], 1) : FL_ANY_SIZE;
        is_open = true;
    }
    return type;
}

static bool needs_sample(const fl_type *type)
{
    int open_sizes = 0;
    for (int i = 0; i < type->rank; i++)
        open_sizes += type->shape[i] == FL_ANY_SIZE;
    return type->dtype == FL_ANY_DTYPE || type->dtype == FL_STRING || type->rank == FL_ANY_RANK ||
           open_sizes > 1;
}

static fl_span text_of(const fl_column *column, const fl_tensor *tensor)
{
    const uint8_t *data = tensor->data;
    return (fl_span){ data, data + (column->is_binary ? tensor->size
                                                      : fl_string_length(tensor->data, tensor->size)) };
}

static void mindrecord_sample(fl_writer *writer, const fl_row *row)
{
    mindrecord_writer *self = (mindrecord_writer *)writer;
    for (int slot = 0; slot < row->count; slot++) {
        const fl_tensor *tensor = &row->columns[slot];
        bool is_binary = tensor->type.dtype == FL_STRING &&
                         !fl_is_utf8(text_of(&writer->rows->schema.columns[slot], tensor));
        self->samples[slot] = is_binary ? bytes_type : tensor->type;
    }
}

static fl_status declare(mindrecord_writer *self, fl_error *err)
{
    const fl_schema *columns = &self->set.writer.rows->schema;
    fl_value *fields = fl_value_add(&self->arena, NULL, NULL, FL_VALUE_MAP);
    for (int slot = 0; slot < columns->count; slot++) {
        fl_type type = field_type(&columns->columns[slot], &self->samples[slot]);
        fl_mind_field_write(self->names[slot], &type, &self->arena, fields);
    }
    self->slots = fl_arena_new(&self->arena, (size_t)columns->count, sizeof *self->slots);
    self->values = fl_arena_new(&self->arena, (size_t)columns->count, sizeof *self->values);
    fl_status status =
        self->arena.failed
            ? fl_fail_memory(err)
            : fl_mind_set_declare(&self->set, fields, self->params->index_fields, &self->arena, err);
    for (int slot = 0; slot < columns->count && status == FL_OK; slot++)
        self->slots[fl_mind_schema_find(&self->set.header.schema, self->names[slot])] = slot;
    return status;
}

/* Whether a reader, which counts the values, would arrive at this tensor. */
static bool suits(const fl_mind_field *field, const fl_type *type)
{
    fl_type fitted;
    if (type->dtype == FL_STRING)
        return fl_type_elements(type) == 1 && (field->type.dtype == FL_STRING || field->type.dtype == FL_U8);
    return field->type.dtype ==
               (field->type.dtype == FL_U8 && type->dtype == FL_U8 ? FL_U8 : widened(type->dtype)) &&
           fl_mind_fit(field, fl_type_elements(type), &fitted) && fl_type_same_shape(&fitted, type);
}

static bool exceeds_int64(const fl_tensor *tensor)
{
    for (size_t i = 0; tensor->type.dtype == FL_U64 && i < tensor->size / sizeof(uint64_t); i++)
        if (((const uint64_t *)tensor->data)[i] > INT64_MAX)
            return true;
    return false;
}

static fl_status take_value(mindrecord_writer *self, const fl_mind_field *field, const fl_column *column,
                            const fl_tensor *tensor, fl_span *out, fl_error *err)
{
    const fl_type *type = &tensor->type;
    if (!suits(field, type))
        return fl_fail(err, FL_ERR_DATA, "the column '%s' is %s here, and its field is %s; %s", column->name,
                       fl_type_text(type).text, fl_mind_type_text(&field->type).text,
                       fl_advice(type->dtype == FL_STRING && type->rank > 0
                                     ? "MindRecord holds no lists of text, so leave it out"
                                     : "give all rows one type, and let only one size vary")
                           .message);
    if (exceeds_int64(tensor))
        return fl_fail(err, FL_ERR_DATA,
                       "the column '%s' has a value beyond int64, MindRecord's widest integer", column->name);
    const uint8_t *data = tensor->size > 0 ? tensor->data : (const uint8_t *)"";
    *out = (fl_span){ data, data + tensor->size };
    if (type->dtype == FL_STRING && tensor->size > 0)
        *out = text_of(column, tensor);
    if (type->dtype == FL_STRING || type->dtype == field->type.dtype || tensor->size == 0)
        return FL_OK;
    size_t count = fl_type_elements(type), size = count * fl_dtype_size(field->type.dtype);
    uint8_t *wide = fl_arena_alloc(&self->scratch, size);
    if (!wide)
        return fl_fail_memory(err);
    fl_cast(wide, field->type.dtype, data, type->dtype, count);
    *out = (fl_span){ wide, wide + size };
    return FL_OK;
}

static fl_status make_row(mindrecord_writer *self, const fl_row *row, fl_error *err)
{
    const fl_mind_schema *schema = &self->set.header.schema;
    fl_arena_reset(&self->scratch);
    fl_status status = FL_OK;
    for (int i = 0; i < schema->count && status == FL_OK; i++)
        status = take_value(self, &schema->fields[i], &self->set.writer.rows->schema.columns[self->slots[i]],
                            &row->columns[self->slots[i]], &self->values[i], err);
    if (status == FL_OK)
        status = fl_mind_set_make_row(&self->set, self->values, err);
    if (status != FL_OK && status != FL_ERR_NO_MEMORY)
        fl_row_blame(row, err);
    return status;
}

/* In the spool, a row is followed by the bytes that it has saved. */
static fl_status spool_row(mindrecord_writer *self, fl_error *err)
{
    fl_mind_set *set = &self->set;
    uint8_t *end = fl_buffer_extend(&set->row, sizeof set->saved_bytes);
    if (!end)
        return fl_fail_memory(err);
    memcpy(end, &set->saved_bytes, sizeof set->saved_bytes);
    return fl_spool_add(&self->spool, &set->writer, set->row.bytes, set->row.size, err);
}

static fl_status unspool_row(mindrecord_writer *self, int64_t part, fl_error *err)
{
    fl_mind_set *set = &self->set;
    set->row.size = 0;
    fl_status status = fl_spool_take(&self->spool, &set->writer, &set->row, err);
    if (status != FL_OK)
        return status;
    set->row.size -= sizeof set->saved_bytes;
    memcpy(&set->saved_bytes, set->row.bytes + set->row.size, sizeof set->saved_bytes);
    return fl_mind_file_add(&self->file, set, (int)part, err);
}

static fl_status mindrecord_write(fl_writer *writer, int64_t part, const fl_row *row, fl_error *err)
{
    mindrecord_writer *self = (mindrecord_writer *)writer;
    fl_status status = self->slots ? FL_OK : declare(self, err);
    if (status == FL_OK)
        status = make_row(self, row, err);
    if (status != FL_OK)
        return status;
    return fl_needs_spool(writer) ? spool_row(self, err)
                                  : fl_mind_file_add(&self->file, &self->set, (int)part, err);
}

static fl_status mindrecord_close(fl_writer *writer, int64_t part, fl_error *err)
{
    mindrecord_writer *self = (mindrecord_writer *)writer;
    fl_status status = self->slots ? FL_OK : declare(self, err);
    while (status == FL_OK && fl_spool_has(&self->spool, writer, part))
        status = unspool_row(self, part, err);
    return status == FL_OK ? fl_mind_file_commit(&self->file, &self->set, (int)part, err) : status;
}

static void mindrecord_stop(fl_writer *writer)
{
    mindrecord_writer *self = (mindrecord_writer *)writer;
    fl_mind_file_discard(&self->file);
    fl_spool_free(&self->spool);
    free(self->set.row.bytes);
    fl_arena_free(&self->scratch);
    fl_arena_free(&self->arena);
}

/* As in MindSpore, "image/encoded" becomes "image_encoded". */
static fl_status name_fields(mindrecord_writer *self, const fl_rows *rows, fl_error *err)
{
    const fl_column *columns = rows->schema.columns;
    for (int slot = 0; slot < rows->schema.count; slot++) {
        char *name = fl_arena_text(&rows->environment->arena, columns[slot].name, strlen(columns[slot].name));
        if (!(self->names[slot] = name))
            return fl_fail_memory(err);
        for (char *next = name; *next; next++)
            *next = (char)(fl_mind_is_name_byte(*next) ? *next : '_');
        for (int other = 0; other < slot; other++)
            if (strcmp(name, self->names[other]) == 0)
                return fl_fail(err, FL_ERR_JOB,
                               "the columns '%s' and '%s' would both be the field '%s'; rename one",
                               columns[other].name, columns[slot].name, name);
        self->set.writer.needs_sample |= needs_sample(&columns[slot].type);
    }
    return FL_OK;
}

/* With stand-ins for the samples, so that planning finds what it can. A job with no rows keeps them. */
static fl_status try_schema(mindrecord_writer *self, const fl_rows *rows, fl_error *err)
{
    for (int slot = 0; slot < rows->schema.count; slot++)
        self->samples[slot] = (fl_type){ FL_I32 };
    fl_status status = declare(self, err);
    fl_arena_free(&self->arena);
    self->slots = NULL;
    return status;
}

static fl_status mindrecord_create(const void *params, const fl_rows *rows, fl_writer **out, fl_error *err)
{
    static const fl_writer_methods methods = { mindrecord_sample, mindrecord_write, mindrecord_close,
                                               fl_mind_set_finish, mindrecord_stop };
    const mindrecord_params *p = params;
    fl_arena *arena = &rows->environment->arena;
    mindrecord_writer *self = fl_arena_new(arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    *self = (mindrecord_writer){
        { { &methods, rows, .parts = p->shards }, { .layout = { p->header_size, p->page_size } } },
        p,
        fl_arena_new(arena, (size_t)rows->schema.count, sizeof *self->names),
        fl_arena_new(arena, (size_t)rows->schema.count, sizeof *self->samples),
    };
    *out = &self->set.writer;
    fl_warn_of_empty_shards(*out);
    fl_status status =
        self->names && self->samples ? fl_mind_set_name(&self->set, p->path, err) : fl_fail_memory(err);
    if (status == FL_OK)
        status = name_fields(self, rows, err);
    return status == FL_OK ? try_schema(self, rows, err) : status;
}

const fl_def fl_output_mindrecord = {
    .role = FL_ROLE_OUTPUT,
    .name = "mindrecord",
    .summary =
        "Write MindRecord files that MindSpore reads, each with its index, and the class names beside them.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(PATH, mindrecord_params, path, .required = true,
                     .help = "The file. Several shards each add their number: out/train.mindrecord00."),
            FL_PARAM(INT, mindrecord_params, shards, .preset = "1", .min = 1, .max = FL_MIND_MOST_FILES,
                     .help = "How many files. Each gets an equal run of the rows."),
            FL_PARAM(TEXTS, mindrecord_params, index_fields, .max_count = FL_MAX_COLUMNS,
                     .help = "The fields that the index repeats, for MindSpore's PKSampler. By default, each "
                             "that is one number or text."),
            FL_PARAM(INT, mindrecord_params, page_size, .preset = PRESET(FL_MIND_USUAL_PAGE),
                     .min = FL_MIND_LEAST_PAGE, .max = FL_MIND_MOST_PAGE,
                     .help = "Bytes in a page. A row must fit in one."),
            FL_PARAM(INT, mindrecord_params, header_size, .preset = PRESET(FL_MIND_USUAL_HEADER),
                     .min = FL_MIND_LEAST_HEADER, .max = FL_MIND_MOST_HEADER,
                     .help = "Bytes that are kept for a file's header, which takes about 200 for each page."),
            { 0 },
        },
    .create = mindrecord_create,
};

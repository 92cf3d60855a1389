#include "readers/lines/keys.h"

#include "model/group.h"

enum {
    MOST_LINES = 1000,
    MOST_BYTES = 512 << 10,
    FEWEST_LINES = 8,
    MOST_KEYS = FL_MAX_COLUMNS / 2
};

typedef struct entry_params {
    const char *from;
    int type; /* 0, or one more than an fl_dtype. */
} entry_params;

const fl_def fl_json_column_entry = {
    .role = FL_ROLE_ENTRY,
    .name = "column",
    .params =
        (const fl_param[]){
            FL_PARAM(TEXT, entry_params, from,
                     .help = "A key, or KEY.KEY within an object. By default the column's name."),
            FL_PARAM(CHOICE, entry_params, type, .preset = "auto",
                     .choices = (const char *const[]){ "auto", "bool", "int8", "int16", "int32", "int64",
                                                       "uint8", "uint16", "uint32", "uint64", "float16",
                                                       "float32", "float64", "bfloat16", "string", NULL },
                     .help = "By default the values in the first lines decide."),
            { 0 },
        },
};

typedef struct survey {
    fl_record_source *source;
    const fl_jsonl_params *params;
    fl_json_columns *out;
    fl_error *err;
    fl_arena arena; /* For the lines. */
    int count;
    const fl_json *lines[MOST_LINES];
} survey;

fl_status fl_json_line_parse(fl_span line, fl_arena *arena, const fl_json **object, fl_error *err)
{
    fl_status status = fl_json_parse(line, arena, object, err);
    return status == FL_OK && (*object)->kind != FL_JSON_OBJECT
               ? fl_fail(err, FL_ERR_DATA, "it is no JSON object, such as {\"text\": \"...\"}")
               : status;
}

const fl_json *fl_json_line_find(const fl_json *object, const char *from)
{
    const fl_json *value = fl_json_find(object, from);
    return value && value->kind != FL_JSON_NULL ? value : NULL;
}

static fl_status keep_line(survey *self, fl_record_reader *reader, int64_t row, size_t *bytes, fl_error *err)
{
    fl_record record;
    fl_status status = fl_record_read(reader, row, &self->arena, &record, err);
    if (status != FL_OK)
        return status;
    size_t size = fl_span_size(record.payload);
    const uint8_t *copy = (uint8_t *)fl_arena_text(&self->arena, (const char *)record.payload.next, size);
    *bytes += size;
    status = copy ? fl_json_line_parse((fl_span){ copy, copy + size }, &self->arena,
                                       &self->lines[self->count], err)
                  : fl_fail_memory(err);
    self->count += status == FL_OK;
    return status;
}

/* A bad line is left for the job to meet, unless there is no other. */
static fl_status read_lines(survey *self, fl_record_reader *reader)
{
    fl_error first_fault = { "" }, fault;
    size_t bytes = 0;
    for (int64_t row = 0, count; row < MOST_LINES && (bytes < MOST_BYTES || row < FEWEST_LINES); row++) {
        fl_status status = fl_record_index_reach(reader->index, row + 1, &count, self->err);
        if (status != FL_OK)
            return status;
        if (count <= row)
            break;
        if ((status = keep_line(self, reader, row, &bytes, &fault)) == FL_OK)
            continue;
        fl_row_blame(&(fl_row){ .origin = &self->source->source, .index = row }, &fault);
        if (status != FL_ERR_DATA)
            return fl_fail_with(self->err, status, &fault);
        first_fault = first_fault.message[0] ? first_fault : fault;
    }
    if (self->count > 0)
        return FL_OK;
    return first_fault.message[0] ? fl_fail_with(self->err, FL_ERR_DATA, &first_fault)
                                  : fl_fail(self->err, FL_ERR_DATA, "%s: there are no lines; check `files`",
                                            reader->index->listing.patterns);
}

static const char *text_of_key(const fl_json *value, fl_arena *arena)
{
    return fl_arena_text(arena, (const char *)value->key.next, fl_span_size(value->key));
}

static fl_status refuse_unseen(survey *self, const char *from)
{
    fl_suggestion suggestion = { .typed = from };
    for (const fl_json *value = self->lines[0]->first; value; value = value->next) {
        const char *key = text_of_key(value, &self->arena);
        if (!key)
            return fl_fail_memory(self->err);
        fl_suggestion_offer(&suggestion, key);
    }
    return fl_fail(self->err, FL_ERR_JOB, "columns: none of the first %d lines has a value for '%s'; %s",
                   self->count, from,
                   suggestion.best ? fl_suggestion_text(&suggestion).text : "check `files`");
}

static fl_type type_of(const fl_json_survey *values, fl_dtype stated)
{
    fl_type type = values->is_seen ? fl_json_survey_type(values) : (fl_type){ FL_STRING };
    if (stated == FL_STRING && type.dtype != FL_STRING)
        return (fl_type){ FL_STRING };
    if (stated != FL_ANY_DTYPE && stated != FL_STRING && type.dtype == FL_STRING)
        type.rank = FL_ANY_RANK;
    type.dtype = stated != FL_ANY_DTYPE ? stated : type.dtype;
    return type;
}

/* Where the job has not named a column, gaps in the first lines make it nullable. */
static fl_status add_column(survey *self, const char *name, const char *from, fl_dtype stated)
{
    fl_arena *arena = &self->source->index->storage.environment->arena;
    fl_json_columns *out = self->out;
    if (out->count == MOST_KEYS)
        return fl_fail(self->err, FL_ERR_JOB,
                       "there would be more than %d columns; choose some with `columns`", MOST_KEYS);
    fl_json_survey values = { 0 };
    bool is_nullable = false;
    for (int i = 0; i < self->count; i++) {
        const fl_json *value = fl_json_line_find(self->lines[i], from);
        if (value)
            fl_json_survey_add(&values, value);
        is_nullable |= !value && self->params->columns.count == 0;
    }
    for (int i = 0; i < self->params->nullable.count; i++)
        is_nullable |= strcmp(self->params->nullable.values[i], name) == 0;
    if (!values.is_seen && !is_nullable)
        return refuse_unseen(self, from);
    fl_json_column *columns = fl_arena_grow(arena, out->columns, (size_t)out->count, sizeof *columns);
    if (!columns)
        return fl_fail_memory(self->err);
    (out->columns = columns)[out->count++] = (fl_json_column){ from, is_nullable ? 0 : -1 };
    const fl_type type = type_of(&values, stated);
    return fl_schema_add(&self->source->source.schema, arena, name, &type, self->err);
}

static fl_status add_every_key(survey *self)
{
    fl_arena *arena = &self->source->index->storage.environment->arena;
    fl_status status = FL_OK;
    for (int i = 0; i < self->count; i++) {
        for (const fl_json *value = self->lines[i]->first; value && status == FL_OK; value = value->next) {
            bool is_known =
                fl_span_size(value->key) == 0 || memchr(value->key.next, 0, fl_span_size(value->key));
            for (int slot = 0; slot < self->out->count && !is_known; slot++)
                is_known = fl_span_is(value->key, self->out->columns[slot].from);
            const char *name = is_known ? NULL : text_of_key(value, arena);
            if (!is_known)
                status = name ? add_column(self, name, name, FL_ANY_DTYPE) : fl_fail_memory(self->err);
        }
    }
    return status == FL_OK && self->out->count == 0
               ? fl_fail(self->err, FL_ERR_DATA, "%s: the first lines have no keys; check `files`",
                         self->source->index->listing.patterns)
               : status;
}

static fl_status choose_columns(survey *self)
{
    const fl_jsonl_params *p = self->params;
    fl_schema *schema = &self->source->source.schema;
    fl_status status = p->columns.count == 0 ? add_every_key(self) : FL_OK;
    for (int i = 0; i < p->columns.count && status == FL_OK; i++) {
        const fl_node *entry = &p->columns.nodes[i];
        const entry_params *asked = entry->params;
        status = add_column(self, entry->key, asked->from ? asked->from : entry->key, asked->type - 1);
    }
    for (int i = 0; i < p->nullable.count && status == FL_OK; i++)
        if ((status = fl_schema_find(schema, p->nullable.values[i], &(int){ 0 }, self->err)) != FL_OK)
            fl_error_prefix(self->err, "nullable");
    for (int slot = 0; slot < self->out->count && status == FL_OK; slot++) {
        if (self->out->columns[slot].validity < 0)
            continue;
        self->out->columns[slot].validity = schema->count;
        status =
            fl_schema_add_validity(schema, &self->source->index->storage.environment->arena, slot, self->err);
    }
    return status;
}

fl_status fl_json_columns_resolve(fl_record_source *source, const fl_jsonl_params *params,
                                  fl_json_columns *out, fl_error *err)
{
    survey self = { source, params, out, err };
    fl_record_reader reader = { source->index };
    fl_status status = read_lines(&self, &reader);
    fl_record_reader_free(&reader);
    if (status == FL_OK)
        status = choose_columns(&self);
    fl_arena_free(&self.arena);
    return status;
}

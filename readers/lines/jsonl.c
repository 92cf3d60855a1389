/* The source: a row for each line's JSON object. */
#include "readers/lines/detect.h"
#include "readers/lines/framing.h"
#include "readers/lines/keys.h"
#include "readers/mixed_splits.h"

typedef struct jsonl_source {
    fl_record_source records;
    fl_json_columns keys;
    bool reads_every_key;
    bool refuses_strays; /* An output is to get every key. */
    atomic_bool has_warned;
} jsonl_source;

static fl_status fill_zeros(fl_type type, fl_context *context, fl_tensor *out)
{
    type = (fl_type){ type.dtype, type.rank == FL_ANY_RANK ? 1 : type.rank,
                      .item_size = type.dtype == FL_STRING };
    fl_status status = fl_output(context, out, &type);
    if (status == FL_OK)
        memset(out->data, 0, out->size);
    return status;
}

static fl_status fill_column(const jsonl_source *self, const fl_json *object, int slot, fl_context *context,
                             fl_tensor *row)
{
    const fl_json_column *key = &self->keys.columns[slot];
    const fl_column *column = &self->records.source.schema.columns[slot];
    const fl_json *value = fl_json_line_find(object, key->from);
    if (!value && key->validity < 0)
        return fl_fail(
            &context->error, FL_ERR_DATA,
            "it has no value for '%s'; name that column in `nullable`, or leave it out of `columns`",
            key->from);
    fl_status status = value ? fl_json_to_tensor(value, &column->type, context, &row[slot])
                             : fill_zeros(column->type, context, &row[slot]);
    if (status == FL_ERR_DATA)
        fl_error_prefix(&context->error, "'%s'", key->from);
    if (status != FL_OK || key->validity < 0)
        return status;
    if ((status = fl_output(context, &row[key->validity], &(fl_type){ FL_BOOL })) == FL_OK)
        *(bool *)row[key->validity].data = value != NULL;
    return status;
}

/* A value that no column has taken, or NULL. */
static const fl_json *find_stray(const fl_json_columns *keys, const fl_json *object)
{
    int slot = 0;
    for (const fl_json *value = object->first; value; value = value->next) {
        /* Lines mostly have their keys in one order. */
        int tried = 0;
        for (; tried < keys->count && !fl_span_is(value->key, keys->columns[slot].from); tried++)
            slot = (slot + 1) % keys->count;
        if (tried == keys->count && value->kind != FL_JSON_NULL)
            return value;
    }
    return NULL;
}

static fl_status check_strays(jsonl_source *self, const fl_json *object, const fl_row *row, fl_error *err)
{
    const fl_json *stray = self->refuses_strays || !self->has_warned ? find_stray(&self->keys, object) : NULL;
    if (!stray)
        return FL_OK;
    fl_error problem;
    fl_error_set(&problem,
                 "the key '%.*s' %s left out, because the first lines do not have it; to read it, name it in "
                 "`columns` and `nullable`",
                 (int)FL_MIN(fl_span_size(stray->key), 100), (const char *)stray->key.next,
                 self->refuses_strays ? "would be" : "is");
    if (self->refuses_strays)
        return fl_fail_with(err, FL_ERR_JOB, &problem);
    fl_row_blame(row, &problem);
    if (!atomic_exchange(&self->has_warned, true))
        fl_warn(self->records.index->storage.environment, "%s", problem.message);
    return FL_OK;
}

static fl_status fill_object(fl_record_source *source, const fl_record *record, void *state,
                             fl_context *context, fl_row *row)
{
    jsonl_source *self = (jsonl_source *)source;
    const fl_json *object;
    fl_status status = fl_json_line_parse(record->payload, &context->scratch, &object, &context->error);
    for (int slot = 0; slot < self->keys.count && status == FL_OK; slot++)
        status = fill_column(self, object, slot, context, row->columns);
    return status == FL_OK && self->reads_every_key ? check_strays(self, object, row, &context->error)
                                                    : status;
}

/* With what the first lines have decided, and the job does not say. */
static void jsonl_identity(const fl_source *source, fl_identity kind, fl_hash *hash)
{
    fl_record_source_identity(source, kind, hash);
    for (const fl_column *column = source->schema.columns;
         column < source->schema.columns + source->schema.count; column++) {
        fl_hash_text(hash, column->name);
        fl_hash_text(hash, fl_type_text(&column->type).text);
    }
}

static fl_status jsonl_open(const void *params, fl_source *const *jobs, fl_environment *environment,
                            fl_source **out, fl_error *err)
{
    const fl_jsonl_params *p = params;
    jsonl_source *self = fl_arena_new(&environment->arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    *out = &self->records.source;
    fl_status status = fl_line_source_open(&self->records, &fl_container_json_lines, p->files, p->mix_splits,
                                           fill_object, environment, err);
    self->records.methods.identity = jsonl_identity;
    self->reads_every_key = p->columns.count == 0;
    self->refuses_strays = self->reads_every_key && fl_writes_every_column(environment, p);
    if (self->refuses_strays)
        fl_hash_text(&environment->refusals, "strays");
    return status == FL_OK ? fl_json_columns_resolve(&self->records, p, &self->keys, err) : status;
}

const fl_def fl_source_jsonl = {
    .role = FL_ROLE_SOURCE,
    .name = "jsonl",
    .summary = "Read files with a JSON object on each line, plain, GZIP or Zstandard. Each key is a column.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(PATHS, fl_jsonl_params, files, .required = true, .min_count = 1,
                     .help = "Files or patterns. They are read in sorted order."),
            FL_PARAM(TABLE, fl_jsonl_params, columns, .entry = &fl_json_column_entry, .takes_keys = true,
                     .help =
                         "The columns, as [text, meta.url] or {tokens: {from: ids, type: int32}}. By default "
                         "one for each key of the first lines."),
            FL_PARAM(TEXTS, fl_jsonl_params, nullable, .max_count = FL_MAX_COLUMNS,
                     .help =
                         "Columns whose key may be missing or null. The column NAME_valid is then false."),
            FL_PARAM_MIX_SPLITS(fl_jsonl_params),
            { 0 },
        },
    .open = jsonl_open,
    .detect = &(const fl_detector){ fl_jsonl_claim, .refuses_mixed_splits = true },
};

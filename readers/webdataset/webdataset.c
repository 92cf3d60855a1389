/* The source: rows from the samples of tar archives. */
#include "model/group.h"
#include "readers/classes.h"
#include "readers/defaults.h"
#include "readers/records/classes.h"
#include "readers/records/source.h"
#include "readers/webdataset/columns.h"
#include "readers/webdataset/energon.h"
#include "readers/webdataset/framing.h"
#include "readers/webdataset/shard_list.h"

typedef struct webdataset_source {
    fl_record_source records;
    fl_sample_columns columns;
    fl_record_classes classes;
    fl_packings packings;
    fl_matches excluded;
    bool reads_every_field, reads_paths;
    bool refuses_strays; /* An output is to get every field. */
    atomic_bool has_warned;
} webdataset_source;

static fl_status refuse_absent(webdataset_source *self, const fl_record *record, const fl_sample *sample,
                               const fl_sample_column *column, fl_error *err)
{
    fl_packing packing = { 0 };
    bool lacks_a_key = column->choices->keys && fl_sample_find(sample, column->choices->field);
    fl_status status =
        lacks_a_key ? FL_OK : fl_packing_of(&self->packings, record->chunk->file, &packing, err);
    if (status != FL_OK)
        return status;
    fl_phrase fields = { "" }, advice = fl_packing_advice(&packing);
    for (int i = 0; i < sample->count; i++) {
        const char *field = sample->fields[i].name;
        fields = fl_phrase_of("%s%s%s", fields.text, i ? ", " : "", field);
        if (!advice.text[0] && fl_field_is_the_image(field) && fl_field_is_the_image(column->choices->field))
            advice = fl_phrase_of("to take either, write \"%s;%s\" in `columns`", column->from, field);
    }
    return fl_fail(err, FL_ERR_DATA, "the sample '%s' has no '%s', among the fields %s; %s", sample->key,
                   column->from, fields.text,
                   advice.text[0] ? advice.text : "`defaults` or `nullable` can stand in for it");
}

static fl_status fill_text(const char *text, fl_context *context, fl_tensor *out)
{
    return fl_text_to_tensor((fl_span){ (const uint8_t *)text, (const uint8_t *)text + strlen(text) },
                             context, out);
}

static fl_status fill_copy(const fl_tensor *model, fl_context *context, fl_tensor *out)
{
    fl_status status = fl_output(context, out, &model->type);
    if (status == FL_OK)
        memcpy(out->data, model->data, model->size);
    return status;
}

static fl_status fill_column(webdataset_source *self, const fl_record *record, fl_open_sample *sample,
                             int slot, fl_context *context, fl_tensor *row)
{
    const fl_sample_column *column = &self->columns.columns[slot];
    fl_found_value found = { column->choices };
    fl_status status;
    if (column->count == 0)
        status =
            fill_text(column->reading == FL_READ_KEY ? sample->sample.key : record->chunk->file->object->path,
                      context, &row[slot]);
    else if ((status = fl_sample_value(sample, column, &context->scratch, &found, &context->error)) ==
                 FL_OK &&
             found.choice)
        status = fl_found_to_tensor(&found, column, record->is_in_scratch, context, &row[slot]);
    else if (status == FL_OK && column->may_be_absent)
        status = fill_copy(&column->absent, context, &row[slot]);
    else if (status == FL_OK)
        return refuse_absent(self, record, &sample->sample, column, &context->error);
    if (status == FL_ERR_DATA)
        fl_error_prefix(&context->error, "sample '%s'", sample->sample.key);
    if (status != FL_OK || column->validity < 0)
        return status;
    bool is_there = found.choice || column->count == 0;
    return fill_copy(&(fl_tensor){ { FL_BOOL }, &is_there, sizeof is_there }, context,
                     &row[column->validity]);
}

/* A field that no column has taken, or NULL. */
static const char *find_stray(const fl_sample_columns *columns, const fl_sample *sample)
{
    for (const fl_sample_field *field = sample->fields; field < sample->fields + sample->count; field++) {
        bool is_taken = false;
        for (int i = 0; i < columns->count && !is_taken; i++) {
            const fl_sample_column *column = &columns->columns[i];
            const fl_sample_field *first = NULL;
            for (int j = 0; j < column->count && !first; j++)
                first = fl_sample_find(sample, column->choices[j].field);
            is_taken = first == field;
        }
        if (!is_taken)
            return field->name;
    }
    return NULL;
}

static fl_status check_strays(webdataset_source *self, const fl_sample *sample, const fl_row *row,
                              fl_error *err)
{
    const char *stray = self->refuses_strays || !self->has_warned ? find_stray(&self->columns, sample) : NULL;
    if (stray && self->refuses_strays)
        return fl_fail(
            err, FL_ERR_JOB,
            "the output would lose the field '%s', which the first samples do not have; name it in "
            "`columns` and `nullable`, or leave it out with `columns`",
            stray);
    if (stray && !atomic_exchange(&self->has_warned, true)) {
        char place[sizeof(fl_error) / 2];
        fl_row_describe(row, place, sizeof place);
        fl_warn(self->packings.environment,
                "%s: the field '%s' is left out, because the first samples do not have it; to read it, name "
                "it in "
                "`columns` and `nullable`",
                place, stray);
    }
    return FL_OK;
}

static fl_status fill_sample(fl_record_source *source, const fl_record *record, void *state,
                             fl_context *context, fl_row *row)
{
    webdataset_source *self = (webdataset_source *)source;
    fl_open_sample sample = { 0 };
    fl_status status = fl_sample_split(record->payload, &context->scratch, &sample.sample, &context->error);
    if (status == FL_OK &&
        fl_energon_excludes(self->excluded, record->chunk->file->object->path, sample.sample.key))
        return fl_fail(&context->error, FL_ERR_DATA,
                       "Energon's `exclude` names the sample '%s'; `on_error: skip` leaves it out",
                       sample.sample.key);
    for (int slot = 0; slot < self->columns.count && status == FL_OK; slot++)
        status = fill_column(self, record, &sample, slot, context, row->columns);
    if (status == FL_OK && self->classes.of_file) {
        const fl_group labels = fl_schema_group(&self->columns.schema, self->classes.slot);
        if (!fl_group_is_null(&labels, row->columns))
            status =
                fl_record_classes_apply(&self->classes, record->chunk->file, row->columns, &context->error);
    }
    return status == FL_OK && self->reads_every_field
               ? check_strays(self, &sample.sample, row, &context->error)
               : status;
}

static void webdataset_identity(const fl_source *source, fl_identity kind, fl_hash *hash)
{
    const webdataset_source *self = (const webdataset_source *)source;
    const fl_record_files *listing = &self->records.index->listing;
    fl_record_source_identity(source, kind, hash);
    fl_sample_columns_hash(&self->columns, hash);
    fl_record_classes_hash(&self->classes, listing, hash);
    for (size_t i = 0; kind != FL_IDENTITY_LISTING && i < self->excluded.count; i++)
        fl_hash_text(hash, self->excluded.items[i].path);
    for (int i = 0; self->reads_paths && kind != FL_IDENTITY_LISTING && i < listing->count; i++)
        fl_hash_text(hash, listing->files[i].object->path);
}

static fl_status open_files(webdataset_source *self, const fl_webdataset_params *p,
                            fl_environment *environment, fl_error *err)
{
    fl_shard_list shards;
    const fl_container *container = fl_tar_container_create(&environment->arena);
    fl_status status =
        container ? fl_shard_list_read(p->files, p->split, environment, &shards, err) : fl_fail_memory(err);
    if (status == FL_OK)
        status =
            fl_record_source_open(&self->records, container, shards.patterns, fill_sample, environment, err);
    if (status != FL_OK)
        return status;
    const fl_record_files *listing = &self->records.index->listing;
    self->excluded = shards.excluded;
    status = fl_shard_list_check(&shards, listing, err);
    return status == FL_OK ? fl_packings_init(&self->packings, listing->count, environment, err) : status;
}

static fl_status webdataset_open(const void *params, fl_source *const *jobs, fl_environment *environment,
                                 fl_source **out, fl_error *err)
{
    const fl_webdataset_params *p = params;
    webdataset_source *self = fl_arena_new(&environment->arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    fl_record_source *records = &self->records;
    fl_status status = open_files(self, p, environment, err);
    if (status == FL_OK)
        status = fl_sample_columns_resolve(records->index, p, &self->packings, &self->columns, err);
    if (status != FL_OK)
        return status;
    self->reads_every_field = p->columns.count == 0;
    self->refuses_strays = self->reads_every_field && fl_writes_every_column(environment, p);
    if (self->refuses_strays)
        fl_hash_text(&environment->refusals, "strays");
    for (int slot = 0; slot < self->columns.count; slot++)
        self->reads_paths |= self->columns.columns[slot].reading == FL_READ_URL;
    records->depends_on_place = self->reads_paths || self->excluded.count > 0 || p->class_indexing.count > 0;
    records->methods.identity = webdataset_identity;
    records->source.schema = self->columns.schema;
    *out = &records->source;
    return fl_record_classes_read(&records->index->listing, p->class_indexing, environment, &records->source,
                                  &self->classes, err);
}

const fl_def fl_source_webdataset = {
    .role = FL_ROLE_SOURCE,
    .name = "webdataset",
    .summary = "Read tar archives, plain or GZIP, in which adjacent files named KEY.FIELD make one row.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(PATHS, fl_webdataset_params, files, .required = true, .min_count = 1,
                     .help = "Archives or patterns, such as train-{000..127}.tar, a wids index that lists "
                             "them, or Energon's .nv-meta/split.yaml. "
                             "They are read in sorted order."),
            FL_PARAM(
                TABLE, fl_webdataset_params, columns, .entry = &fl_sample_column_entry, .takes_keys = true,
                .help =
                    "The columns, as [jpg, cls] or {image: \"jpg;png\", label: json.label}. By default one "
                    "for each field, the image first."),
            FL_PARAM(TABLE, fl_webdataset_params, defaults, .entry = &fl_default_def,
                     .help = "What a column holds when a sample lacks its field, as {label: -1, txt: \"\"}."),
            FL_PARAM(TEXTS, fl_webdataset_params, nullable, .max_count = FL_MAX_COLUMNS,
                     .help = "Columns whose field a sample may lack. The column NAME_valid is then false."),
            FL_PARAM(BOOL, fl_webdataset_params, with_keys, .preset = "false",
                     .help = "Add each sample's key as the column '__key__'."),
            FL_PARAM(
                TABLE, fl_webdataset_params, class_indexing, .entry = &fl_class_entry,
                .help =
                    "New labels for the classes that feedline wrote beside the files, as {cat: 0, dog: 1}."),
            FL_PARAM(TEXT, fl_webdataset_params, split, .is_addition = true,
                     .help = "Which of an Energon dataset's splits to read. By default 'train'."),
            { 0 },
        },
    .open = webdataset_open,
    .detect = &(const fl_detector){ fl_webdataset_claim, .noun = "a tar archive",
                                    .name_sets = fl_energon_name_sets },
};

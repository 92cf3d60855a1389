/* The source: rows from TFRecord files. */
#include "formats/companions.h"
#include "model/node.h"
#include "readers/classes.h"
#include "readers/records/classes.h"
#include "readers/records/source.h"
#include "readers/tfrecord/companions.h"
#include "readers/tfrecord/fill.h"
#include "readers/tfrecord/framing.h"
#include "readers/tfrecord/losses.h"

typedef struct tfrecord_params {
    fl_texts files, columns, lists, nullable;
    const char *schema;
    fl_nodes defaults, class_indexing;
    bool raw;
} tfrecord_params;

typedef struct tfrecord_source {
    fl_record_source records;
    fl_record_columns columns;
    const char *shapes_path;
    fl_shaped_columns shaped;
    fl_record_classes classes;
    bool refuses_strays; /* An output is to get every feature. */
    atomic_bool has_warned;
} tfrecord_source;

typedef struct worker_state {
    fl_filler filler;
    fl_span features[];
} worker_state;

static void warn_of_stray(tfrecord_source *self, int64_t row, fl_span name)
{
    if (self->has_warned || atomic_exchange(&self->has_warned, true))
        return;
    char place[sizeof(fl_error) / 2];
    fl_record_index_describe(self->records.index, row, place, sizeof place);
    fl_warn(self->records.index->storage.environment,
            "%s: feature '%.*s' is left out, because the first records do not have it; to read it, name it "
            "in 'columns'",
            place, (int)FL_MIN(fl_span_size(name), 200), (const char *)name.next);
}

static fl_status fill_example(fl_record_source *source, const fl_record *record, void *own,
                              fl_context *context, fl_row *row)
{
    tfrecord_source *self = (tfrecord_source *)source;
    worker_state *state = own;
    if (!state->filler.columns)
        state->filler =
            (fl_filler){ &self->columns, fl_varint_kernels_for(fl_simd_chosen()), state->features };
    fl_status status = fl_fill_row(&state->filler, record, context, row->columns);
    if (status == FL_OK && self->shaped.count > 0)
        status = fl_shaped_columns_restore(&self->shaped, record, context, row->columns);
    if (status == FL_OK && self->classes.of_file)
        status = fl_record_classes_apply(&self->classes, record->chunk->file, row->columns, &context->error);
    if (status == FL_OK && self->refuses_strays)
        status = fl_refuse_strays(&state->filler, record, context);
    if (status == FL_OK && state->filler.stray.next && self->columns.is_everything)
        warn_of_stray(self, row->index, state->filler.stray);
    return status;
}

static void tfrecord_identity(const fl_source *source, fl_identity kind, fl_hash *hash)
{
    const tfrecord_source *self = (const tfrecord_source *)source;
    const fl_record_files *listing = &self->records.index->listing;
    fl_record_source_identity(source, kind, hash);
    fl_record_columns_hash(&self->columns, hash);
    fl_record_classes_hash(&self->classes, listing, hash);
    for (int i = 0; i < self->shaped.count; i++)
        fl_hash_text(hash, fl_type_text(&self->shaped.columns[i].usual).text);
    if (kind == FL_IDENTITY_LISTING)
        fl_hash_number(hash, self->columns.most_rows);
}

static fl_status resolve_columns(tfrecord_source *self, const tfrecord_params *p, fl_arena *arena,
                                 fl_error *err)
{
    fl_record_index *index = self->records.index;
    fl_environment *environment = index->storage.environment;
    const char *schema = p->schema;
    fl_status status =
        schema ? FL_OK : fl_companion_of(&index->listing, FL_SCHEMA_SUFFIX, arena, &schema, err);
    /* The shapes go with the written schema, which the job may also name. */
    if (schema && (!p->schema || fl_companion_stem_length(p->schema)))
        status = fl_companion_of(&index->listing, FL_SHAPES_SUFFIX, arena, &self->shapes_path, err);
    const fl_column_choice choice = { p->columns,  schema,   self->shapes_path,
                                      p->defaults, p->lists, p->nullable };
    if (status == FL_OK)
        status = fl_record_columns_resolve(index, &choice, &self->columns, err);
    self->refuses_strays = self->columns.is_everything && fl_writes_every_column(environment, p);
    if (self->refuses_strays)
        fl_hash_text(&environment->refusals, "strays");
    if (status == FL_OK && !schema && environment->writing != FL_WRITES_NOTHING)
        status = fl_refuse_unused_schemas(&index->listing, &self->columns, err);
    return status;
}

static fl_status read_companions(tfrecord_source *self, const tfrecord_params *p, fl_environment *environment,
                                 fl_error *err)
{
    fl_arena *arena = &environment->arena;
    const fl_record_files *files = &self->records.index->listing;
    fl_source *source = &self->records.source;
    fl_status status =
        fl_record_classes_read(files, p->class_indexing, environment, source, &self->classes, err);
    if (status == FL_OK && self->shapes_path)
        status = fl_shaped_columns_load(self->shapes_path, arena, &source->schema, &self->shaped, err);
    return arena->failed ? fl_fail_memory(err) : status;
}

static fl_status tfrecord_open(const void *params, fl_source *const *jobs, fl_environment *environment,
                               fl_source **out, fl_error *err)
{
    const tfrecord_params *p = params;
    if (p->raw &&
        (p->columns.count > 0 || p->schema || p->defaults.count + p->lists.count + p->nullable.count > 0))
        return fl_fail(err, FL_ERR_JOB,
                       "`raw` gives only the column 'record'; remove `columns`, `schema`, `defaults`, "
                       "`lists` and `nullable`");
    tfrecord_source *self = fl_arena_new(&environment->arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    fl_record_source *records = &self->records;
    fl_status status = fl_record_source_open(records, &fl_container_tfrecord, p->files,
                                             p->raw ? fl_record_fill_bytes : fill_example, environment, err);
    if (status == FL_OK && p->raw)
        status = fl_schema_add(&self->columns.schema, &environment->arena, "record",
                               &(fl_type){ FL_U8, 1, { FL_ANY_SIZE } }, err);
    else if (status == FL_OK)
        status = resolve_columns(self, p, &environment->arena, err);
    if (status != FL_OK)
        return status;
    records->methods.identity = tfrecord_identity;
    records->depends_on_place = p->class_indexing.count > 0;
    records->state_size = sizeof(worker_state) + (size_t)self->columns.schema.count * sizeof(fl_span);
    records->source.schema = self->columns.schema;
    records->source.most_per_epoch = self->columns.most_rows;
    *out = &records->source;
    return read_companions(self, p, environment, err);
}

const fl_def fl_source_tfrecord = {
    .role = FL_ROLE_SOURCE,
    .name = "tfrecord",
    .summary = "Read Example, SequenceExample or raw records from TFRecord files: plain, GZIP or ZLIB.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(
                PATHS, tfrecord_params, files, .required = true, .min_count = 1,
                .help = "Files or patterns, where ** stands for any folders. They are read in sorted order."),
            FL_PARAM(TEXTS, tfrecord_params, columns, .max_count = FL_MAX_COLUMNS,
                     .help = "The features to read, in this order. By default all, sorted by name."),
            FL_PARAM(PATH, tfrecord_params, schema,
                     .help = "A MindSpore JSON schema, which gives the columns their types and shapes: a "
                             "file, or text that starts with {\". By default the "
                             "one that feedline wrote beside the files."),
            FL_PARAM(TABLE, tfrecord_params, defaults, .entry = &fl_default_def,
                     .help =
                         "What a column holds when a record lacks its feature, as {label: -1, boxes: []}."),
            FL_PARAM(BOOL, tfrecord_params, raw, .preset = "false",
                     .help = "Parse nothing, and give each record's bytes as the column 'record'."),
            FL_PARAM(
                TABLE, tfrecord_params, class_indexing, .entry = &fl_class_entry, .is_addition = true,
                .help =
                    "New labels for the classes that feedline wrote beside the files, as {cat: 0, dog: 1}."),
            FL_PARAM(
                TEXTS, tfrecord_params, lists, .is_addition = true, .max_count = FL_MAX_COLUMNS,
                .help =
                    "Features whose strings or steps stay apart, unpadded, with the column NAME_offsets."),
            FL_PARAM(TEXTS, tfrecord_params, nullable, .is_addition = true, .max_count = FL_MAX_COLUMNS,
                     .help = "Features that a record may lack. The column NAME_valid is then false."),
            { 0 },
        },
    .open = tfrecord_open,
    .detect = &(const fl_detector){ fl_tfrecord_claim, .noun = "a TFRecord file" },
};

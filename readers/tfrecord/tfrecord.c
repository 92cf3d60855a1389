/* The source: rows from files of tf.train.Example records. */
#include "core/node.h"
#include "readers/tfrecord/fill.h"

typedef struct tfrecord_params {
    fl_texts files, columns;
    const char *schema;
} tfrecord_params;

typedef struct tfrecord_source {
    fl_source source;
    fl_record_index *index;
    fl_record_columns columns;
    atomic_bool has_warned;
    /*
     * Looking for a changed file after every shuffled row would double the system calls. Only a cache needs
     * it, and no cache can exist without first asking for the content's identity, which sets this.
     */
    atomic_bool *is_cached;
} tfrecord_source;

typedef struct worker_state {
    fl_record_reader reader;
    fl_filler filler;
    fl_span features[];
} worker_state;

static void free_worker_state(void *state)
{
    fl_record_reader_free(&((worker_state *)state)->reader);
}

static worker_state *state_of(const tfrecord_source *self, fl_context *context)
{
    size_t size = sizeof(worker_state) + (size_t)self->columns.schema.count * sizeof(fl_span);
    worker_state *state = fl_context_local(context, self, size, free_worker_state);
    if (state && !state->reader.index) {
        state->reader.index = self->index;
        state->filler =
            (fl_filler){ &self->columns, fl_varint_kernels_for(fl_simd_chosen()), state->features };
    }
    return state;
}

static void warn_of_stray(tfrecord_source *self, int64_t row, fl_span name)
{
    if (self->has_warned || atomic_exchange(&self->has_warned, true))
        return;
    char place[sizeof(fl_error) / 2];
    fl_record_index_describe(self->index, row, place, sizeof place);
    fl_warn(self->index->storage.environment,
            "%s: feature '%.*s' is left out, because the first records do not have it; to read it, name it "
            "in 'columns'",
            place, (int)FL_MIN(fl_span_size(name), 200), (const char *)name.next);
}

static fl_status tfrecord_get(fl_source *source, const fl_request *request, fl_context *context, fl_row *row)
{
    tfrecord_source *self = (tfrecord_source *)source;
    fl_status status = fl_row_begin(source, request, context, row);
    if (status != FL_OK)
        return status;
    worker_state *state = state_of(self, context);
    if (!state)
        return fl_fail_memory(&context->error);
    state->reader.is_watchful = *self->is_cached;
    fl_record record;
    status = fl_record_read(&state->reader, row->index, &context->scratch, &record, &context->error);
    if (status == FL_OK)
        status = fl_fill_row(&state->filler, &record, context, row->columns);
    if (status == FL_ERR_DATA)
        fl_row_blame(row, &context->error);
    if (status == FL_OK && state->filler.stray.next && self->columns.is_everything)
        warn_of_stray(self, row->index, state->filler.stray);
    row->changed = record.changed;
    return status;
}

static fl_status tfrecord_reach(fl_source *source, int64_t wanted, int64_t *count, fl_error *err)
{
    return fl_record_index_reach(((tfrecord_source *)source)->index, wanted, count, err);
}

static fl_blocks tfrecord_blocks(const fl_source *source)
{
    return ((const tfrecord_source *)source)->index->blocks;
}

static void tfrecord_identity(const fl_source *source, fl_identity kind, fl_hash *hash)
{
    const tfrecord_source *self = (const tfrecord_source *)source;
    const fl_record_files *listing = &self->index->listing;
    fl_hash_number(hash, listing->count);
    for (const fl_record_file *file = listing->files; file < listing->files + listing->count; file++) {
        if (kind == FL_IDENTITY_CONTENT) {
            fl_hash_text(hash, file->real_path);
            fl_hash_bytes(hash, &file->stamp, sizeof file->stamp);
        } else {
            fl_hash_text(hash, basename(file->path));
            fl_hash_number(hash, file->stamp.size);
        }
    }
    fl_record_columns_hash(&self->columns, hash);
    if (kind == FL_IDENTITY_CONTENT)
        *self->is_cached = true;
    else
        fl_hash_number(hash, self->columns.most_rows);
}

static void tfrecord_describe(const fl_source *source, int64_t index, char *text, size_t capacity)
{
    fl_record_index_describe(((const tfrecord_source *)source)->index, index, text, capacity);
}

static fl_status tfrecord_open(const void *params, fl_source *const *jobs, fl_environment *environment,
                               fl_source **out, fl_error *err)
{
    static const fl_source_methods methods = {
        .get = tfrecord_get,
        .reach = tfrecord_reach,
        .blocks = tfrecord_blocks,
        .identity = tfrecord_identity,
        .describe = tfrecord_describe,
    };
    const tfrecord_params *p = params;
    tfrecord_source *self = fl_arena_new(&environment->arena, 1, sizeof *self);
    if (!self || !(self->is_cached = fl_arena_new(&environment->arena, 1, sizeof *self->is_cached)))
        return fl_fail_memory(err);
    fl_status status = fl_record_index_create(p->files, environment, &self->index, err);
    if (status == FL_OK)
        status = fl_record_columns_resolve(self->index, p->columns, p->schema, &self->columns, err);
    if (status != FL_OK)
        return status;
    self->source = (fl_source){
        .methods = &methods,
        .schema = self->columns.schema,
        .in_blocks = self->index->listing.compressed_bytes > 0,
        .most_per_epoch = self->columns.most_rows,
    };
    *out = &self->source;
    return FL_OK;
}

const fl_def fl_source_tfrecord = {
    .role = FL_ROLE_SOURCE,
    .name = "tfrecord",
    .summary = "Read tf.train.Example records from TFRecord files: plain, GZIP or ZLIB.",
    .version = 1,
    .params_size = sizeof(tfrecord_params),
    .params =
        (const fl_param[]){
            FL_PARAM(
                PATHS, tfrecord_params, files, .required = true, .min_count = 1,
                .help = "Files or patterns, where ** stands for any folders. They are read in sorted order."),
            FL_PARAM(TEXTS, tfrecord_params, columns, .max_count = FL_MAX_COLUMNS,
                     .help = "The features to read, in this order. By default all, sorted by name."),
            FL_PARAM(PATH, tfrecord_params, schema,
                     .help = "A MindSpore JSON schema, which gives the columns their types and shapes."),
            { 0 },
        },
    .open = tfrecord_open,
};

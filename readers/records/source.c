#include "readers/records/source.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "formats/companions.h"
#include "readers/detect/foreign.h"
#include "storage/proof.h"

typedef struct worker {
    fl_record_reader reader;
    max_align_t state[];
} worker;

static void free_worker(void *self)
{
    fl_record_reader_free(&((worker *)self)->reader);
}

static fl_record_index *index_of(const fl_source *source)
{
    return ((const fl_record_source *)source)->index;
}

static fl_status records_get(fl_source *source, const fl_request *request, fl_context *context, fl_row *row)
{
    fl_record_source *self = (fl_record_source *)source;
    fl_status status = fl_row_begin(source, request, context, row);
    if (status != FL_OK)
        return status;
    worker *own = fl_context_local(context, self, sizeof *own + self->state_size, free_worker);
    if (!own)
        return fl_fail_memory(&context->error);
    own->reader.index = self->index;
    own->reader.probe = context->probe;
    own->reader.unwanted_spans =
        request->wanted && self->unwanted_spans ? self->unwanted_spans(self, request) : 0;
    fl_record record;
    status = fl_record_read(&own->reader, row->index, &context->scratch, &record, &context->error);
    if (status == FL_OK)
        status = self->fill(self, &record, own->state, context, row);
    else if (status == FL_ERR_DATA && record.chunk->fault && record.chunk->first_record == 0)
        fl_blame_foreign_file(self->index->storage.environment->registry, self->def,
                              record.chunk->file->object->real_path, &context->error);
    if (status != FL_OK && status != FL_ERR_NO_MEMORY && status != FL_ERR_CANCELLED)
        fl_row_blame(row, &context->error);
    row->changed = record.changed;
    return status;
}

static fl_status records_reach(fl_source *source, int64_t wanted, int64_t *count, fl_error *err)
{
    return fl_record_index_reach(index_of(source), wanted, count, err);
}

static void records_hint(fl_source *source, fl_place place, fl_context *context)
{
    fl_record_hint(index_of(source), place.index);
}

static fl_row_block records_block_at(fl_source *source, int64_t row)
{
    return fl_chunk_block_at(fl_record_index_find(index_of(source), row), row);
}

static int64_t records_released_rows(const fl_source *source)
{
    return fl_record_index_released_block_rows(index_of(source));
}

static int records_count_files(const fl_source *source)
{
    return index_of(source)->listing.count;
}

static fl_status records_next_block(fl_source *source, fl_file_place *place, int64_t *first,
                                    fl_row_block *block, fl_error *err)
{
    return fl_record_index_next_block(index_of(source), place, first, block, err);
}

static int records_scan(fl_source *source, const fl_file_place *places, int count, int64_t *bytes)
{
    return fl_record_index_scan(index_of(source), places, count, bytes);
}

static const fl_file_methods file_methods = { records_count_files, records_next_block, records_scan };

void fl_record_source_identity(const fl_source *source, fl_identity kind, fl_hash *hash)
{
    fl_record_index *index = index_of(source);
    if (kind == FL_IDENTITY_SETTINGS)
        return;
    fl_hash_number(hash, index->listing.count);
    for (int i = 0; i < index->listing.count; i++)
        fl_object_hash(index->listing.files[i].object, false, kind, hash);
    if (kind != FL_IDENTITY_LISTING)
        index->is_cached = true;
    /* Whatever a format's own identity() adds, such as a schema or class names, goes into each row's stamp.
     */
    if (kind == FL_IDENTITY_CONTENT) {
        fl_hash *settings = &((fl_record_source *)source)->settings;
        *settings = (fl_hash){ 0 };
        fl_source_identity(source, FL_IDENTITY_SETTINGS, settings);
    }
}

static void records_stamp_row(const fl_source *source, int64_t row, const bool *wanted, fl_hash *hash)
{
    const fl_record_source *self = (const fl_record_source *)source;
    const fl_chunk *chunk = fl_record_index_find(self->index, row);
    fl_hash_bytes(hash, &self->settings, sizeof self->settings);
    if (self->depends_on_place)
        fl_hash_number(hash, chunk->file->number);
    fl_object_hash(chunk->file->object, false, FL_IDENTITY_CONTENT, hash);
    fl_hash_number(hash, chunk->first_record + row - chunk->first_row);
}

static bool records_is_proven(fl_source *source, int64_t row)
{
    const fl_record_source *self = (const fl_record_source *)source;
    const fl_record_file *file = fl_record_index_find(self->index, row)->file;
    return fl_object_is_proven_once(file->object, self->index->storage.environment,
                                    &self->verdicts[file->number]);
}

static void records_describe(const fl_source *source, int64_t index, char *text, size_t capacity)
{
    fl_record_index_describe(index_of(source), index, text, capacity);
}

static fl_status records_check_files(const fl_source *source, fl_enclosure *enclosure, fl_error *err)
{
    static const char *const suffixes[] = { FL_SCHEMA_SUFFIX, FL_CLASSES_SUFFIX, FL_SHAPES_SUFFIX };
    const fl_record_files *listing = &index_of(source)->listing;
    fl_status status = FL_OK;
    for (int i = 0; i < listing->count && status == FL_OK; i++) {
        const fl_record_file *file = &listing->files[i];
        status = fl_enclosure_check_path(enclosure, file->object->real_path, err);
        for (size_t j = 0; fl_is_first_of_its_output(file) && j < FL_COUNT_OF(suffixes) && status == FL_OK;
             j++) {
            char companion[PATH_MAX];
            snprintf(companion, sizeof companion, "%s%s", file->stem, suffixes[j]);
            status = fl_enclosure_check_path(enclosure, companion, err);
        }
    }
    return status;
}

fl_status fl_record_source_open(fl_record_source *self, const fl_container *container, fl_texts patterns,
                                fl_record_filler fill, fl_environment *environment, fl_error *err)
{
    *self = (fl_record_source){
        .source = { .methods = &self->methods, .reader = &self->reader, .wants_hints = true },
        .methods = { .get = records_get,
                     .reach = records_reach,
                     .hint = records_hint,
                     .block_at = records_block_at,
                     .released_block_rows = records_released_rows,
                     .files = &file_methods,
                     .identity = fl_record_source_identity },
        .def = environment->opening,
        .reader = { .describe = records_describe,
                    .check_files = records_check_files,
                    .stamp_row = records_stamp_row,
                    .is_proven = records_is_proven },
        .fill = fill,
    };
    fl_status status = fl_record_index_create(container, patterns, environment, &self->index, err);
    if (status != FL_OK)
        return status;
    self->source.in_blocks = fl_record_index_has_blocks(self->index);
    self->source.has_blocks = self->index->listing.is_remote;
    self->source.lacks_counts = self->index->storage.lacks_indexes;
    for (int i = 0; i < self->index->listing.count; i++)
        self->source.reads_forwards |= fl_reads_forwards(&self->index->listing.files[i]);
    for (int i = 0; self->source.lacks_counts && i < self->index->listing.count; i++)
        self->source.uncounted_bytes += self->index->listing.files[i].object->stamp.size;
    self->verdicts =
        fl_arena_new(&environment->arena, (size_t)self->index->listing.count, sizeof *self->verdicts);
    return self->verdicts ? FL_OK : fl_fail_memory(err);
}

fl_status fl_record_fill_bytes(fl_record_source *self, const fl_record *record, void *state,
                               fl_context *context, fl_row *row)
{
    fl_tensor *out = &row->columns[0];
    size_t size = fl_span_size(record->payload);
    const fl_type type = { FL_U8, 1, { (int64_t)size } };
    if (record->is_in_scratch && !out->data) {
        *out = (fl_tensor){ type, (void *)record->payload.next, size };
        return FL_OK;
    }
    fl_status status = fl_output(context, out, &type);
    if (status == FL_OK)
        memcpy(out->data, record->payload.next, size);
    return status;
}

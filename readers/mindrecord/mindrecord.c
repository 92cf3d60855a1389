/* The source: rows from MindRecord files. */
#include <stdlib.h>

#include "base/threads.h"
#include "formats/codecs.h"
#include "formats/mindrecord/row.h"
#include "readers/classes.h"
#include "readers/mindrecord/file.h"
#include "readers/mindrecord/locate.h"
#include "readers/mindrecord/sets.h"
#include "readers/records/classes.h"
#include "readers/records/source.h"
#include "readers/unfinished.h"

_Static_assert(FL_MIND_SLACK <= FL_RECORD_SLACK, "a blob is unpacked where it lies");

typedef struct mindrecord_params {
    fl_texts files, columns;
    bool whole_set;
    fl_nodes class_indexing;
} mindrecord_params;

/* What is kept of a file's header. */
typedef struct mind_file {
    fl_mind_layout layout; /* Its groups are from malloc(). */
    bool packs_integers;
    size_t set_length;
    char *fault; /* From malloc(), if the header is damaged. */
} mind_file;

typedef struct mindrecord_source {
    fl_record_source records;
    fl_container container;
    const mindrecord_params *params;
    fl_mind_schema schema;
    const char *model; /* The file that gave the schema. */
    mind_file *files;
    int file_count;
    int *fields;              /* Of each column. */
    fl_mind_part first, last; /* The parts that hold those. */
    fl_record_classes classes;
} mindrecord_source;

static const mindrecord_source *source_of(const fl_container *container)
{
    return (const mindrecord_source *)((const char *)container - offsetof(mindrecord_source, container));
}

static fl_status arrange(const void *params, fl_matches *files, fl_environment *environment, fl_error *err)
{
    const mindrecord_params *p = params;
    return fl_mind_arrange(p->files, p->whole_set, files, environment, err);
}

static fl_status read_index(const fl_container *container, fl_object_user *user, fl_chunk_list *list,
                            fl_error *err)
{
    const mindrecord_source *self = source_of(container);
    const mind_file *file = &self->files[list->file->number];
    return file->fault ? fl_fail(err, FL_ERR_DATA, "%s", file->fault)
                       : fl_mind_locate(&file->layout, self->first, self->last, user, list, err);
}

/* So a filter on labels reads no image. */
static uint32_t unwanted_spans(const fl_record_source *source, const fl_request *request)
{
    const mindrecord_source *self = (const mindrecord_source *)source;
    uint32_t wanted = 0;
    for (int slot = 0; slot < source->source.schema.count; slot++)
        if (request->wanted[slot])
            wanted |= 1U << (self->schema.fields[self->fields[slot]].part - self->first);
    return ~wanted;
}

static fl_status split_part(const mindrecord_source *self, fl_mind_part part, fl_span bytes,
                            fl_mind_value *values, fl_error *err)
{
    if (bytes.next == bytes.end)
        return fl_fail(
            err, FL_ERR_DATA,
            "a length in its page is damaged, and no index beside the file says where the record is");
    if (!fl_mind_unwrap(&bytes))
        return fl_fail(
            err, FL_ERR_DATA,
            "the record's length is not what the index says; if the index is another file's, remove it");
    return fl_mind_split(&self->schema, part, bytes, values, err);
}

static fl_status fill_column(const fl_mind_field *field, const mind_file *file, fl_span bytes, bool can_stay,
                             fl_context *context, fl_tensor *out)
{
    bool is_packed = file->packs_integers && fl_mind_is_packable(field);
    fl_type type;
    fl_status status = fl_mind_measure(field, is_packed, bytes, &type, &context->error);
    if (status == FL_OK && type.dtype == FL_U8 && can_stay && !out->data) {
        *out = (fl_tensor){ type, (void *)bytes.next, fl_span_size(bytes) };
        return FL_OK;
    }
    if (status == FL_OK)
        status = fl_output(context, out, &type);
    return status == FL_OK ? fl_mind_decode(field, is_packed, bytes, out, &context->error) : status;
}

static fl_status fill_row(fl_record_source *source, const fl_record *record, void *state, fl_context *context,
                          fl_row *row)
{
    const mindrecord_source *self = (const mindrecord_source *)source;
    const fl_record_file *file = record->chunk->file;
    fl_mind_value *values = state;
    fl_status status = FL_OK;
    for (fl_mind_part part = self->first; part <= self->last && status == FL_OK; part++)
        if (record->spans[part - self->first].next)
            status = split_part(self, part, record->spans[part - self->first], values, &context->error);
    for (int slot = 0; slot < row->count && status == FL_OK; slot++) {
        const fl_mind_field *field = &self->schema.fields[self->fields[slot]];
        if (!record->spans[field->part - self->first].next)
            continue;
        status = fill_column(field, &self->files[file->number], values[self->fields[slot]].bytes,
                             record->is_in_scratch, context, &row->columns[slot]);
        if (status == FL_OK && self->classes.of_file && slot == self->classes.slot)
            status = fl_record_classes_apply(&self->classes, file, row->columns, &context->error);
    }
    return status;
}

static void mindrecord_identity(const fl_source *source, fl_identity kind, fl_hash *hash)
{
    const mindrecord_source *self = (const mindrecord_source *)source;
    fl_record_source_identity(source, kind, hash);
    fl_record_classes_hash(&self->classes, &self->records.index->listing, hash);
    for (int slot = 0; slot < source->schema.count; slot++) {
        fl_hash_text(hash, source->schema.columns[slot].name);
        fl_hash_text(hash, fl_type_text(&source->schema.columns[slot].type).text);
    }
}

static fl_status load_header(const mindrecord_source *self, int64_t number, fl_arena *arena,
                             fl_mind_header *header, fl_error *err)
{
    const fl_record_index *index = self->records.index;
    const fl_object *object = index->listing.files[number].object;
    fl_status status =
        fl_mind_header_load((fl_path){ index->storage.environment, object->real_path }, arena, header, err);
    return status == FL_ERR_DATA ? status : fl_cannot("read", object->path, status, err);
}

/* From the first file that is sound. With none, the job has no columns and cannot start. */
static fl_status find_schema(mindrecord_source *self, fl_arena *arena, fl_error *err)
{
    const fl_record_files *listing = &self->records.index->listing;
    fl_error first = { "" }, cause;
    for (int i = 0; i < listing->count; i++) {
        fl_mind_header header;
        fl_status status = load_header(self, i, arena, &header, &cause);
        self->model = listing->files[i].object->path;
        if (status == FL_OK)
            self->schema = header.schema;
        if (status != FL_ERR_DATA)
            return status == FL_OK ? FL_OK : fl_fail_with(err, status, &cause);
        first = i == 0 ? cause : first;
    }
    return fl_fail(err, FL_ERR_DATA, "cannot read '%s': %s", listing->files->object->path, first.message);
}

static fl_phrase field_text(const fl_mind_schema *schema, const char *name)
{
    int field = fl_mind_schema_find(schema, name);
    return field < 0 ? fl_phrase_of("missing") : fl_mind_type_text(&schema->fields[field].type);
}

/* The name of a field in `a` that `b` lacks, or has otherwise; NULL if there is none. */
static const char *odd_field(const fl_mind_schema *a, const fl_mind_schema *b)
{
    for (const fl_mind_field *field = a->fields; field < a->fields + a->count; field++) {
        int other = fl_mind_schema_find(b, field->name);
        if (other < 0 || b->fields[other].part != field->part ||
            !fl_type_equal(&b->fields[other].type, &field->type))
            return field->name;
    }
    return NULL;
}

static fl_status check_schema(const mindrecord_source *self, const fl_mind_schema *other, const char *path,
                              fl_error *err)
{
    const char *name = odd_field(&self->schema, other);
    if (name || (name = odd_field(other, &self->schema)))
        return fl_fail(err, FL_ERR_JOB,
                       "the field '%s' is %s in '%s' and %s in '%s'; read the files apart, and concat them",
                       name, field_text(&self->schema, name).text, self->model, field_text(other, name).text,
                       path);
    if (memcmp(other->blobs, self->schema.blobs, (size_t)other->blob_count * sizeof *other->blobs) != 0)
        return fl_fail(
            err, FL_ERR_JOB,
            "'%s' and '%s' store their fields in different orders; read them apart, and concat them",
            self->model, path);
    return FL_OK;
}

static fl_status keep_header(const fl_mind_header *header, const char *real_path, mind_file *file,
                             fl_error *err)
{
    size_t size = (size_t)header->layout.group_count * sizeof *header->layout.groups;
    *file = (mind_file){ header->layout, header->packs_integers, fl_mind_set_length(real_path, header) };
    if (!(file->layout.groups = malloc(size + 1)))
        return fl_fail_memory(err);
    memcpy(file->layout.groups, header->layout.groups, size);
    return FL_OK;
}

static fl_status examine_file(void *argument, int64_t number, fl_error *err)
{
    const mindrecord_source *self = argument;
    const fl_object *object = self->records.index->listing.files[number].object;
    fl_arena arena = { 0 };
    fl_mind_header header;
    fl_error cause;
    fl_status status = load_header(self, number, &arena, &header, &cause);
    if (status == FL_ERR_DATA)
        status = (self->files[number].fault = strdup(cause.message)) ? FL_OK : fl_fail_memory(&cause);
    else if (status == FL_OK && (status = check_schema(self, &header.schema, object->path, &cause)) == FL_OK)
        status = keep_header(&header, object->real_path, &self->files[number], &cause);
    fl_arena_free(&arena);
    return status == FL_OK ? FL_OK : fl_fail_with(err, status, &cause);
}

static void free_files(void *argument)
{
    const mindrecord_source *self = argument;
    for (int i = 0; i < self->file_count; i++) {
        free(self->files[i].layout.groups);
        free(self->files[i].fault);
    }
}

static fl_status examine_files(mindrecord_source *self, fl_environment *environment, fl_error *err)
{
    self->file_count = self->records.index->listing.count;
    if (!(self->files = fl_arena_new(&environment->arena, (size_t)self->file_count, sizeof *self->files)))
        return fl_fail_memory(err);
    fl_status status = fl_arena_on_free(&environment->arena, free_files, self, err);
    return status == FL_OK ? fl_parallel_try(self->records.index->listing.threads, self->file_count,
                                             examine_file, self, err)
                           : status;
}

/* Only its header tells where a file's number starts. An output that is unfinished is refused on the way. */
static fl_status find_stems(const mindrecord_source *self, fl_environment *environment, fl_error *err)
{
    fl_arena *arena = &environment->arena;
    fl_record_file *files = self->records.index->listing.files;
    fl_status status = FL_OK;
    for (int i = 0; i < self->file_count && status == FL_OK; i++) {
        const char *path = files[i].object->real_path;
        size_t length = self->files[i].set_length;
        if (length == 0)
            files[i].stem = NULL;
        else if (i > 0 && length == self->files[i - 1].set_length &&
                 strncmp(path, files[i - 1].object->real_path, length) == 0)
            files[i].stem = files[i - 1].stem;
        else if ((files[i].stem = fl_mind_stem(path, length, arena)))
            status = fl_check_finished_stem(files[i].stem, basename(path), environment, err);
        else
            status = fl_fail_memory(err);
    }
    return status;
}

static fl_status choose_columns(mindrecord_source *self, fl_arena *arena, fl_error *err)
{
    fl_texts names = self->params->columns;
    fl_schema all = { self->schema.count,
                      fl_arena_new(arena, (size_t)self->schema.count, sizeof(fl_column)) };
    int count = names.count > 0 ? names.count : all.count;
    if (!all.columns || !(self->fields = fl_arena_new(arena, (size_t)count, sizeof *self->fields)))
        return fl_fail_memory(err);
    for (int i = 0; i < all.count; i++)
        all.columns[i] = (fl_column){ self->schema.fields[i].name, self->schema.fields[i].type };
    self->first = FL_MIND_BLOB;
    for (int slot = 0; slot < count; slot++) {
        int *number = &self->fields[slot];
        *number = slot;
        fl_status status = names.count > 0 ? fl_schema_find(&all, names.values[slot], number, err) : FL_OK;
        if (status == FL_OK)
            status = fl_schema_add(&self->records.source.schema, arena, all.columns[*number].name,
                                   &all.columns[*number].type, err);
        if (status != FL_OK)
            return status;
        self->first = FL_MIN(self->first, self->schema.fields[*number].part);
        self->last = FL_MAX(self->last, self->schema.fields[*number].part);
    }
    return FL_OK;
}

/* One row is enough for that, and its faults are left for the job to meet. */
static fl_status mark_images(fl_source *source, fl_error *err)
{
    bool has_bytes = false;
    for (int slot = 0; slot < source->schema.count; slot++)
        has_bytes |= source->schema.columns[slot].type.dtype == FL_U8;
    int64_t rows = 0;
    fl_status status = has_bytes ? fl_source_reach(source, 1, &rows, err) : FL_OK;
    if (status != FL_OK || rows == 0)
        return status;
    fl_context context = { 0 };
    fl_row row;
    status = fl_source_get(source, &(fl_request){ 0 }, &context, &row);
    for (int slot = 0; status == FL_OK && slot < row.count; slot++)
        source->schema.columns[slot].holds_images =
            row.columns[slot].type.dtype == FL_U8 &&
            fl_image_is_likely(row.columns[slot].data, row.columns[slot].size);
    status = status == FL_OK || status == FL_ERR_DATA ? FL_OK : fl_fail_with(err, status, &context.error);
    fl_context_free(&context);
    return status;
}

static fl_status mindrecord_open(const void *params, fl_source *const *jobs, fl_environment *environment,
                                 fl_source **out, fl_error *err)
{
    fl_arena *arena = &environment->arena;
    mindrecord_source *self = fl_arena_new(arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    self->params = params;
    self->container = (fl_container){ "mindrecord", .is_never_empty = true, .read_index = read_index,
                                      .arranger = { arrange, params } };
    fl_record_source *records = &self->records;
    *out = &records->source;
    fl_status status =
        fl_record_source_open(records, &self->container, self->params->files, fill_row, environment, err);
    if (status == FL_OK)
        status = find_schema(self, arena, err);
    if (status == FL_OK)
        status = examine_files(self, environment, err);
    if (status == FL_OK)
        status = find_stems(self, environment, err);
    if (status == FL_OK)
        status = choose_columns(self, arena, err);
    if (status != FL_OK)
        return status;
    records->methods.identity = mindrecord_identity;
    records->unwanted_spans = unwanted_spans;
    records->state_size = (size_t)self->schema.count * sizeof(fl_mind_value);
    status = fl_record_classes_read(&records->index->listing, self->params->class_indexing, environment, *out,
                                    &self->classes, err);
    records->depends_on_place = self->classes.of_file != NULL;
    return status == FL_OK ? mark_images(*out, err) : status;
}

const fl_def fl_source_mindrecord = {
    .role = FL_ROLE_SOURCE,
    .name = "mindrecord",
    .summary = "Read MindSpore's MindRecord files, of version 2.0 or 3.0, with a column for each field.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(PATHS, mindrecord_params, files, .required = true, .min_count = 1,
                     .help = "Files or patterns, which are read in this order. Indexes (.db) are left out."),
            FL_PARAM(TEXTS, mindrecord_params, columns, .max_count = FL_MAX_COLUMNS,
                     .help = "The fields to read, in this order. By default all, sorted by name."),
            FL_PARAM(BOOL, mindrecord_params, whole_set, .preset = "true",
                     .help = "If `files` is one name, also read the files that were written with it."),
            FL_PARAM(
                TABLE, mindrecord_params, class_indexing, .entry = &fl_class_entry,
                .help =
                    "New labels for the classes that feedline wrote beside the files, as {cat: 0, dog: 1}."),
            { 0 },
        },
    .open = mindrecord_open,
    .detect = &fl_mind_detector,
};

#include <stdio.h>
#include <string.h>

#include "formats/extensions.h"
#include "model/node.h"
#include "model/snapshot.h"
#include "model/source.h"
#include "readers/detect/detection.h"
#include "readers/image_folder/listing.h"
#include "storage/proof.h"
#include "storage/read_ahead.h"
#include "storage/remote/recheck.h"

typedef struct image_folder {
    fl_source source;
    const fl_folder_params *params;
    const fl_listing *listing;
    fl_environment *environment;
    /* With a listing that is older than the plan: */
    atomic_bool *confirmed; /* For each file, whether it has been seen to be as listed. */
    atomic_bool has_warned;
    bool has_rechecked;
} image_folder;

static bool note_check(image_folder *self, int64_t index, bool is_unchanged)
{
    if (is_unchanged)
        atomic_store_explicit(&self->confirmed[index], true, memory_order_relaxed);
    else if (self->listing->is_from_manifest && !atomic_exchange(&self->has_warned, true))
        fl_warn(self->environment,
                "'%s%s' has changed since the manifest '%s' was written, and such files bypass any cache; "
                "delete the manifest to have it written again",
                self->listing->root.prefix, fl_listing_file(self->listing, index).path,
                self->params->manifest);
    return is_unchanged;
}

static bool folder_is_current(fl_source *source, int64_t index)
{
    image_folder *self = (image_folder *)source;
    if (atomic_load_explicit(&self->confirmed[index], memory_order_relaxed))
        return true;
    const fl_object file = fl_listing_file(self->listing, index);
    return note_check(self, index, fl_object_is_unchanged(&file, self->environment));
}

/* A listed path is CLASS/NAME, or just NAME in a folder without classes. */
static size_t name_offset(const fl_listing *listing, const char *path)
{
    return listing->class_count > 0 ? strcspn(path, "/") + 1 : 0;
}

static const char *folder_file_name(const fl_source *source, int64_t index)
{
    const fl_listing *listing = ((const image_folder *)source)->listing;
    const char *path = fl_listing_file(listing, index).path;
    return path + name_offset(listing, path);
}

static void fill_names(const fl_listing *listing, const char *path, fl_tensor *last)
{
    size_t offset = name_offset(listing, path);
    strncpy(last->data, path + offset, last->size);
    if (offset > 0)
        memcpy(memset(last[-1].data, 0, last[-1].size), path, offset - 1);
}

static fl_status folder_get(fl_source *source, const fl_request *request, fl_context *context, fl_row *row)
{
    image_folder *self = (image_folder *)source;
    int64_t index = request->place.index;
    const fl_object file = fl_listing_file(self->listing, index);
    fl_status status = fl_row_begin(source, request, context, row);
    if (status == FL_OK && fl_request_wants(request, 0))
        status = fl_read_whole_object(&file, self->environment, context, row, 0);
    for (int slot = 1; slot < row->count && status == FL_OK; slot++)
        status = fl_output(context, &row->columns[slot], &source->schema.columns[slot].type);
    if (status != FL_OK)
        return status;
    if (source->may_be_outdated && fl_request_wants(request, 0))
        note_check(self, index, !row->changed);
    if (source->class_count > 0)
        *(int32_t *)row->columns[1].data = fl_listing_label(self->listing, index);
    if (self->params->with_names)
        fill_names(self->listing, file.path, &row->columns[row->count - 1]);
    if (self->params->with_path) {
        const fl_tensor *path = &row->columns[1 + (source->class_count > 0)];
        const char *prefix = self->listing->root.prefix;
        memset(path->data, 0, path->size);
        memcpy(mempcpy(path->data, prefix, strlen(prefix)), file.path, strlen(file.path));
    }
    return FL_OK;
}

static void folder_hint(fl_source *source, fl_place place, fl_context *context)
{
    const image_folder *self = (const image_folder *)source;
    const fl_object file = fl_listing_file(self->listing, place.index);
    fl_read_ahead_hint(self->environment, &file, 0, (uint64_t)file.stamp.size);
}

static fl_status folder_reach(fl_source *source, int64_t wanted, int64_t *count, fl_error *err)
{
    *count = FL_MIN(wanted, ((const image_folder *)source)->listing->count);
    return FL_OK;
}

static fl_object file_at(const void *listing, int64_t index, int number)
{
    return fl_listing_file(listing, index);
}

static void folder_identity(const fl_source *source, fl_identity kind, fl_hash *hash)
{
    image_folder *self = (image_folder *)source;
    if (kind == FL_IDENTITY_CONTENT && source->may_be_outdated && !self->has_rechecked) {
        self->has_rechecked = true;
        fl_recheck_remote_files((fl_row_files){ self->listing, self->listing->count, 1, file_at },
                                self->environment, self->confirmed);
    }
    if (kind != FL_IDENTITY_LISTING) {
        fl_hash_text(hash, self->listing->root.real);
        fl_hash_text(hash, self->params->with_path ? self->listing->root.prefix : NULL);
    }
    for (int64_t i = 0; i < self->listing->count; i++) {
        const fl_object file = fl_listing_file(self->listing, i);
        fl_object_hash(&file, source->may_be_outdated, kind, hash);
        fl_hash_number(hash, fl_listing_label(self->listing, i));
    }
}

/* The names are in the path. */
static void folder_stamp_row(const fl_source *source, int64_t index, const bool *wanted, fl_hash *hash)
{
    const image_folder *self = (const image_folder *)source;
    const fl_object file = fl_listing_file(self->listing, index);
    bool has_label = source->class_count > 0;
    fl_hash_text(hash, self->listing->root.real);
    fl_object_hash(&file, false, FL_IDENTITY_CONTENT, hash);
    if (has_label && (!wanted || wanted[1]))
        fl_hash_number(hash, fl_listing_label(self->listing, index));
    if (self->params->with_path && (!wanted || wanted[1 + has_label]))
        fl_hash_text(hash, self->listing->root.prefix);
}

static bool folder_is_proven(fl_source *source, int64_t index)
{
    const image_folder *self = (const image_folder *)source;
    const fl_object file = fl_listing_file(self->listing, index);
    return fl_object_is_proven(&file, self->environment);
}

static fl_status folder_check_files(const fl_source *source, fl_enclosure *enclosure, fl_error *err)
{
    const fl_listing *listing = ((const image_folder *)source)->listing;
    fl_status status = FL_OK;
    for (int64_t i = 0; i < listing->count && status == FL_OK; i++) {
        const fl_object file = fl_listing_file(listing, i);
        status = fl_object_check_input(&file, source->may_be_outdated, enclosure, err);
    }
    return status;
}

static void folder_describe(const fl_source *source, int64_t index, char *text, size_t capacity)
{
    const image_folder *self = (const image_folder *)source;
    if (index < 0)
        snprintf(text, capacity, "%s", self->listing->root.real);
    else
        snprintf(text, capacity, "%s%s", self->listing->root.prefix,
                 fl_listing_file(self->listing, index).path);
}

static size_t longest_path(const fl_listing *listing)
{
    size_t longest = 0;
    for (int64_t i = 0; i < listing->count; i++)
        longest = FL_MAX(longest, strlen(fl_listing_file(listing, i).path));
    return strlen(listing->root.prefix) + longest;
}

static fl_status add_name_columns(const fl_listing *listing, fl_schema *schema, fl_arena *arena,
                                  fl_error *err)
{
    fl_type class_name = { FL_STRING }, file_name = { FL_STRING };
    for (int64_t i = 0; i < listing->count; i++) {
        const char *path = fl_listing_file(listing, i).path;
        size_t offset = name_offset(listing, path);
        class_name.item_size = FL_MAX(class_name.item_size + 1, offset) - 1;
        file_name.item_size = FL_MAX(file_name.item_size, strlen(path + offset));
    }
    fl_status status =
        listing->class_count > 0 ? fl_schema_add(schema, arena, "class_name", &class_name, err) : FL_OK;
    return status == FL_OK ? fl_schema_add(schema, arena, "file_name", &file_name, err) : status;
}

static fl_status add_columns(image_folder *self, fl_arena *arena, fl_error *err)
{
    fl_schema *schema = &self->source.schema;
    fl_status status = fl_schema_add(schema, arena, "image", &(fl_type){ FL_U8, 1, { FL_ANY_SIZE } }, err);
    if (status == FL_OK)
        schema->columns[0].holds_images = true;
    if (status == FL_OK && self->listing->class_count > 0)
        status = fl_schema_add(schema, arena, "label", &(fl_type){ FL_I32 }, err);
    /* One width for all rows lets them go straight into a batch. */
    if (status == FL_OK && self->params->with_path)
        status = fl_schema_add(schema, arena, "path",
                               &(fl_type){ FL_STRING, .item_size = longest_path(self->listing) }, err);
    if (status == FL_OK && self->params->with_names)
        status = add_name_columns(self->listing, schema, arena, err);
    for (int slot = 1; slot < schema->count; slot++)
        schema->columns[slot].is_listed = true;
    return status;
}

static fl_status folder_open(const void *params, fl_source *const *jobs, fl_environment *environment,
                             fl_source **out, fl_error *err)
{
    static const fl_source_methods methods = {
        .get = folder_get, .reach = folder_reach, .hint = folder_hint, .identity = folder_identity
    };
    static const fl_reader reader = { .is_current = folder_is_current,
                                      .file_name = folder_file_name,
                                      .check_files = folder_check_files,
                                      .stamp_row = folder_stamp_row,
                                      .is_proven = folder_is_proven,
                                      .describe = folder_describe };
    const fl_folder_params *p = params;
    image_folder *self = fl_arena_new(&environment->arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    bool is_old;
    fl_status status = fl_snapshot_list(environment, FL_WRITES_NOTHING, sizeof(fl_listing), fl_listing_make,
                                        params, (const void **)&self->listing, &is_old, err);
    if (status == FL_OK)
        status = fl_read_ahead_join(environment, err);
    if (status != FL_OK)
        return status;
    const fl_listing *listing = self->listing;
    fl_read_ahead_expect(environment, &(fl_object){ .real_path = listing->root.real });
    self->source = (fl_source){ &methods,
                                &reader,
                                .counted = true,
                                .wants_hints = true,
                                .is_in_snapshot = true,
                                .classes = listing->classes,
                                .class_count = listing->class_count,
                                .classes_are_given = p->class_indexing.count > 0 };
    self->params = params;
    self->environment = environment;
    if (is_old || listing->is_from_manifest) {
        self->source.may_be_outdated = true;
        self->confirmed = fl_arena_new(&environment->arena, (size_t)listing->count, sizeof *self->confirmed);
        if (!self->confirmed)
            return fl_fail_memory(err);
    }
    *out = &self->source;
    return add_columns(self, &environment->arena, err);
}

/* Images make an image folder, unless shards or the like lie beside them. */
static fl_claim claim(fl_detection *detection, fl_match *file)
{
    return file->depth > 0 && fl_has_image_extension(file->path) ? FL_CLAIM_LOOSE : FL_CLAIM_NONE;
}

static void configure(fl_detection *detection)
{
    fl_value_add_text(&detection->environment.arena, detection->parameters, "path", detection->folder);
    if (detection->splits == FL_SPLITS_ALL)
        fl_value_add_bool(&detection->environment.arena, detection->parameters, "mix_splits", true);
}

const fl_def fl_source_image_folder = {
    .role = FL_ROLE_SOURCE,
    .name = "image_folder",
    .summary = "Read FOLDER/CLASS/NAME.jpg as the columns 'image', the file's bytes, and 'label', the "
               "class's number in sorted order.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(PATH, fl_folder_params, path, .required = true,
                     .help = "The folder that holds one folder for each class."),
            FL_PARAM(TEXTS, fl_folder_params, extensions, .lists_rows = true,
                     .help = "List only files that end in these, in any case, with or without the dot. By "
                             "default those of all common image formats."),
            FL_PARAM(TABLE, fl_folder_params, class_indexing, .entry = &fl_class_entry, .lists_rows = true,
                     .help = "The label of each class folder, as {cat: 0, dog: 1}. Other folders are "
                             "skipped, and a class may have none."),
            FL_PARAM(BOOL, fl_folder_params, with_path, .preset = "false",
                     .help = "Add each file's path as the column 'path'."),
            FL_PARAM(
                BOOL, fl_folder_params, with_names, .preset = "false",
                .help =
                    "Add the columns 'class_name', the class's folder, and 'file_name', the path within it."),
            FL_PARAM(BOOL, fl_folder_params, mix_splits, .preset = "false", .incidental = true,
                     .is_addition = true,
                     .help = "Take folders such as train/cat and val/cat as the classes train and val."),
            FL_PARAM(PATH, fl_folder_params, manifest,
                     .help = "A file that keeps the listing, so that a dataset that never changes is scanned "
                             "only once. It is written if it is missing."),
            { 0 },
        },
    .open = folder_open,
    .detect = &(const fl_detector){ claim, configure },
};

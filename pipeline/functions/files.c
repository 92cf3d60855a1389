/* The files that a program's function lists. */
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "model/snapshot.h"
#include "pipeline/functions/call.h"
#include "storage/proof.h"
#include "storage/read_ahead.h"

/* How much is first read of a file that has not been examined. Most photographs are smaller. */
#define USUAL_FILE_BYTES (256 << 10)

typedef struct files_params {
    const char *function;
} files_params;

typedef struct listing {
    fl_listed_file *files;
    int64_t count;
    const char *name; /* The first path's folder. */
    fl_hash of_paths, of_folder, of_content;
} listing;

typedef struct listing_request {
    fl_callee callee;
    bool wants_stamps;
} listing_request;

typedef struct function_files {
    fl_source source;
    const listing *listing;
    fl_environment *environment;
} function_files;

static fl_status split_paths(listing *self, const fl_tensor *given, fl_arena *arena, fl_error *err)
{
    const char *bytes = given->data, *end = bytes + given->size;
    if (given->type.dtype != FL_U8 || given->size == 0 || end[-1] != '\0')
        return fl_fail(err, FL_ERR_USAGE, "the function must give paths as uint8, each ended by a zero byte");
    for (const char *path = bytes; path < end; path += strlen(path) + 1)
        self->count++;
    char *path = fl_arena_alloc(arena, given->size);
    self->files = fl_arena_new(arena, (size_t)self->count, sizeof *self->files);
    self->name = fl_arena_text(arena, bytes, (size_t)(basename(bytes) - bytes));
    if (!path || !self->files || !self->name)
        return fl_fail_memory(err);
    memcpy(path, bytes, given->size);
    for (int64_t i = 0; i < self->count; i++, path += strlen(path) + 1)
        self->files[i] = (fl_listed_file){ path, { .size = USUAL_FILE_BYTES } };
    fl_hash_bytes(&self->of_paths, bytes, given->size);
    return FL_OK;
}

static fl_status make_listing(void *out, const void *given, fl_environment *environment, fl_error *err)
{
    listing *self = out;
    const listing_request *request = given;
    fl_context context = { 0 };
    fl_tensor paths = { 0 };
    fl_status status = fl_callee_ask(&request->callee, &(fl_request){ 0 }, &paths, &context);
    status = status == FL_OK ? split_paths(self, &paths, &environment->arena, err)
                             : fl_fail_with(err, status, &context.error);
    fl_context_free(&context);
    if (status != FL_OK || !request->wants_stamps)
        return status;
    status = fl_listed_files_stamp(self->files, self->count, NULL, environment, err);
    char folder[PATH_MAX];
    fl_hash_text(&self->of_folder, getcwd(folder, sizeof folder));
    self->of_content = fl_is_absolute(self->name) ? (fl_hash){ 0 } : self->of_folder;
    for (int64_t i = 0; i < self->count; i++) {
        fl_hash_bytes(&self->of_content, &self->files[i].stamp, sizeof(fl_stamp));
        self->of_content.low ^= self->files[i].inode;
    }
    return status;
}

static fl_object file_at(const fl_source *source, int64_t index)
{
    return fl_listed_object(NULL, ((const function_files *)source)->listing->files[index]);
}

static fl_status files_get(fl_source *source, const fl_request *request, fl_context *context, fl_row *row)
{
    const fl_object file = file_at(source, request->place.index);
    fl_status status = fl_row_begin(source, request, context, row);
    return status == FL_OK && fl_request_wants(request, 0)
               ? fl_read_whole_object(&file, ((function_files *)source)->environment, context, row, 0)
               : status;
}

/* Fetching a file that has no stamp still brings it into the page cache. */
static void files_hint(fl_source *source, fl_place place, fl_context *context)
{
    const fl_object file = file_at(source, place.index);
    fl_read_ahead_hint(((function_files *)source)->environment, &file, 0, (uint64_t)file.stamp.size);
}

static fl_status files_reach(fl_source *source, int64_t wanted, int64_t *count, fl_error *err)
{
    *count = FL_MIN(wanted, ((const function_files *)source)->listing->count);
    return FL_OK;
}

static void files_identity(const fl_source *source, fl_identity kind, fl_hash *hash)
{
    const listing *listed = ((const function_files *)source)->listing;
    fl_hash_bytes(hash, &listed->of_paths, sizeof(fl_hash));
    if (kind == FL_IDENTITY_CONTENT)
        fl_hash_bytes(hash, &listed->of_content, sizeof(fl_hash));
    for (int64_t i = 0; kind == FL_IDENTITY_CURRENT && i < listed->count; i++) {
        const fl_object file = file_at(source, i);
        fl_object_hash(&file, true, kind, hash);
    }
}

static void files_stamp_row(const fl_source *source, int64_t index, const bool *wanted, fl_hash *hash)
{
    const fl_object file = file_at(source, index);
    if (!fl_is_absolute(file.path))
        fl_hash_bytes(hash, &((const function_files *)source)->listing->of_folder, sizeof(fl_hash));
    fl_object_hash(&file, false, FL_IDENTITY_CONTENT, hash);
}

static bool files_is_proven(fl_source *source, int64_t index)
{
    const fl_object file = file_at(source, index);
    return fl_object_is_proven(&file, ((function_files *)source)->environment);
}

/* For every hit, since these jobs stand in for loaders that read the file each time. */
static bool files_is_current(fl_source *source, int64_t index)
{
    const fl_object file = file_at(source, index);
    return fl_object_is_unchanged(&file, ((function_files *)source)->environment);
}

static fl_status files_check(const fl_source *source, fl_enclosure *enclosure, fl_error *err)
{
    fl_status status = FL_OK;
    for (int64_t i = 0; i < ((const function_files *)source)->listing->count && status == FL_OK; i++) {
        const fl_object file = file_at(source, i);
        status = fl_object_check_input(&file, true, enclosure, err);
    }
    return status;
}

static void files_describe(const fl_source *source, int64_t index, char *text, size_t capacity)
{
    snprintf(text, capacity, "%s",
             index < 0 ? ((const function_files *)source)->listing->name : file_at(source, index).path);
}

static bool is_cache(const fl_node *node, const void *unused)
{
    return node->def->role == FL_ROLE_CACHE;
}

static fl_status files_open(const void *params, fl_source *const *jobs, fl_environment *environment,
                            fl_source **out, fl_error *err)
{
    static const fl_source_methods methods = {
        .get = files_get, .reach = files_reach, .hint = files_hint, .identity = files_identity
    };
    static const fl_reader reader = { files_describe, files_is_current, .check_files = files_check,
                                      .stamp_row = files_stamp_row, .is_proven = files_is_proven };
    fl_arena *arena = &environment->arena;
    function_files *self = fl_arena_new(arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    self->source =
        (fl_source){ &methods, &reader, .counted = true, .wants_hints = true, .is_in_snapshot = true };
    self->environment = environment;
    *out = &self->source;
    /* Examining a million files can take minutes, and only a cache needs it. */
    listing_request request = { .wants_stamps = fl_node_find(environment->job, is_cache, NULL) != NULL };
    fl_status status = fl_callee_bind(&request.callee, ((const files_params *)params)->function,
                                      &(fl_schema){ 0 }, 1, environment, err);
    if (status == FL_OK)
        status = fl_snapshot_list(environment, FL_WRITES_NOTHING, sizeof(listing), make_listing, &request,
                                  (const void **)&self->listing, &self->source.may_be_outdated, err);
    if (status != FL_OK)
        return status;
    self->source.may_be_outdated |= request.wants_stamps;
    status =
        fl_schema_add(&self->source.schema, arena, "image", &(fl_type){ FL_U8, 1, { FL_ANY_SIZE } }, err);
    if (status != FL_OK)
        return status;
    self->source.schema.columns[0].holds_images = true;
    return fl_read_ahead_join(environment, err);
}

const fl_def fl_source_function_files = {
    .role = FL_ROLE_SOURCE,
    .name = "function_files",
    .summary =
        "Read the files that a program's function lists, as the column 'image'. It is called once, and "
        "gives all the paths as bytes, each ended by a zero.",
    .version = 1,
    .params = (const fl_param[]){ FL_PARAM_FUNCTION(files_params), { 0 } },
    .open = files_open,
};

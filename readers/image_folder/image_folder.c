#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/node.h"
#include "core/source.h"
#include "readers/image_folder/listing.h"

enum {
    LARGEST_FILE = 1 << 30
};

typedef struct folder_params {
    const char *path;
    bool with_path;
} folder_params;

typedef struct image_folder {
    fl_source source;
    const folder_params *params;
    const char *prefix; /* The path as given, ending in one slash. */
    fl_listing listing;
} image_folder;

static int read_bytes(int fd, int64_t size, fl_context *context, fl_tensor *out)
{
    if (size > LARGEST_FILE)
        return EFBIG;
    if (fl_output(context, out, &(fl_type){ FL_U8, 1, { size } }) != FL_OK)
        return ENOMEM;
    size_t got;
    int number = fl_read_at(fd, out->data, out->size, 0, &got);
    return number != 0 || got == out->size ? number : ENODATA;
}

/* The stamp is checked after the read, which is what proves that these bytes are the listed file's. */
static int read_listed(int fd, const fl_listed_file *file, fl_context *context, fl_row *row)
{
    int number = read_bytes(fd, file->stamp.size, context, row->columns);
    struct stat status;
    if (fstat(fd, &status) != 0)
        return errno;
    row->changed = !fl_stamp_equal(fl_stamp_of(&status), file->stamp);
    return row->changed ? read_bytes(fd, status.st_size, context, row->columns) : number;
}

static fl_status read_file(const image_folder *self, const fl_listed_file *file, fl_context *context,
                           fl_row *row)
{
    /* Without O_NONBLOCK, a pipe with an image's name would hang the worker. */
    int fd = openat(self->listing.root, file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    int number = fd < 0 ? errno : read_listed(fd, file, context, row);
    if (fd >= 0)
        close(fd);
    if (number == 0)
        return FL_OK;
    const char *cause = number == EFBIG     ? "it is larger than the limit of 1 GiB"
                        : number == ENODATA ? "it shrank while it was being read"
                                            : fl_strerror(number);
    return fl_fail(&context->error, fl_status_of_read_error(number), "%s%s: cannot read the file: %s",
                   self->prefix, file->path, cause);
}

static fl_status folder_get(fl_source *source, const fl_request *request, fl_context *context, fl_row *row)
{
    const image_folder *self = (const image_folder *)source;
    const fl_listed_file *file = &self->listing.files[request->place.index];
    fl_status status = fl_row_begin(source, request, context, row);
    if (status == FL_OK)
        status = read_file(self, file, context, row);
    for (int slot = 1; slot < row->count && status == FL_OK; slot++)
        status = fl_output(context, &row->columns[slot], &source->schema.columns[slot].type);
    if (status != FL_OK)
        return status;
    if (source->class_count > 0)
        *(int32_t *)row->columns[1].data = file->label;
    if (self->params->with_path) {
        const fl_tensor *path = &row->columns[row->count - 1];
        memset(path->data, 0, path->size);
        memcpy(mempcpy(path->data, self->prefix, strlen(self->prefix)), file->path, strlen(file->path));
    }
    return FL_OK;
}

static fl_status folder_reach(fl_source *source, int64_t wanted, int64_t *count, fl_error *err)
{
    *count = FL_MIN(wanted, ((const image_folder *)source)->listing.count);
    return FL_OK;
}

static void folder_identity(const fl_source *source, fl_identity kind, fl_hash *hash)
{
    const image_folder *self = (const image_folder *)source;
    if (kind == FL_IDENTITY_CONTENT) {
        fl_hash_text(hash, self->listing.real_root);
        fl_hash_text(hash, self->params->with_path ? self->prefix : NULL);
    }
    for (int64_t i = 0; i < self->listing.count; i++) {
        const fl_listed_file *file = &self->listing.files[i];
        int64_t facts[] = { file->label, file->stamp.size, file->stamp.modified_ns, file->stamp.changed_ns };
        fl_hash_text(hash, file->path);
        fl_hash_bytes(hash, facts, kind == FL_IDENTITY_CONTENT ? sizeof facts : 2 * sizeof *facts);
    }
}

static void folder_describe(const fl_source *source, int64_t index, char *text, size_t capacity)
{
    const image_folder *self = (const image_folder *)source;
    if (index < 0)
        snprintf(text, capacity, "%s", self->listing.real_root);
    else
        snprintf(text, capacity, "%s%s", self->prefix, self->listing.files[index].path);
}

static fl_status add_columns(image_folder *self, size_t longest_path, fl_arena *arena, fl_error *err)
{
    fl_schema *schema = &self->source.schema;
    fl_status status = fl_schema_add(schema, arena, "image", &(fl_type){ FL_U8, 1, { FL_ANY_SIZE } }, err);
    if (status == FL_OK && self->listing.class_count > 0)
        status = fl_schema_add(schema, arena, "label", &(fl_type){ FL_I32 }, err);
    /* One width for all rows lets them go straight into a batch. */
    if (status == FL_OK && self->params->with_path)
        status =
            fl_schema_add(schema, arena, "path",
                          &(fl_type){ FL_STRING, .item_size = strlen(self->prefix) + longest_path }, err);
    return status;
}

static fl_status folder_open(const void *params, fl_source *const *jobs, fl_environment *environment,
                             fl_source **out, fl_error *err)
{
    static const fl_source_methods methods = {
        .get = folder_get, .reach = folder_reach, .identity = folder_identity, .describe = folder_describe
    };
    const char *path = ((const folder_params *)params)->path;
    image_folder *self = fl_arena_new(&environment->arena, 1, sizeof *self);
    const char *prefix =
        fl_arena_printf(&environment->arena, "%s%s", path, path[strlen(path) - 1] == '/' ? "" : "/");
    fl_status status =
        self && prefix ? fl_listing_scan(&self->listing, path, environment, err) : fl_fail_memory(err);
    if (status != FL_OK)
        return status;
    const fl_listing *listing = &self->listing;
    self->source = (fl_source){ &methods, .counted = true, .classes = listing->classes,
                                .class_count = listing->class_count };
    self->params = params;
    self->prefix = prefix;

    size_t longest_path = 0;
    int64_t newest_change = 0;
    for (const fl_listed_file *file = listing->files; file < listing->files + listing->count; file++) {
        longest_path = FL_MAX(longest_path, strlen(file->path));
        newest_change = FL_MAX(newest_change, file->stamp.changed_ns);
    }
    fl_stamp_settle(newest_change);
    *out = &self->source;
    return add_columns(self, longest_path, &environment->arena, err);
}

const fl_def fl_source_image_folder = {
    .role = FL_ROLE_SOURCE,
    .name = "image_folder",
    .summary = "Read FOLDER/CLASS/NAME.jpg as the columns 'image', the file's bytes, and 'label', the "
               "class's number in sorted order.",
    .version = 1,
    .params_size = sizeof(folder_params),
    .params =
        (const fl_param[]){
            FL_PARAM(PATH, folder_params, path, .required = true,
                     .help = "The folder that holds one folder for each class."),
            FL_PARAM(BOOL, folder_params, with_path, .preset = "false",
                     .help = "Add each file's path as the column 'path'."),
            { 0 },
        },
    .open = folder_open,
};

#include "readers/image_folder/listing.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "core/numbers.h"
#include "core/threads.h"

typedef struct file_list {
    fl_listed_file *files;
    size_t count, capacity;
} file_list;

/* The scan of one class, or of the root's own entries. */
typedef struct scan {
    const char *root_path;
    int root;
    fl_arena names;
    file_list images, classes;
    int64_t ignored;
    const char *first_ignored;
    fl_status status;
    fl_error *error;
} scan;

typedef struct ancestor {
    const struct ancestor *parent;
    dev_t device;
    ino_t inode;
} ancestor;

/* Formats that cannot be decoded are listed too, so that such a file is an error and not a silent gap. */
static bool has_image_extension(const char *name)
{
    static const char *const extensions[] = { ".jpg",  ".jpeg", ".png",  ".jpe", ".jfif", ".mpo",
                                              ".webp", ".bmp",  ".gif",  ".tif", ".tiff", ".ppm",
                                              ".pgm",  ".pbm",  ".heic", ".avif" };
    const char *dot = strrchr(name, '.');
    for (size_t i = 0; dot && i < FL_COUNT_OF(extensions); i++)
        if (strcasecmp(dot, extensions[i]) == 0)
            return true;
    return false;
}

static int append(file_list *list, const char *path, fl_stamp stamp)
{
    if (list->count == list->capacity) {
        size_t capacity = FL_MAX(2 * list->capacity, 64);
        fl_listed_file *grown = reallocarray(list->files, capacity, sizeof *grown);
        if (!grown)
            return ENOMEM;
        list->files = grown;
        list->capacity = capacity;
    }
    list->files[list->count++] = (fl_listed_file){ path, stamp };
    return 0;
}

static void fail_at(scan *self, const char *path, int number)
{
    if (self->status != FL_OK)
        return;
    self->status = number == ENOMEM ? FL_ERR_NO_MEMORY : FL_ERR_IO;
    self->error = fl_arena_new(&self->names, 1, sizeof *self->error);
    fl_error_set(self->error, "cannot list '%s/%s': %s", self->root_path, path,
                 number == ELOOP ? "it is a link to a folder above it; remove the link"
                                 : fl_strerror(number));
}

static void walk(scan *self, const char *folder, const ancestor *parent);

static void visit(scan *self, DIR *directory, const struct dirent *entry, const char *folder,
                  const ancestor *here)
{
    bool is_image = has_image_extension(entry->d_name), is_folder = entry->d_type == DT_DIR;
    struct stat status = { 0 };
    /* An image that cannot be examined stays listed: it is a bad row, and `on_error` decides. */
    if (!is_folder && (is_image || entry->d_type != DT_REG) &&
        fstatat(dirfd(directory), entry->d_name, &status, 0) == 0)
        is_folder = S_ISDIR(status.st_mode);
    if (!is_folder && !is_image && self->ignored++ > 0)
        return;
    const char *path = fl_arena_printf(&self->names, "%s%s%s", folder, *folder ? "/" : "", entry->d_name);
    int number = 0;
    if (!path)
        number = ENOMEM;
    else if (is_folder && *folder)
        walk(self, path, here);
    else if (is_folder || is_image)
        number = append(is_folder ? &self->classes : &self->images, path, fl_stamp_of(&status));
    else
        self->first_ignored = path;
    if (number != 0)
        fail_at(self, folder, number);
}

static int read_entries(scan *self, DIR *directory, const char *folder, const ancestor *parent)
{
    struct stat status;
    if (fstat(dirfd(directory), &status) != 0)
        return errno;
    for (const ancestor *above = parent; above; above = above->parent)
        if (above->device == status.st_dev && above->inode == status.st_ino)
            return ELOOP;
    const ancestor here = { parent, status.st_dev, status.st_ino };
    while (self->status == FL_OK) {
        errno = 0;
        const struct dirent *entry = readdir(directory);
        if (!entry)
            return errno;
        if (entry->d_name[0] != '.')
            visit(self, directory, entry, folder, &here);
    }
    return 0;
}

/* `folder` is "" for the root, whose folders are noted as classes and not entered. */
static void walk(scan *self, const char *folder, const ancestor *parent)
{
    int fd = openat(self->root, *folder ? folder : ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    int number = directory ? read_entries(self, directory, folder, parent) : errno;
    if (number != 0)
        fail_at(self, folder, number);
    if (directory)
        closedir(directory);
    else if (fd >= 0)
        close(fd);
}

static int by_path(const void *a, const void *b)
{
    return strcmp(((const fl_listed_file *)a)->path, ((const fl_listed_file *)b)->path);
}

static void sort(file_list *list)
{
    if (list->count > 1)
        qsort(list->files, list->count, sizeof *list->files, by_path);
}

typedef struct survey {
    scan top, *classes;
    ancestor root;
} survey;

static void scan_class(void *argument, int64_t index)
{
    survey *all = argument;
    scan *self = &all->classes[index];
    *self = (scan){ .root_path = all->top.root_path, .root = all->top.root };
    walk(self, all->top.classes.files[index].path, &all->root);
    sort(&self->images);
}

static void free_scan(scan *self)
{
    free(self->images.files);
    free(self->classes.files);
    fl_arena_free(&self->names);
}

static void free_survey(void *object)
{
    survey *all = object;
    for (size_t i = 0; all->classes && i < all->top.classes.count; i++)
        free_scan(&all->classes[i]);
    close(all->top.root);
    free_scan(&all->top);
}

static fl_status status_of(const scan *self, fl_error *err)
{
    if (self->status == FL_OK)
        return FL_OK;
    return self->error ? fl_fail(err, self->status, "%s", self->error->message) : fl_fail_memory(err);
}

static void move_images(fl_listing *listing, scan *self, int32_t label)
{
    for (size_t i = 0; i < self->images.count; i++) {
        listing->files[listing->count] = self->images.files[i];
        listing->files[listing->count++].label = label;
    }
    free(self->images.files);
    self->images = (file_list){ 0 };
}

static fl_status collect(fl_listing *listing, survey *all, fl_environment *environment, fl_error *err)
{
    scan *top = &all->top;
    size_t in_classes = 0;
    for (size_t i = 0; i < top->classes.count; i++) {
        const scan *one = &all->classes[i];
        if (one->status != FL_OK)
            return status_of(one, err);
        in_classes += one->images.count;
        top->ignored += one->ignored;
        top->first_ignored = top->first_ignored ? top->first_ignored : one->first_ignored;
    }
    if (in_classes + top->images.count == 0)
        return fl_fail(err, FL_ERR_IO, "'%s' holds no images%s; the layout is FOLDER/CLASS/NAME.jpg or .png",
                       top->root_path, top->ignored ? ", only files without an image extension" : "");
    if (top->ignored > 0)
        fl_warn(environment, "%s: ignored %" PRId64 " file(s) without an image extension, such as '%s'",
                top->root_path, top->ignored, top->first_ignored);
    if (in_classes > 0 && top->images.count > 0)
        fl_warn(environment, "%s: ignored %zu image(s) outside the class folders, such as '%s'",
                top->root_path, top->images.count, top->images.files[0].path);

    listing->class_count = in_classes > 0 ? (int)top->classes.count : 0;
    listing->classes =
        fl_arena_new(&environment->arena, (size_t)listing->class_count, sizeof *listing->classes);
    listing->files = fl_arena_new(&environment->arena, in_classes > 0 ? in_classes : top->images.count,
                                  sizeof *listing->files);
    if (!listing->classes || !listing->files)
        return fl_fail_memory(err);
    for (int32_t label = 0; label < listing->class_count; label++) {
        listing->classes[label] = top->classes.files[label].path;
        move_images(listing, &all->classes[label], label);
    }
    if (in_classes == 0)
        move_images(listing, top, 0);
    return FL_OK;
}

static fl_status open_root(fl_listing *listing, const char *path, fl_arena *arena, ancestor *identity,
                           fl_error *err)
{
    char real[PATH_MAX];
    struct stat status;
    listing->root = -1;
    if (realpath(path, real) && stat(real, &status) == 0) {
        listing->real_root = fl_arena_text(arena, real, strlen(real));
        if (!listing->real_root)
            return fl_fail_memory(err);
        listing->root = open(real, O_PATH | O_DIRECTORY | O_CLOEXEC);
        *identity = (ancestor){ NULL, status.st_dev, status.st_ino };
    }
    if (listing->root < 0)
        return fl_fail(err, FL_ERR_IO, "cannot open the folder '%s': %s; check `path`%s", path,
                       fl_strerror(errno), path[0] == '/' ? "" : ", which starts at the current directory");
    return FL_OK;
}

fl_status fl_listing_scan(fl_listing *listing, const char *path, fl_environment *environment, fl_error *err)
{
    fl_arena *arena = &environment->arena;
    survey *all = fl_arena_new(arena, 1, sizeof *all);
    fl_status status = all ? open_root(listing, path, arena, &all->root, err) : fl_fail_memory(err);
    if (status != FL_OK)
        return status;
    all->top = (scan){ .root_path = path, .root = listing->root };
    status = fl_arena_on_free(arena, free_survey, all, err);
    if (status != FL_OK)
        return status;
    walk(&all->top, "", NULL);
    if (all->top.status != FL_OK)
        return status_of(&all->top, err);
    sort(&all->top.images);
    sort(&all->top.classes);
    all->classes = fl_arena_new(arena, all->top.classes.count, sizeof *all->classes);
    if (!all->classes)
        return fl_fail_memory(err);
    fl_parallel_for(environment->workers, (int64_t)all->top.classes.count, scan_class, all);
    return collect(listing, all, environment, err);
}

#include "readers/image_folder/listing.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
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
    const fl_listing_request *request;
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

static bool is_wanted(const char *name, fl_texts extensions)
{
    size_t length = strlen(name);
    for (int i = 0; i < extensions.count; i++) {
        const char *wanted = extensions.values[i] + strspn(extensions.values[i], "*.");
        size_t size = strlen(wanted);
        if (length > size && name[length - size - 1] == '.' && strcasecmp(name + length - size, wanted) == 0)
            return true;
    }
    return extensions.count == 0 && fl_has_image_extension(name);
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
    fl_error_set(self->error, "cannot list '%s/%s': %s", self->request->path, path,
                 number == ELOOP ? "it is a link to a folder above it; remove the link"
                                 : fl_strerror(number));
}

static void walk(scan *self, const char *folder, const ancestor *parent);

static void visit(scan *self, DIR *directory, const struct dirent *entry, const char *folder,
                  const ancestor *here)
{
    bool is_image = is_wanted(entry->d_name, self->request->extensions), is_folder = entry->d_type == DT_DIR;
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
    int32_t *labels; /* Of each class folder. */
    ancestor root;
} survey;

static void scan_class(void *argument, int64_t index)
{
    survey *all = argument;
    scan *self = &all->classes[index];
    *self = (scan){ .request = all->top.request, .root = all->top.root };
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
    for (size_t i = 0; i < self->images.count; i++)
        listing->images[listing->count++] = (fl_listed_image){ self->images.files[i], label };
    free(self->images.files);
    self->images = (file_list){ 0 };
}

/* Folders that share a label share its name. */
static fl_status name_classes(fl_listing *listing, const survey *all, fl_arena *arena, fl_error *err)
{
    const file_list *folders = &all->top.classes;
    for (size_t i = 0; i < folders->count; i++)
        listing->class_count = FL_MAX(listing->class_count, all->labels[i] + 1);
    listing->classes = fl_arena_new(arena, (size_t)listing->class_count, sizeof *listing->classes);
    for (size_t i = 0; listing->classes && i < folders->count; i++) {
        const char **name = &listing->classes[all->labels[i]], *folder = folders->files[i].path;
        *name = *name ? fl_arena_printf(arena, "%s, %s", *name, folder) : folder;
    }
    return arena->failed ? fl_fail_memory(err) : FL_OK;
}

static bool names_a_split(const char *folder)
{
    static const char *const splits[] = { "train", "training", "val",  "valid",  "validation",
                                          "dev",   "eval",     "test", "testing" };
    for (size_t i = 0; i < FL_COUNT_OF(splits); i++)
        if (strcasecmp(folder, splits[i]) == 0)
            return true;
    return false;
}

/* One such name among other classes is no sign: a train is also a vehicle. */
static void warn_of_splits(const scan *top, const char *prefix, fl_environment *environment)
{
    const char *first = NULL, *last = NULL;
    for (size_t i = 0; i < top->classes.count; i++) {
        if (names_a_split(top->classes.files[i].path)) {
            last = top->classes.files[i].path;
            first = first ? first : last;
        }
    }
    if (first != last)
        fl_warn(environment,
                "%s: the classes '%s' and '%s' look like the parts of a dataset; `path` probably should be "
                "one of them, such as '%s%s'",
                top->request->path, first, last, prefix, first);
    else if (first && top->classes.count == 1)
        fl_warn(environment,
                "%s: the only class, '%s', looks like a part of a dataset; `path` probably should be '%s%s'",
                top->request->path, first, prefix, first);
}

static fl_status refuse_empty(const scan *top, fl_error *err)
{
    const fl_listing_request *request = top->request;
    if (top->ignored > 0 && request->extensions.count > 0)
        return fl_fail(err, FL_ERR_IO,
                       "'%s' holds no files with one of the `extensions`, only others such as '%s'",
                       request->path, top->first_ignored);
    return fl_fail(err, FL_ERR_IO, "'%s' holds no images%s%s; the layout is FOLDER/CLASS/NAME.jpg or .png",
                   request->path, request->class_indexing.count ? " in the folders of `class_indexing`" : "",
                   top->ignored ? ", only files without an image extension" : "");
}

static fl_status collect(fl_listing *listing, survey *all, fl_environment *environment, fl_error *err)
{
    scan *top = &all->top;
    const fl_listing_request *request = top->request;
    size_t in_classes = 0;
    for (size_t i = 0; i < top->classes.count; i++) {
        const scan *one = &all->classes[i];
        if (one->status != FL_OK)
            return status_of(one, err);
        in_classes += one->images.count;
        top->ignored += one->ignored;
        top->first_ignored = top->first_ignored ? top->first_ignored : one->first_ignored;
    }
    bool is_flat = in_classes == 0 && request->class_indexing.count == 0;
    size_t count = is_flat ? top->images.count : in_classes;
    if (count == 0)
        return refuse_empty(top, err);
    if (top->ignored > 0 && request->extensions.count == 0)
        fl_warn(environment, "%s: ignored %" PRId64 " file(s) without an image extension, such as '%s'",
                request->path, top->ignored, top->first_ignored);
    if (!is_flat && top->images.count > 0)
        fl_warn(environment, "%s: ignored %zu image(s) outside the class folders, such as '%s'",
                request->path, top->images.count, top->images.files[0].path);
    if (!is_flat && request->class_indexing.count == 0)
        warn_of_splits(top, listing->root.prefix, environment);

    listing->images = fl_arena_new(&environment->arena, count, sizeof *listing->images);
    if (!listing->images)
        return fl_fail_memory(err);
    if (is_flat) {
        move_images(listing, top, 0);
        return FL_OK;
    }
    for (size_t i = 0; i < top->classes.count; i++)
        move_images(listing, &all->classes[i], all->labels[i]);
    return name_classes(listing, all, &environment->arena, err);
}

static fl_status refuse_class(const scan *top, const fl_node *entry, fl_error *err)
{
    fl_suggestion suggestion = { .typed = entry->key };
    for (size_t i = 0; i < top->classes.count; i++)
        fl_suggestion_offer(&suggestion, top->classes.files[i].path);
    return fl_fail(err, FL_ERR_JOB, "class_indexing: '%s' has no folder '%s'; %s", top->request->path,
                   entry->key,
                   suggestion.best ? fl_suggestion_text(&suggestion).text : "it has no folders at all");
}

/* Give each of the sorted class folders its label, and drop those that get none. */
static fl_status label_classes(survey *all, fl_error *err)
{
    file_list *folders = &all->top.classes;
    fl_nodes entries = all->top.request->class_indexing;
    for (size_t i = 0; i < folders->count; i++)
        all->labels[i] = entries.count > 0 ? -1 : (int32_t)i;
    for (int i = 0; i < entries.count; i++) {
        const fl_node *entry = &entries.nodes[i];
        const fl_listed_file *folder = folders->count == 0
                                           ? NULL
                                           : bsearch(&(fl_listed_file){ entry->key }, folders->files,
                                                     folders->count, sizeof *folder, by_path);
        if (!folder)
            return refuse_class(&all->top, entry, err);
        all->labels[folder - folders->files] = (int32_t)((const fl_class_params *)entry->params)->label;
    }
    size_t kept = 0;
    for (size_t i = 0; i < folders->count; i++) {
        folders->files[kept] = folders->files[i];
        all->labels[kept] = all->labels[i];
        kept += all->labels[i] >= 0;
    }
    folders->count = kept;
    return FL_OK;
}

fl_status fl_listing_scan(fl_listing *listing, const fl_listing_request *request, fl_environment *environment,
                          fl_error *err)
{
    fl_arena *arena = &environment->arena;
    survey *all = fl_arena_new(arena, 1, sizeof *all);
    fl_status status =
        all ? fl_root_open(&listing->root, request->path, "path", arena, err) : fl_fail_memory(err);
    if (status == FL_OK)
        status = fl_arena_on_free(arena, free_survey, all, err);
    if (status != FL_OK)
        return status;
    all->top = (scan){ .request = request, .root = listing->root.fd };
    struct stat root;
    if (fstat(listing->root.fd, &root) == 0)
        all->root = (ancestor){ NULL, root.st_dev, root.st_ino };
    walk(&all->top, "", NULL);
    if (all->top.status != FL_OK)
        return status_of(&all->top, err);
    sort(&all->top.images);
    sort(&all->top.classes);
    all->classes = fl_arena_new(arena, all->top.classes.count, sizeof *all->classes);
    all->labels = fl_arena_new(arena, all->top.classes.count, sizeof *all->labels);
    status = all->classes && all->labels ? label_classes(all, err) : fl_fail_memory(err);
    if (status != FL_OK)
        return status;
    fl_parallel_for(environment->workers, (int64_t)all->top.classes.count, scan_class, all);
    return collect(listing, all, environment, err);
}

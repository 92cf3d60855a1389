/*
 * A thread takes a folder from a stack, reads one batch of its names and puts the folder back before it
 * examines them. So the threads share one big folder as well as they do many small ones.
 */
#include "readers/image_folder/scan.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/threads.h"
#include "formats/extensions.h"
#include "readers/image_folder/sort.h"

enum {
    BATCH_BYTES = 16 << 10,
    SMALLEST_DIRENT = 24
};

typedef struct folder {
    struct folder *below, *older; /* On the stack; among all folders. */
    const struct folder *parent;  /* NULL for the root, whose folders are listed and not entered. */
    const char *prefix;           /* Its path from the root and a slash; "" for the root. */
    uint64_t class_folder;
    dev_t device;
    ino_t inode;
    int fd, users; /* The stack is a user, and so is each thread that has one of its batches. */
} folder;

typedef struct buffer {
    void *bytes;
    size_t size, capacity;
} buffer;

typedef struct scan {
    const fl_scan_request *request;
    const atomic_bool *stop;
    pthread_mutex_t lock; /* For all that follows. */
    pthread_cond_t changed;
    folder *stack, *newest;
    int busy_threads;
    fl_arena arena;
    buffer entries, names;
    fl_table_header header;
    fl_status status;
    fl_error *err;
} scan;

typedef enum kind {
    WANTED,
    UNWANTED,
    FOLDER
} kind;

typedef struct finding {
    const char *name;
    kind kind;
    fl_stamp stamp;
} finding;

typedef struct batch {
    _Alignas(struct dirent64) char dirents[BATCH_BYTES];
    size_t size;
    finding findings[BATCH_BYTES / SMALLEST_DIRENT];
    size_t count;
} batch;

static const char *bare_extension(const char *extension)
{
    return extension + strspn(extension, "*.");
}

static bool is_wanted(const char *name, fl_texts extensions)
{
    size_t length = strlen(name);
    for (int i = 0; i < extensions.count; i++) {
        const char *wanted = bare_extension(extensions.values[i]);
        size_t size = strlen(wanted);
        if (length > size && name[length - size - 1] == '.' && strcasecmp(name + length - size, wanted) == 0)
            return true;
    }
    return extensions.count == 0 && fl_has_image_extension(name);
}

void fl_scan_hash_options(const fl_scan_request *request, fl_hash *hash)
{
    fl_hash_number(hash, request->extensions.count);
    for (int i = 0; i < request->extensions.count; i++)
        fl_hash_text(hash, bare_extension(request->extensions.values[i]));
    for (int i = 0; i < request->classes.count; i++)
        fl_hash_text(hash, request->classes.nodes[i].key);
}

/* Returns 0 or an errno value, as do the others here that return an int. */
static int open_folder(const fl_root *root, folder *self)
{
    self->fd = openat(root->fd, self->parent ? self->prefix : ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    if (self->fd < 0 || fstat(self->fd, &status) != 0)
        return errno;
    for (const folder *above = self->parent; above; above = above->parent)
        if (above->device == status.st_dev && above->inode == status.st_ino)
            return ELOOP;
    self->device = status.st_dev;
    self->inode = status.st_ino;
    return 0;
}

static int read_batch(const fl_root *root, folder *from, batch *out)
{
    int number = from->fd < 0 ? open_folder(root, from) : 0;
    ssize_t size = number == 0 ? getdents64(from->fd, out->dirents, sizeof out->dirents) : 0;
    out->size = (size_t)FL_MAX(size, 0);
    /* A folder that was removed after it was opened has simply ended. */
    return size < 0 && errno != ENOENT ? errno : number;
}

static void examine(const scan *self, const folder *from, batch *names)
{
    names->count = 0;
    for (size_t at = 0; at < names->size && !*self->stop;) {
        const struct dirent64 *entry = (const void *)(names->dirents + at);
        at += entry->d_reclen;
        if (entry->d_name[0] == '.')
            continue;
        finding *found = &names->findings[names->count++];
        *found = (finding){ entry->d_name, entry->d_type == DT_DIR                               ? FOLDER
                                           : is_wanted(entry->d_name, self->request->extensions) ? WANTED
                                                                                                 : UNWANTED };
        struct stat status;
        /* An image that cannot be examined stays listed: it is a bad row, and `on_error` decides. */
        if ((found->kind == UNWANTED && entry->d_type == DT_REG) ||
            fstatat(from->fd, entry->d_name, &status, 0) != 0)
            continue;
        found->stamp = fl_stamp_of(&status);
        if (S_ISDIR(status.st_mode))
            found->kind = FOLDER;
    }
}

/* realloc() moves a large buffer's pages without copying them, and the spare ones cost nothing. */
static bool append(buffer *self, const void *bytes, size_t size)
{
    if (size >= self->capacity - self->size) {
        size_t capacity = (self->size + size) * 3 / 2 + BATCH_BYTES;
        void *grown = realloc(self->bytes, capacity);
        if (!grown)
            return false;
        *self = (buffer){ grown, self->size, capacity };
    }
    memcpy((char *)self->bytes + self->size, bytes, size);
    self->size += size;
    return true;
}

static bool append_path(scan *self, const folder *from, const char *name)
{
    return append(&self->names, from->prefix, strlen(from->prefix)) &&
           append(&self->names, name, strlen(name) + 1);
}

static void push(scan *self, folder *next)
{
    next->below = self->stack;
    self->stack = next;
    pthread_cond_signal(&self->changed);
}

static bool add_folder(scan *self, const folder *parent, const char *name, uint64_t class_folder)
{
    folder *added = fl_arena_new(&self->arena, 1, sizeof *added);
    const char *prefix = parent ? fl_arena_printf(&self->arena, "%s%s/", parent->prefix, name) : "";
    if (!added || !prefix)
        return false;
    *added = (folder){ NULL, self->newest, parent, prefix, class_folder, .fd = -1, .users = 1 };
    self->newest = added;
    push(self, added);
    return true;
}

/* The note names the first in bytewise order, which does not depend on the threads' timing. */
static bool note_unwanted(scan *self, const folder *from, const char *name)
{
    fl_table_note *note = &self->header.unwanted;
    size_t path = self->names.size;
    if (!append_path(self, from, name))
        return false;
    const char *names = self->names.bytes;
    if (note->count++ == 0 || strcmp(names + path, names + note->first_path) < 0)
        note->first_path = path;
    else
        self->names.size = path;
    return true;
}

static bool record(scan *self, const folder *from, const finding *found)
{
    if (found->kind == UNWANTED)
        return note_unwanted(self, from, found->name);
    if (found->kind == FOLDER && from->parent)
        return add_folder(self, from, found->name, from->class_folder);
    fl_table_entry entry = { found->stamp, self->names.size, { from->class_folder } };
    if (!append_path(self, from, found->name) || !append(&self->entries, &entry, sizeof entry))
        return false;
    if (found->kind == FOLDER) {
        fl_table_entry *entries = self->entries.bytes, *first_file = &entries[self->header.folder_count++];
        entries[self->entries.size / sizeof entry - 1] = *first_file;
        *first_file = entry;
    }
    return true;
}

static void fail_at(scan *self, const folder *where, int number)
{
    if (self->status != FL_OK)
        return;
    self->status = fl_fail(
        self->err, number == ENOMEM ? FL_ERR_NO_MEMORY : FL_ERR_IO, "cannot list '%s%.*s': %s",
        self->request->root->prefix, where->parent ? (int)strlen(where->prefix) - 1 : 0, where->prefix,
        number == ELOOP ? "it is a link to a folder above it; remove the link" : fl_strerror(number));
}

static void close_folder(folder *self)
{
    if (self->fd >= 0)
        close(self->fd);
    self->fd = -1;
}

/* Called with the lock, which it gives up while it waits for storage. */
static int take_batch(scan *self, folder *from, batch *names)
{
    pthread_mutex_unlock(&self->lock);
    int number = read_batch(self->request->root, from, names);
    pthread_mutex_lock(&self->lock);
    if (names->size > 0) {
        from->users++;
        push(self, from);
        pthread_mutex_unlock(&self->lock);
        examine(self, from, names);
        pthread_mutex_lock(&self->lock);
        for (size_t i = 0; i < names->count && number == 0; i++)
            number = record(self, from, &names->findings[i]) ? 0 : ENOMEM;
    }
    if (--from->users == 0)
        close_folder(from);
    return number;
}

static void work(void *argument, int64_t thread)
{
    scan *self = argument;
    batch *names = malloc(sizeof *names);
    pthread_mutex_lock(&self->lock);
    while (self->status == FL_OK && !*self->stop && (self->stack || self->busy_threads > 0)) {
        folder *from = self->stack;
        if (!from) {
            pthread_cond_wait(&self->changed, &self->lock);
            continue;
        }
        self->stack = from->below;
        self->busy_threads++;
        int number = names ? take_batch(self, from, names) : ENOMEM;
        self->busy_threads--;
        if (number != 0)
            fail_at(self, from, number);
    }
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
    free(names);
}

/* Empty the stack, and bring the table up to date. */
static fl_status run(scan *self, int threads, fl_folder_table *table)
{
    fl_parallel_for(threads, threads, work, self);
    self->header.file_count = self->entries.size / sizeof(fl_table_entry) - self->header.folder_count;
    self->header.name_bytes = self->names.size;
    *table = (fl_folder_table){ self->header, self->entries.bytes, self->names.bytes };
    return self->status == FL_OK && *self->stop ? fl_fail(self->err, FL_ERR_CANCELLED, "cancelled")
                                                : self->status;
}

static bool add_classes(scan *self, const folder *root, const fl_folder_table *table)
{
    fl_nodes chosen = self->request->classes;
    bool added = true;
    for (int64_t i = chosen.count > 0 ? chosen.count : (int64_t)table->header.folder_count;
         added && i-- > 0;) {
        int64_t index = chosen.count > 0 ? fl_table_find_folder(table, chosen.nodes[i].key) : i;
        if (index >= 0)
            added = add_folder(self, root, fl_table_path(table, &table->entries[index]), (uint64_t)index);
    }
    return added;
}

static fl_status scan_tree(scan *self, int threads, fl_folder_table *table)
{
    struct stat root;
    if (fstat(self->request->root->fd, &root) == 0)
        self->header.root = fl_stamp_of(&root);
    fl_status status = add_folder(self, NULL, "", 0) ? run(self, threads, table) : fl_fail_memory(self->err);
    if (status != FL_OK || !table->entries)
        return status;
    size_t folders = table->header.folder_count, in_root = table->header.file_count;
    fl_sort_by_path(table->entries, folders, table->names);
    fl_sort_by_path(table->entries + folders, in_root, table->names);
    status = add_classes(self, self->newest, table) ? run(self, threads, table) : fl_fail_memory(self->err);
    if (status != FL_OK)
        return status;

    fl_table_entry *files = table->entries + folders;
    size_t in_classes = table->header.file_count - in_root;
    table->header.is_flat = in_classes == 0 && self->request->classes.count == 0;
    if (table->header.is_flat)
        return FL_OK;
    table->header.file_count = in_classes;
    if (in_root > 0) {
        table->header.strays = (fl_table_note){ in_root, files[0].path };
        memmove(files, files + in_root, in_classes * sizeof *files);
    }
    bool sorted = in_classes == 0 || fl_sort_by_folder(files, in_classes, table->names, folders, threads);
    return sorted ? FL_OK : fl_fail_memory(self->err);
}

fl_status fl_scan(const fl_scan_request *request, int threads, const atomic_bool *stop,
                  fl_folder_table *table, fl_error *err)
{
    *table = (fl_folder_table){ 0 };
    scan self = { request, stop, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, .err = err };
    fl_status status = scan_tree(&self, threads, table);
    for (folder *each = self.newest; each; each = each->older)
        close_folder(each);
    fl_arena_free(&self.arena);
    pthread_cond_destroy(&self.changed);
    pthread_mutex_destroy(&self.lock);
    if (status != FL_OK)
        fl_table_free(table);
    return status;
}

/*
 * A thread takes a folder from a stack, reads one page of its names and puts the folder back before it
 * examines them. So the threads share one big folder as well as they do many small ones.
 */
#include "storage/tree/scan.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/names.h"
#include "base/threads.h"

typedef struct folder {
    struct folder *below, *older; /* On the stack; among all folders. */
    const struct folder *parent;  /* NULL for the root, whose folders are listed and not entered. */
    const char *prefix;           /* Its path from the root and a slash; "" for the root. */
    uint64_t top_folder;
    uint64_t id[2];
    fl_file listing;
    int users; /* The stack is a user, and so is each thread that has one of its pages. */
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

static const char *bare_extension(const char *extension)
{
    return extension + strspn(extension, "*.");
}

static bool is_wanted(const fl_scan_request *request, const char *name)
{
    fl_texts extensions = request->extensions;
    size_t length = strlen(name);
    for (int i = 0; i < extensions.count; i++) {
        const char *wanted = bare_extension(extensions.values[i]);
        size_t size = strlen(wanted);
        if (length > size && name[length - size - 1] == '.' && strcasecmp(name + length - size, wanted) == 0)
            return true;
    }
    return extensions.count == 0 && request->is_usually_wanted(name);
}

void fl_scan_hash_options(const fl_scan_request *request, fl_hash *hash)
{
    fl_hash_number(hash, request->extensions.count);
    for (int i = 0; i < request->extensions.count; i++)
        fl_hash_text(hash, bare_extension(request->extensions.values[i]));
    for (int i = 0; i < request->folders.count; i++)
        fl_hash_text(hash, request->folders.nodes[i].key);
}

static fl_status read_page(const scan *self, folder *from, fl_page *page, fl_error *err)
{
    bool is_first = !from->listing.store;
    const fl_path path = { self->request->environment, from->prefix, self->request->root };
    fl_status status = fl_list_page(path, &from->listing, page, err);
    if (!is_first || !(page->folder_id[0] || page->folder_id[1]))
        return status;
    memcpy(from->id, page->folder_id, sizeof from->id);
    for (const folder *above = from->parent; above; above = above->parent)
        if (memcmp(above->id, from->id, sizeof from->id) == 0)
            return fl_fail(err, FL_ERR_IO, "it is a link to a folder above it; remove the link");
    return status;
}

/* Leave out what is passed over, and make each other entry a folder, a file, or missing if unwanted. */
static fl_status classify(const scan *self, const folder *from, fl_page *page, fl_error *err)
{
    const fl_root local_folder = { &fl_store_local, (int)from->listing.handle };
    for (fl_folder_entry **link = &page->entries, *entry; (entry = *link);) {
        if (fl_is_passed_over(entry->name) || *self->stop) {
            *link = entry->next;
            continue;
        }
        link = &entry->next;
        fl_object_info *info = &entry->info;
        bool is_folder = info->kind == FL_OBJECT_FOLDER, is_file = is_wanted(self->request, entry->name);
        /* A file that cannot be examined stays listed: it is a bad row, and `on_error` decides. */
        if (entry->needs_stat && (is_file || info->kind != FL_OBJECT_FILE)) {
            fl_status status =
                fl_stat((fl_path){ self->request->environment, entry->name, &local_folder }, info, err);
            bool may_hide_files = info->kind == FL_OBJECT_UNKNOWN && !is_file && !is_folder;
            if (status != FL_OK && (status != FL_ERR_DATA || may_hide_files)) {
                fl_error_prefix(err, "%s", entry->name);
                return status;
            }
        }
        is_folder |= info->kind == FL_OBJECT_FOLDER;
        info->kind = is_folder ? FL_OBJECT_FOLDER : is_file ? FL_OBJECT_FILE : FL_OBJECT_MISSING;
    }
    return FL_OK;
}

/* realloc() moves a large buffer's pages without copying them, and the spare ones cost nothing. */
static bool append(buffer *self, const void *bytes, size_t size)
{
    if (size >= self->capacity - self->size) {
        size_t capacity = (self->size + size) * 3 / 2 + (16 << 10);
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

static bool add_folder(scan *self, const folder *parent, const char *name, uint64_t top_folder)
{
    folder *added = fl_arena_new(&self->arena, 1, sizeof *added);
    const char *prefix = parent ? fl_arena_printf(&self->arena, "%s%s/", parent->prefix, name) : "";
    if (!added || !prefix)
        return false;
    *added = (folder){ NULL, self->newest, parent, prefix, top_folder, .users = 1 };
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

static bool record(scan *self, const folder *from, const fl_folder_entry *found)
{
    if (found->info.kind == FL_OBJECT_MISSING)
        return note_unwanted(self, from, found->name);
    if (found->info.kind == FL_OBJECT_FOLDER && from->parent)
        return add_folder(self, from, found->name, from->top_folder);
    uint32_t inode = self->request->manifest ? 0 : found->info.inode;
    fl_table_entry entry = { found->info.stamp, self->names.size, inode, { from->top_folder } };
    if (!append_path(self, from, found->name) || !append(&self->entries, &entry, sizeof entry))
        return false;
    if (found->info.kind == FL_OBJECT_FOLDER) {
        fl_table_entry *entries = self->entries.bytes, *first_file = &entries[self->header.folder_count++];
        entries[self->entries.size / sizeof entry - 1] = *first_file;
        *first_file = entry;
    }
    return true;
}

static void note_hidden_names(scan *self, const folder *top, const fl_folder_entry *entry)
{
    for (; entry; entry = entry->next)
        if (entry->name[0] == '.')
            ((fl_table_entry *)self->entries.bytes)[top->top_folder].stamp.size = FL_HAS_HIDDEN_NAMES;
}

/* Called with the lock, which it gives up while it waits for storage. */
static fl_status take_page(scan *self, folder *from, fl_arena *arena, fl_error *err)
{
    pthread_mutex_unlock(&self->lock);
    fl_arena_reset(arena);
    fl_page page = { arena };
    fl_status status = read_page(self, from, &page, err);
    pthread_mutex_lock(&self->lock);
    if (status == FL_OK && !page.is_last) {
        from->users++;
        push(self, from);
    }
    if (status == FL_OK && from->parent && !from->parent->parent && self->request->root->store->is_remote)
        note_hidden_names(self, from, page.entries);
    if (status == FL_OK && page.entries) {
        pthread_mutex_unlock(&self->lock);
        status = classify(self, from, &page, err);
        pthread_mutex_lock(&self->lock);
    }
    for (const fl_folder_entry *entry = page.entries; entry && status == FL_OK; entry = entry->next)
        status = record(self, from, entry) ? FL_OK : fl_fail_memory(err);
    if (--from->users == 0)
        fl_file_close(&from->listing);
    return status;
}

static void work(void *argument, int64_t thread)
{
    scan *self = argument;
    fl_arena arena = { 0 };
    fl_error cause;
    pthread_mutex_lock(&self->lock);
    while (self->status == FL_OK && !*self->stop && (self->stack || self->busy_threads > 0)) {
        folder *from = self->stack;
        if (!from) {
            pthread_cond_wait(&self->changed, &self->lock);
            continue;
        }
        self->stack = from->below;
        self->busy_threads++;
        fl_status status = take_page(self, from, &arena, &cause);
        self->busy_threads--;
        if (status != FL_OK && self->status == FL_OK)
            self->status =
                fl_fail(self->err, status == FL_ERR_DATA ? FL_ERR_IO : status, "cannot list '%s%.*s': %s",
                        self->request->root->prefix, from->parent ? (int)strlen(from->prefix) - 1 : 0,
                        from->prefix, cause.message);
    }
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
    fl_arena_free(&arena);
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

static bool add_top_folders(scan *self, const folder *root, const fl_folder_table *table)
{
    fl_nodes chosen = self->request->folders;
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
    fl_object_info root = { 0 };
    if (self->request->root->store->is_remote)
        threads = FL_LISTING_THREADS;
    else
        fl_stat((fl_path){ self->request->environment, self->request->root->real }, &root, NULL);
    self->header.root = root.stamp;
    fl_status status = add_folder(self, NULL, "", 0) ? run(self, threads, table) : fl_fail_memory(self->err);
    if (status != FL_OK || !table->entries)
        return status;
    size_t folders = table->header.folder_count, in_root = table->header.file_count;
    fl_sort_by_path(table->entries, folders, table->names);
    fl_sort_by_path(table->entries + folders, in_root, table->names);
    status =
        add_top_folders(self, self->newest, table) ? run(self, threads, table) : fl_fail_memory(self->err);
    if (status != FL_OK)
        return status;

    fl_table_entry *files = table->entries + folders;
    size_t in_folders = table->header.file_count - in_root;
    table->header.is_flat = in_folders == 0 && self->request->folders.count == 0;
    if (table->header.is_flat)
        return FL_OK;
    table->header.file_count = in_folders;
    if (in_root > 0) {
        table->header.strays = (fl_table_note){ in_root, files[0].path };
        memmove(files, files + in_root, in_folders * sizeof *files);
    }
    bool sorted = in_folders == 0 || fl_sort_by_folder(files, in_folders, table->names, folders, threads);
    return sorted ? FL_OK : fl_fail_memory(self->err);
}

fl_status fl_scan(const fl_scan_request *request, int threads, const atomic_bool *stop,
                  fl_folder_table *table, fl_error *err)
{
    *table = (fl_folder_table){ 0 };
    scan self = { request, stop, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, .err = err };
    fl_status status = scan_tree(&self, threads, table);
    for (folder *each = self.newest; each; each = each->older)
        fl_file_close(&each->listing);
    fl_arena_free(&self.arena);
    pthread_cond_destroy(&self.changed);
    pthread_mutex_destroy(&self.lock);
    if (status != FL_OK)
        fl_table_free(table);
    return status;
}

#include "storage/access.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "storage/http/escapes.h"
#include "storage/progress.h"
#include "storage/retry.h"

#define RETRY(status, path, store, call, err)                                                                \
    FL_RETRY(status, (path).environment, (path).name, store, call, err)

/* A path as its store takes it. */
typedef struct located {
    const fl_store *store;
    fl_address address;
    char joined[PATH_MAX];
} located;

static fl_status locate(fl_path path, const char *ending, located *out, fl_error *err)
{
    const fl_root *root = path.root && !fl_is_absolute(path.name) ? path.root : NULL;
    out->address = (fl_address){ path.name, path.root ? path.root->fd : AT_FDCWD, path.environment };
    out->store = root ? root->store : NULL;
    bool is_joined = root && root->store != &fl_store_local;
    /* In a web address, a file's name is escaped. */
    fl_arena scratch = { 0 };
    if (is_joined && fl_url_is_web(root->real) && !(path.name = fl_url_encode(&scratch, path.name, "/")))
        return fl_fail_memory(err);
    int length = 0;
    if (is_joined || *ending) {
        out->address.text = out->joined;
        length =
            snprintf(out->joined, PATH_MAX, "%s%s%s%s", is_joined ? root->real : "", is_joined ? "/" : "",
                     is_joined ? path.name + (strncmp(path.name, "./", 2) == 0 ? 2 : 0) : path.name, ending);
    }
    if (is_joined)
        fl_arena_free(&scratch);
    if (length >= PATH_MAX)
        return fl_store_status(ENAMETOOLONG, err);
    return root ? FL_OK : fl_store_of(path.name, &out->store, err);
}

fl_status fl_real_name(const char *name, char *real, fl_error *err)
{
    if (!fl_is_url(name))
        return realpath(name, real) ? FL_OK : fl_fail(err, FL_ERR_IO, "%s", fl_strerror(errno));
    size_t length = strlen(name), shortest = strcspn(name, ":") + strlen("://");
    while (length > shortest && name[length - 1] == '/')
        length--;
    return snprintf(real, PATH_MAX, "%.*s", (int)length, name) < PATH_MAX
               ? FL_OK
               : fl_store_status(ENAMETOOLONG, err);
}

size_t fl_parent_length(const char *real)
{
    size_t length = (size_t)(basename(real) - real);
    return length > 1 && real[length - 2] == '/' ? 0 : length;
}

const char *fl_start_of(const char *name, fl_arena *arena)
{
    char directory[PATH_MAX];
    bool has_start = !fl_is_absolute(name) && getcwd(directory, sizeof directory);
    const char *start = has_start ? fl_arena_printf(arena, "%s/", directory) : NULL;
    return start ? start : "";
}

static void close_root(void *root)
{
    close(((fl_root *)root)->fd);
}

static fl_status reach_root(fl_root *root, const char *real, fl_environment *environment, fl_error *err)
{
    if (!root->store->list)
        return FL_OK;
    fl_object_info info;
    fl_status status = fl_stat((fl_path){ environment, real }, &info, err);
    if (status == FL_OK && info.kind != FL_OBJECT_FOLDER)
        return fl_store_status(ENOTDIR, err);
    if (status != FL_OK || root->store != &fl_store_local)
        return status;
    root->fd = open(real, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return root->fd < 0 ? fl_fail(err, FL_ERR_IO, "%s", fl_strerror(errno))
                        : fl_arena_on_free(&environment->arena, close_root, root, err);
}

fl_status fl_root_open(fl_root *root, const char *name, const char *key, fl_environment *environment,
                       fl_error *err)
{
    char real[PATH_MAX];
    root->fd = -1;
    fl_status status = fl_store_of(name, &root->store, err);
    if (status != FL_OK)
        return fl_cannot("open the folder", name, status, err);
    status = fl_real_name(name, real, err);
    if (status == FL_OK)
        status = reach_root(root, real, environment, err);
    if (status != FL_OK) {
        fl_error_set(err, "%s; check `%s`%s", err ? err->message : "", key,
                     fl_is_absolute(name) ? "" : ", which starts at the current directory");
        return fl_cannot("open the folder", name, status, err);
    }
    root->real = fl_arena_text(&environment->arena, real, strlen(real));
    root->prefix =
        fl_arena_printf(&environment->arena, "%s%s", name, name[strlen(name) - 1] == '/' ? "" : "/");
    return root->real && root->prefix ? FL_OK : fl_fail_memory(err);
}

static fl_status stat_afresh(const located *at, fl_object_info *info, fl_error *err)
{
    *info = (fl_object_info){ 0 };
    return at->store->stat(at->address, info, err);
}

fl_status fl_stat(fl_path path, fl_object_info *info, fl_error *err)
{
    located at;
    *info = (fl_object_info){ 0 };
    fl_status status = locate(path, "", &at, err);
    if (status == FL_OK)
        RETRY(status, path, at.store, stat_afresh(&at, info, err), err);
    return status;
}

fl_status fl_stat_optional(fl_path path, fl_object_info *info, fl_error *err)
{
    fl_status status = fl_stat(path, info, err);
    return info->kind == FL_OBJECT_MISSING ? FL_OK : fl_cannot("read", path.name, status, err);
}

bool fl_is_missing(fl_path path, fl_error *err)
{
    fl_object_info info;
    path.name = *path.name ? path.name : ".";
    return fl_stat(path, &info, err) != FL_OK && info.kind == FL_OBJECT_MISSING;
}

fl_status fl_file_open(fl_path path, fl_file *file, fl_error *err)
{
    located at;
    fl_status status = locate(path, "", &at, err);
    if (status == FL_OK)
        RETRY(status, path, at.store, at.store->open(at.address, &file->handle, err), err);
    file->store = status == FL_OK ? at.store : NULL;
    return status;
}

fl_status fl_file_read(fl_path path, fl_file file, fl_read *read, fl_error *err)
{
    fl_status status;
    RETRY(status, path, file.store, file.store->read_at(file.handle, read, err), err);
    return status;
}

void fl_file_close(fl_file *file)
{
    if (file->store && file->handle != FL_NO_HANDLE)
        file->store->close(file->handle);
    file->store = NULL;
}

fl_status fl_read_once(fl_path path, fl_read *read, fl_error *err)
{
    fl_file file;
    fl_status status = fl_file_open(path, &file, err);
    if (status == FL_OK)
        status = fl_file_read(path, file, read, err);
    fl_file_close(&file);
    return status;
}

static fl_status load_pipe(const char *name, size_t limit, fl_arena *arena, char **text, size_t *length,
                           fl_error *err)
{
    char *bytes;
    int number = fl_read_file(name, limit, &bytes, length);
    if (number != 0)
        return fl_fail(err, FL_ERR_IO, "%s", fl_strerror(number));
    *text = fl_arena_text(arena, bytes, *length);
    free(bytes);
    return *text ? FL_OK : fl_fail_memory(err);
}

fl_status fl_load_text(fl_path path, size_t limit, fl_arena *arena, char **text, size_t *length,
                       fl_error *err)
{
    fl_object_info info;
    fl_status status = fl_stat(path, &info, err);
    if (status != FL_OK)
        return status;
    if (info.kind == FL_OBJECT_SPECIAL && !path.root)
        return load_pipe(path.name, limit, arena, text, length, err);
    fl_read read = { .size = FL_MIN((size_t)info.stamp.size, limit), .listed = &info.stamp };
    if (!(read.bytes = *text = fl_arena_new(arena, read.size + 1, 1)))
        return fl_fail_memory(err);
    status = fl_read_once(path, &read, err);
    *length = read.got;
    return status;
}

fl_folder_entry *fl_page_add(fl_page *page, const char *name, fl_object_info info)
{
    fl_folder_entry *entry = name ? fl_arena_new(page->arena, 1, sizeof *entry) : NULL;
    if (entry) {
        *entry = (fl_folder_entry){ page->entries, name, info };
        page->entries = entry;
    }
    return entry;
}

static fl_status list_whole_page(const located *at, fl_file *listing, fl_page *page, fl_error *err)
{
    fl_page extended = *page;
    fl_status status = at->store->list(at->address, &listing->handle, &extended, err);
    if (status == FL_OK)
        *page = extended;
    return status;
}

fl_status fl_list_page(fl_path folder, fl_file *listing, fl_page *page, fl_error *err)
{
    located at;
    size_t length = strlen(folder.name);
    bool is_local = !folder.root || folder.root->store == &fl_store_local;
    const char *ending = length == 0 ? (is_local ? "./" : "") : folder.name[length - 1] == '/' ? "" : "/";
    fl_status status = locate(folder, ending, &at, err);
    if (status != FL_OK)
        return status;
    if (!at.store->list)
        return fl_fail(
            err, FL_ERR_IO,
            "a web server cannot be listed; name the files, as with {000..123}, or give a `file_list`");
    if (!listing->store)
        *listing = (fl_file){ at.store, FL_NO_HANDLE };
    const fl_folder_entry *before = page->entries;
    int64_t began = at.store->is_remote ? fl_now() : 0;
    RETRY(status, folder, at.store, list_whole_page(&at, listing, page, err), err);
    if (status == FL_OK && at.store->is_remote)
        fl_progress_count(folder.root ? folder.root->prefix : folder.name, began, page->entries, before);
    return status;
}

fl_status fl_list_folder(fl_path folder, fl_arena *arena, fl_folder_entry **entries, fl_error *err)
{
    fl_file listing = { 0 };
    fl_page page = { arena };
    fl_status status = FL_OK;
    while (status == FL_OK && !page.is_last)
        status = fl_list_page(folder, &listing, &page, err);
    fl_file_close(&listing);
    *entries = status == FL_OK ? page.entries : NULL;
    return status == FL_ERR_DATA && fl_is_missing(folder, err) ? FL_OK : status;
}

fl_status fl_put(const char *name, const struct iovec *parts, size_t count, fl_environment *environment,
                 fl_error *err)
{
    const fl_path path = { environment, name };
    located at;
    fl_status status = locate(path, "", &at, err);
    if (status == FL_OK && !at.store->put)
        return fl_fail(err, FL_ERR_IO, "'%s://' can only be read", at.store->scheme);
    if (status == FL_OK)
        RETRY(status, path, at.store, at.store->put(at.address, parts, count, err), err);
    return status;
}

#include "storage/foreign.h"

#include <string.h>

#include "model/url_secrets.h"
#include "storage/http/object.h"

static const fl_file_system *_Atomic file_system;

void fl_set_file_system(const fl_file_system *system)
{
    file_system = system;
}

/* One call of the program's. */
typedef struct call {
    fl_arena arena;
    const char *url; /* With its login. */
    fl_error cause;
} call;

static fl_status begin(call *self, fl_address address)
{
    fl_revealed_url whole;
    self->arena = (fl_arena){ 0 };
    self->cause = (fl_error){ "the file system has failed" };
    fl_status status = fl_url_reveal(address.text, &self->arena, &whole, &self->cause);
    if (status != FL_OK)
        return status;
    int scheme = (int)(strcspn(whole.url, ":") + strlen("://"));
    self->url = whole.login ? fl_arena_printf(&self->arena, "%.*s%s@%s", scheme, whole.url, whole.login,
                                              whole.url + scheme)
                            : whole.url;
    if (address.environment)
        address.environment->storage.requests++;
    return self->url ? FL_OK : fl_fail_memory(&self->cause);
}

static fl_status end(call *self, fl_status status, fl_error *err)
{
    fl_arena_free(&self->arena);
    return status == FL_OK ? FL_OK
                           : fl_fail(err,
                                     status == FL_TIMEOUT ? FL_PASSING
                                     : status < 0         ? status
                                                          : FL_ERR_IO,
                                     "%s", self->cause.message);
}

static void take_info(const fl_file_facts *entry, void *info)
{
    *(fl_object_info *)info =
        entry->size < 0 ? (fl_object_info){ FL_OBJECT_FOLDER }
                        : (fl_object_info){ FL_OBJECT_FILE, fl_http_stamp(entry->version, entry->size) };
}

static fl_status foreign_stat(fl_address address, fl_object_info *info, fl_error *err)
{
    call self;
    fl_status status = begin(&self, address);
    if (status == FL_OK)
        status = file_system->describe(self.url, take_info, info, &self.cause);
    if (status == FL_ERR_DATA)
        info->kind = FL_OBJECT_MISSING;
    return end(&self, status, err);
}

static void take_entry(const fl_file_facts *entry, void *argument)
{
    fl_page *page = argument;
    fl_object_info info;
    take_info(entry, &info);
    if (entry->name && *entry->name && !strchr(entry->name, '/'))
        fl_page_add(page, fl_arena_text(page->arena, entry->name, strlen(entry->name)), info);
}

static fl_status foreign_list(fl_address folder, fl_handle *cursor, fl_page *page, fl_error *err)
{
    call self;
    fl_status status = begin(&self, folder);
    if (status == FL_OK)
        status = file_system->list(self.url, take_entry, page, &self.cause);
    page->is_last = true;
    return end(&self, page->arena->failed ? fl_fail_memory(&self.cause) : status, err);
}

/* A read tells no version, so the file is looked at afterwards. */
static fl_status fetch(fl_http_object *object, fl_read *read, fl_arena *arena, fl_http_reply *reply,
                       fl_error *err)
{
    call self;
    fl_status status = begin(&self, object->address);
    if (status == FL_OK && read->size > 0)
        status = file_system->read(self.url, read->offset, read->size, read->bytes, &read->got, &self.cause);
    if (status == FL_OK && object->address.environment)
        object->address.environment->storage.bytes += (int64_t)read->got;
    fl_object_info info = { 0 };
    if ((status = end(&self, status, err)) == FL_OK)
        status = foreign_stat(object->address, &info, err);
    read->stamp = info.stamp;
    return status;
}

static fl_status foreign_open(fl_address address, fl_handle *handle, fl_error *err)
{
    return fl_http_object_open(address, fetch, handle, err);
}

static fl_status foreign_put(fl_address address, const struct iovec *parts, size_t count, fl_error *err)
{
    if (!file_system->write)
        return fl_fail(err, FL_ERR_IO, "its file system can only be read");
    call self;
    fl_status status = begin(&self, address);
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += parts[i].iov_len;
    bool is_whole = count == 1 && size > 0; /* As a shard is, which may be large. */
    char *bytes = is_whole ? parts->iov_base : fl_arena_alloc(&self.arena, size + 1), *next = bytes;
    for (size_t i = 0; bytes && !is_whole && i < count; i++)
        next = parts[i].iov_len ? mempcpy(next, parts[i].iov_base, parts[i].iov_len) : next;
    if (status == FL_OK)
        status = bytes ? file_system->write(self.url, bytes, size, &self.cause) : fl_fail_memory(&self.cause);
    return end(&self, status, err);
}

static fl_status foreign_remove(fl_address address, fl_error *err)
{
    if (!file_system->remove)
        return fl_fail(err, FL_ERR_IO, "its file system can only be read");
    call self;
    fl_status status = begin(&self, address);
    if (status == FL_OK)
        status = file_system->remove(self.url, &self.cause);
    return end(&self, status == FL_ERR_DATA ? FL_OK : status, err);
}

const fl_store *fl_foreign_store(void)
{
    static const fl_store store = { .scheme = "",
                                    .patience = FL_HTTP_PATIENCE,
                                    .list = foreign_list,
                                    .stat = foreign_stat,
                                    .open = foreign_open,
                                    .read_at = fl_http_object_read,
                                    .close = fl_http_object_close,
                                    .put = foreign_put,
                                    .is_remote = true,
                                    .remove = foreign_remove,
                                    .has_empty_folders = true };
    return file_system ? &store : NULL;
}

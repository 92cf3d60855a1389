#include "writers/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "formats/companions.h"

enum {
    WRITE_BYTES = 64 << 10
};

fl_status fl_draft_open(fl_draft *draft, fl_ledger *ledger, int64_t index, const char *path, fl_error *err)
{
    if (draft->ledger)
        return FL_OK;
    int fd = openat(ledger->folder_fd, fl_ledger_draft_name(ledger, index).text,
                    O_RDWR | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (fd < 0) {
        fl_ledger_status(ledger, path, errno, err);
        return FL_ERR_IO;
    }
    *draft = (fl_draft){ ledger, index, path, fd };
    return FL_OK;
}

static fl_status status_of(const fl_draft *draft, int number, fl_error *err)
{
    return fl_ledger_status(draft->ledger, draft->path, number, err);
}

/* This and the other static functions that return an int give 0 or an errno value. */
static int flush(fl_draft *draft)
{
    size_t size = draft->pending.size;
    draft->pending.size = 0;
    return fl_write_at(draft->fd, draft->pending.bytes, size, draft->size - size);
}

fl_status fl_draft_write_at(fl_draft *draft, const void *bytes, size_t size, uint64_t offset, fl_error *err)
{
    int number = flush(draft);
    if (offset + size > draft->size)
        draft->size = offset + size;
    return status_of(draft, number ? number : fl_write_at(draft->fd, bytes, size, offset), err);
}

fl_status fl_draft_append(fl_draft *draft, const void *bytes, size_t size, fl_error *err)
{
    if (size == 0)
        return FL_OK;
    if (size >= WRITE_BYTES)
        return fl_draft_write_at(draft, bytes, size, draft->size, err);
    uint8_t *end = fl_buffer_extend(&draft->pending, size);
    if (!end)
        return fl_fail_memory(err);
    memcpy(end, bytes, size);
    draft->size += size;
    return draft->pending.size < WRITE_BYTES ? FL_OK : status_of(draft, flush(draft), err);
}

fl_status fl_draft_read_at(fl_draft *draft, void *bytes, size_t size, uint64_t offset, fl_error *err)
{
    size_t got = 0;
    int number = flush(draft);
    if (number == 0)
        number = fl_read_at(draft->fd, bytes, size, offset, &got);
    return status_of(draft, number == 0 && got < size ? ENODATA : number, err);
}

void fl_draft_discard(fl_draft *draft)
{
    if (draft->ledger) {
        if (draft->fd >= 0)
            close(draft->fd);
        unlinkat(draft->ledger->folder_fd, fl_ledger_draft_name(draft->ledger, draft->index).text, 0);
    }
    free(draft->pending.bytes);
    *draft = (fl_draft){ 0 };
}

/* NFS reports a full disk only now, so this comes before the file is recorded. */
static int close_file(fl_draft *draft)
{
    int number = flush(draft);
    if (close(draft->fd) != 0 && number == 0)
        number = errno;
    draft->fd = -1;
    return number;
}

static fl_status rename_file(fl_draft *draft, int folder_fd, fl_error *err)
{
    if (renameat(draft->ledger->folder_fd, fl_ledger_draft_name(draft->ledger, draft->index).text, folder_fd,
                 basename(draft->path)) != 0)
        return status_of(draft, errno, err);
    draft->ledger = NULL;
    return FL_OK;
}

/* One name at a time, so that no link can lead out of the output. The ledger keeps the last open. */
static int open_parent(fl_ledger *ledger, const char *path, int *fd)
{
    size_t length = (size_t)(basename(path) - path);
    if (strlen(path) >= sizeof ledger->parent)
        return ENAMETOOLONG;
    *fd = length == 0 ? ledger->folder_fd : ledger->parent_fd;
    if (length == 0 || (strlen(ledger->parent) == length && memcmp(ledger->parent, path, length) == 0))
        return 0;
    if (ledger->parent[0])
        close(ledger->parent_fd);
    *(char *)mempcpy(ledger->parent, path, length) = '\0';
    *fd = ledger->folder_fd;
    for (char *name = ledger->parent, *slash; (slash = strchr(name, '/')); name = slash + 1) {
        *slash = '\0';
        int inner = fl_dir_open(*fd, name, true), number = errno;
        *slash = '/';
        if (*fd != ledger->folder_fd)
            close(*fd);
        *fd = ledger->parent_fd = inner;
        if (inner < 0) {
            ledger->parent[0] = '\0';
            return number;
        }
    }
    return 0;
}

/* `force` overwrites any file but one of this same output. */
static int check_not_recorded(const fl_ledger *ledger, uint64_t name)
{
    fl_ledger_content content;
    int number = fl_ledger_load(ledger, &content);
    for (int64_t index = 0; number == 0 && index < content.count; index++)
        number = content.entries[index].name == name ? EEXIST : 0;
    free(content.entries);
    return number;
}

/* EEXIST if the file may not take its name. */
static int check_name(const fl_draft *draft, int folder_fd, uint64_t name)
{
    if (faccessat(folder_fd, basename(draft->path), F_OK, AT_SYMLINK_NOFOLLOW) != 0)
        return 0;
    fl_ledger_entry earlier;
    int number = fl_ledger_read(draft->ledger, draft->index, &earlier);
    if (number != 0 || earlier.name == name)
        return number;
    return draft->ledger->request.force ? check_not_recorded(draft->ledger, name) : EEXIST;
}

/* The entry comes first: after a crash one with no file is harmless, but a file with none is refused. */
fl_status fl_draft_commit(fl_draft *draft, uint64_t notes, fl_error *err)
{
    fl_ledger_entry entry = { fl_ledger_name_of(draft->path), draft->size, notes };
    int folder_fd = -1, number = close_file(draft);
    if (number == 0)
        number = open_parent(draft->ledger, draft->path, &folder_fd);
    if (number == 0)
        number = check_name(draft, folder_fd, entry.name);
    if (number == 0)
        number = fl_ledger_write(draft->ledger, draft->index, &entry);
    fl_status status;
    if (number == EEXIST)
        status = fl_fail(
            err, FL_ERR_DATA, "'%s%s' exists already%s", fl_location_prefix(draft->ledger->location).message,
            draft->path,
            fl_advice(draft->ledger->request.force ? "" : "; overwrite it with --force (`force: true`)")
                .message);
    else
        status = number == 0 ? rename_file(draft, folder_fd, err) : status_of(draft, number, err);
    fl_draft_discard(draft);
    return status;
}

static bool holds_line(const fl_ledger *ledger, const char *name, const char *text)
{
    size_t length = strlen(text), got = 0;
    int fd = openat(ledger->folder_fd, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    char *found = malloc(length + 2);
    bool is_same = found && fl_read_at(fd, found, length + 2, 0, &got) == 0 && got == length + 1 &&
                   memcmp(found, text, length) == 0;
    free(found);
    close(fd);
    return is_same;
}

fl_status fl_companion_put(fl_ledger *ledger, const char *name, const char *text, fl_error *err)
{
    if (!text)
        return unlinkat(ledger->folder_fd, name, 0) == 0 || errno == ENOENT
                   ? FL_OK
                   : fl_ledger_status(ledger, name, errno, err);
    if (holds_line(ledger, name, text))
        return FL_OK;
    fl_draft draft = { 0 };
    fl_status status = fl_draft_open(&draft, ledger, FL_COMPANION_INDEX, name, err);
    if (status == FL_OK)
        status = fl_draft_append(&draft, text, strlen(text), err);
    if (status == FL_OK)
        status = fl_draft_append(&draft, "\n", 1, err);
    if (status == FL_OK)
        status = status_of(&draft, close_file(&draft), err);
    if (status == FL_OK)
        status = rename_file(&draft, ledger->folder_fd, err);
    fl_draft_discard(&draft);
    return status;
}

fl_status fl_companion_put_classes(fl_ledger *ledger, const char *name, const char *const *classes, int count,
                                   fl_error *err)
{
    char *json = NULL;
    fl_status status = count > 0 ? fl_names_to_json("classes", classes, count, &json, err) : FL_OK;
    if (status == FL_OK)
        status = fl_companion_put(ledger, name, json, err);
    free(json);
    return status;
}

uint8_t *fl_buffer_extend(fl_buffer *buffer, size_t size)
{
    if (!buffer->bytes || size > buffer->capacity - buffer->size) {
        size_t capacity = buffer->size + buffer->size / 2 + size + 1;
        uint8_t *bytes = realloc(buffer->bytes, capacity);
        if (!bytes)
            return NULL;
        *buffer = (fl_buffer){ bytes, buffer->size, capacity };
    }
    buffer->size += size;
    return buffer->bytes + buffer->size - size;
}

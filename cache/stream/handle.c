#include "cache/stream/handle.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cache/launch.h"

fl_status fl_stream_check_name(const char *name, fl_error *err)
{
    size_t length = strlen(name);
    if (length == 0 || length >= FL_LABEL_BYTES)
        return fl_fail(err, FL_ERR_JOB, "a stream's name has 1 to %d bytes, but this one has %zu",
                       FL_LABEL_BYTES - 1, length);
    return FL_OK;
}

fl_status fl_stream_prepare(fl_stream_handle *stream, const char *name, fl_error *err)
{
    *stream = (fl_stream_handle){ .socket = -1, .table_fd = -1, .ring_fd = -1 };
    snprintf(stream->name, sizeof stream->name, "%s", name);
    fl_status status = fl_stream_check_name(name, err);
    return status == FL_OK ? fl_default_port(&stream->port, err) : status;
}

static fl_status accept_reply(fl_stream_handle *stream, fl_reply *reply, fl_error *err)
{
    if (reply->kind == FL_REPLY_NOT_FOUND) {
        close(stream->socket);
        stream->socket = -1;
        return FL_TIMEOUT;
    }
    if (reply->kind != FL_REPLY_DONE)
        return fl_fail(err, FL_ERR_CACHE, "%s", (const char *)reply->body);
    if (reply->descriptor_count != 2)
        return fl_fail(err, FL_ERR_CACHE, "the cache server on port %d gave a malformed reply", stream->port);
    stream->ring_fd = reply->descriptors[--reply->descriptor_count];
    stream->table_fd = reply->descriptors[--reply->descriptor_count];
    void *table = mmap(NULL, sizeof *stream->table, PROT_READ | PROT_WRITE, MAP_SHARED, stream->table_fd, 0);
    if (table == MAP_FAILED)
        return fl_fail(err, FL_ERR_CACHE, "cannot map the stream '%s': %s", stream->name, fl_strerror(errno));
    stream->table = table;
    return FL_OK;
}

fl_status fl_stream_request(fl_stream_handle *stream, fl_request_kind kind, fl_environment *environment,
                            fl_error *err)
{
    fl_first_call call = { stream->port, kind, stream->name, sizeof stream->name,
                           .may_start = kind == FL_REQUEST_CREATE_STREAM };
    fl_reply reply = { 0 };
    fl_status status = fl_contact_server(&call, environment, &stream->socket, &reply, err);
    if (status == FL_OK)
        status = accept_reply(stream, &reply, err);
    fl_reply_free(&reply);
    return status;
}

fl_status fl_stream_map(fl_stream_handle *stream, uint64_t size, int protection, fl_error *err)
{
    if (size <= stream->mapped)
        return FL_OK;
    size = fl_round_up(size, 2 << 20);
    void *ring = stream->ring ? mremap(stream->ring, stream->mapped, size, MREMAP_MAYMOVE)
                              : mmap(NULL, size, protection, MAP_SHARED, stream->ring_fd, 0);
    if (ring == MAP_FAILED)
        return fl_fail(err, FL_ERR_NO_MEMORY, "cannot map %s of the stream '%s': %s", fl_size_text(size).text,
                       stream->name, fl_strerror(errno));
    stream->ring = ring;
    stream->mapped = size;
    return FL_OK;
}

static void unlock(fl_stream_handle *stream)
{
    if (stream->lock_holder)
        munmap(stream->lock_holder, 1);
}

/*
 * A lock belongs to one opening of a file, and the server has given the same opening to everybody. A new one
 * is kept open by a mapping alone: a forked child would inherit a descriptor, and so hide its parent's death.
 */
int fl_stream_lock(fl_stream_handle *stream, int byte)
{
    char path[40];
    snprintf(path, sizeof path, "/proc/self/fd/%d", stream->table_fd);
    int opening = open(path, O_RDWR | O_CLOEXEC);
    if (opening < 0)
        return errno;
    struct flock lock = { .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1 };
    void *holder = fcntl(opening, F_OFD_SETLK, &lock) == 0 ? mmap(NULL, 1, PROT_NONE, MAP_SHARED, opening, 0)
                                                           : MAP_FAILED;
    int number = holder == MAP_FAILED ? errno : 0;
    close(opening);
    if (number != 0)
        return number;
    madvise(holder, 1, MADV_DONTFORK);
    unlock(stream);
    stream->lock_holder = holder;
    return 0;
}

bool fl_stream_is_locked(const fl_stream_handle *stream, int byte)
{
    struct flock lock = { .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1 };
    return fcntl(stream->table_fd, F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

void fl_stream_close(fl_stream_handle *stream)
{
    unlock(stream);
    if (stream->ring)
        munmap(stream->ring, stream->mapped);
    if (stream->table)
        munmap(stream->table, sizeof *stream->table);
    const int descriptors[] = { stream->ring_fd, stream->table_fd, stream->socket };
    for (size_t i = 0; i < FL_COUNT_OF(descriptors); i++)
        if (descriptors[i] >= 0)
            close(descriptors[i]);
}

uint32_t fl_bell_listen(fl_bell *bell)
{
    uint32_t heard = bell->rings;
    bell->awaited = true;
    return heard;
}

void fl_bell_wait(fl_bell *bell, uint32_t heard, int64_t nanoseconds)
{
    struct timespec timeout = fl_timespec(nanoseconds);
    syscall(SYS_futex, &bell->rings, FUTEX_WAIT, heard, &timeout, NULL, 0);
}

void fl_bell_ring(fl_bell *bell)
{
    if (!bell->awaited || !atomic_exchange(&bell->awaited, false))
        return;
    bell->rings++;
    syscall(SYS_futex, &bell->rings, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

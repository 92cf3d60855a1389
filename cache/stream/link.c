#include "cache/stream/link.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

fl_status fl_stream_check_name(const char *name, fl_error *err)
{
    size_t length = strlen(name);
    if (length == 0 || length >= FL_LABEL_BYTES)
        return fl_fail(err, FL_ERR_JOB, "a stream's name has 1 to %d bytes, but this one has %zu",
                       FL_LABEL_BYTES - 1, length);
    return FL_OK;
}

fl_status fl_link_prepare(fl_stream_link *link, const char *name, fl_error *err)
{
    *link = (fl_stream_link){ .socket = -1, .table_fd = -1, .ring_fd = -1 };
    snprintf(link->name, sizeof link->name, "%s", name);
    fl_status status = fl_stream_check_name(name, err);
    return status == FL_OK ? fl_default_port(&link->port, err) : status;
}

fl_status fl_link_accept(fl_stream_link *link, fl_reply *reply, fl_error *err)
{
    if (reply->kind != FL_REPLY_DONE)
        return fl_fail(err, FL_ERR_CACHE, "%s", (const char *)reply->body);
    if (reply->descriptor_count != 2)
        return fl_fail(err, FL_ERR_CACHE, "the cache server on port %d gave a malformed reply", link->port);
    link->ring_fd = reply->descriptors[--reply->descriptor_count];
    link->table_fd = reply->descriptors[--reply->descriptor_count];
    void *table = mmap(NULL, sizeof *link->table, PROT_READ | PROT_WRITE, MAP_SHARED, link->table_fd, 0);
    if (table == MAP_FAILED)
        return fl_fail(err, FL_ERR_CACHE, "cannot map the stream '%s': %s", link->name, fl_strerror(errno));
    link->table = table;
    return FL_OK;
}

fl_status fl_link_map(fl_stream_link *link, uint64_t size, int protection, fl_error *err)
{
    if (size <= link->mapped)
        return FL_OK;
    size = fl_round_up(size, 2 << 20);
    void *ring = link->ring ? mremap(link->ring, link->mapped, size, MREMAP_MAYMOVE)
                            : mmap(NULL, size, protection, MAP_SHARED, link->ring_fd, 0);
    if (ring == MAP_FAILED)
        return fl_fail(err, FL_ERR_NO_MEMORY, "cannot map %s of the stream '%s': %s", fl_size_text(size).text,
                       link->name, fl_strerror(errno));
    link->ring = ring;
    link->mapped = size;
    return FL_OK;
}

static void unlock(fl_stream_link *link)
{
    if (link->lock_holder)
        munmap(link->lock_holder, 1);
}

/*
 * A lock belongs to one opening of a file, and the server has given the same opening to everybody. A new one
 * is kept open by a mapping alone: a forked child would inherit a descriptor, and so hide its parent's death.
 */
int fl_link_lock(fl_stream_link *link, int byte)
{
    char path[40];
    snprintf(path, sizeof path, "/proc/self/fd/%d", link->table_fd);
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
    unlock(link);
    link->lock_holder = holder;
    return 0;
}

bool fl_link_is_locked(const fl_stream_link *link, int byte)
{
    struct flock lock = { .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1 };
    return fcntl(link->table_fd, F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

void fl_link_close(fl_stream_link *link)
{
    unlock(link);
    if (link->ring)
        munmap(link->ring, link->mapped);
    if (link->table)
        munmap(link->table, sizeof *link->table);
    const int descriptors[] = { link->ring_fd, link->table_fd, link->socket };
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

#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"

int fl_open_to_read(int folder, const char *path)
{
    int fd = (int)TEMP_FAILURE_RETRY(openat(folder, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    /* A file server has a lease on the file, and has now been told to give it up. */
    if (fd < 0 && errno == EWOULDBLOCK)
        fd = (int)TEMP_FAILURE_RETRY(openat(folder, path, O_RDONLY | O_CLOEXEC));
    return fd;
}

int fl_read_at(int fd, void *buffer, size_t size, uint64_t offset, size_t *got)
{
    for (*got = 0; *got < size;) {
        ssize_t count =
            TEMP_FAILURE_RETRY(pread(fd, (char *)buffer + *got, size - *got, (off_t)(offset + *got)));
        if (count <= 0)
            return count < 0 ? errno : 0;
        *got += (size_t)count;
    }
    return 0;
}

int fl_write_at(int fd, const void *bytes, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t count =
            TEMP_FAILURE_RETRY(pwrite(fd, (const char *)bytes + done, size - done, (off_t)(offset + done)));
        if (count <= 0)
            return count < 0 ? errno : EIO;
        done += (size_t)count;
    }
    return 0;
}

int fl_write_parts(int fd, const struct iovec *parts, size_t count)
{
    int number = 0;
    for (size_t i = 0, offset = 0; i < count && number == 0; offset += parts[i++].iov_len)
        number = fl_write_at(fd, parts[i].iov_base, parts[i].iov_len, offset);
    return number;
}

int fl_reserve_at(int fd, uint64_t size, uint64_t offset)
{
    int number;
    do
        number = posix_fallocate(fd, (off_t)offset, (off_t)size);
    while (number == EINTR);
    return number;
}

int fl_read_file(const char *path, size_t limit, char **text, size_t *length)
{
    *text = NULL;
    *length = 0;
    FILE *file = fopen(path, "rbe");
    if (!file)
        return errno ? errno : EIO;
    char *buffer = malloc(limit + 1); /* Pages that the file does not reach are never touched. */
    *length = buffer ? fread(buffer, 1, limit, file) : 0;
    int number = !buffer ? ENOMEM : ferror(file) ? errno : 0;
    fclose(file);
    if (number != 0) {
        free(buffer);
        return number;
    }
    buffer[*length] = '\0';
    *text = buffer;
    return 0;
}

int fl_make_directories(const char *path, mode_t mode)
{
    char partial[PATH_MAX];
    size_t length = strlen(path);
    if (length >= sizeof partial)
        return ENAMETOOLONG;
    for (size_t end = 1; end <= length; end++) {
        if (end < length && path[end] != '/')
            continue;
        memcpy(partial, path, end);
        partial[end] = '\0';
        if (mkdir(partial, mode) != 0 && errno != EEXIST)
            return errno;
    }
    return 0;
}

fl_stamp fl_stamp_of(const struct stat *status)
{
    return (fl_stamp){ status->st_size,
                       { fl_nanoseconds(status->st_mtim), fl_nanoseconds(status->st_ctim) } };
}

void fl_stamp_settle(int64_t changed_ns)
{
    const int64_t longest_tick = 11 * FL_MILLISECOND;
    int64_t age = fl_wall_time() - changed_ns;
    if (age >= 0 && age < longest_tick)
        nanosleep(&(struct timespec){ .tv_nsec = longest_tick - age }, NULL);
}

bool fl_path_lies_within(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 && (path[length] == '\0' || path[length] == '/');
}

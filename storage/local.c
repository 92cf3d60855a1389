/* The local store: whatever the kernel has mounted. A version is a file's mtime and ctime. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "storage/store.h"

#define PAGE_BYTES (16 << 10)

fl_status fl_store_status(int number, fl_error *err)
{
    /* What a network or FUSE mount gives while its server is away. */
    bool is_passing = number == EAGAIN || number == ETIMEDOUT || number == ECONNRESET ||
                      number == ECONNABORTED || number == EHOSTDOWN || number == EHOSTUNREACH ||
                      number == ENETDOWN || number == ENETUNREACH;
    /* Skipping rows would only hide a fault of this process or of the whole mount. */
    bool ends_job = number == EMFILE || number == ENFILE || number == ENOTCONN;
    fl_status status = is_passing         ? FL_PASSING
                       : ends_job         ? FL_ERR_IO
                       : number == ENOMEM ? FL_ERR_NO_MEMORY
                                          : FL_ERR_DATA;
    return number == 0 ? FL_OK : fl_fail(err, status, "%s", fl_strerror(number));
}

static int open_folder(fl_address folder, fl_handle *cursor, fl_page *page)
{
    int fd = openat(folder.folder_fd, folder.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    *cursor = fd;
    if (fd < 0 || fstat(fd, &status) != 0)
        return errno;
    page->folder_id[0] = status.st_dev;
    page->folder_id[1] = status.st_ino;
    return 0;
}

static fl_status local_list(fl_address folder, fl_handle *cursor, fl_page *page, fl_error *err)
{
    int number = *cursor == FL_NO_HANDLE ? open_folder(folder, cursor, page) : 0;
    char *dirents = number == 0 ? fl_arena_alloc(page->arena, PAGE_BYTES) : NULL;
    if (!dirents)
        return fl_store_status(number != 0 ? number : ENOMEM, err);
    ssize_t size = getdents64((int)*cursor, dirents, PAGE_BYTES);
    /* A folder that was removed after it was opened has simply ended. */
    if (size < 0 && errno != ENOENT)
        return fl_store_status(errno, err);
    page->is_last = size <= 0;
    for (ssize_t at = 0; at < size;) {
        const struct dirent64 *found = (const void *)(dirents + at);
        at += found->d_reclen;
        if (found->d_name[0] == '.' && (!found->d_name[1] || strcmp(found->d_name, "..") == 0))
            continue;
        fl_object_kind kind = found->d_type == DT_REG   ? FL_OBJECT_FILE
                              : found->d_type == DT_DIR ? FL_OBJECT_FOLDER
                                                        : FL_OBJECT_UNKNOWN;
        fl_folder_entry *entry = fl_page_add(page, found->d_name, (fl_object_info){ kind });
        if (!entry)
            return fl_fail_memory(err);
        entry->needs_stat = true;
    }
    return FL_OK;
}

static bool means_missing(int number)
{
    return number == ENOENT || number == ENOTDIR || number == ELOOP || number == ENAMETOOLONG;
}

static fl_status local_stat(fl_address address, fl_object_info *info, fl_error *err)
{
    struct stat status, link;
    int number = fstatat(address.folder_fd, address.text, &status, 0) == 0 ? 0 : errno;
    if (number == 0 ? S_ISDIR(status.st_mode) : means_missing(number)) {
        if (fstatat(address.folder_fd, address.text, &link, AT_SYMLINK_NOFOLLOW) == 0)
            info->is_link = S_ISLNK(link.st_mode);
        else
            number = errno;
    }
    if (number == 0) {
        info->stamp = fl_stamp_of(&status);
        info->inode = fl_inode_tag(&status);
        info->kind = S_ISREG(status.st_mode)   ? FL_OBJECT_FILE
                     : S_ISDIR(status.st_mode) ? FL_OBJECT_FOLDER
                                               : FL_OBJECT_SPECIAL;
    } else if (means_missing(number)) {
        info->kind = FL_OBJECT_MISSING;
    }
    return fl_store_status(number, err);
}

static fl_status local_open(fl_address address, fl_handle *handle, fl_error *err)
{
    *handle = fl_open_to_read(address.folder_fd, address.text);
    return *handle < 0 ? fl_store_status(errno, err) : FL_OK;
}

/* Files are read and never mapped, so that one that shrinks cannot raise SIGBUS. */
static fl_status local_read_at(fl_handle handle, fl_read *read, fl_error *err)
{
    int number = fl_read_at((int)handle, read->bytes, read->size, read->offset, &read->got);
    if (number == 0 && read->wants_stamp) {
        struct stat status;
        if (fstat((int)handle, &status) != 0)
            return fl_store_status(errno, err);
        read->stamp = fl_stamp_of(&status);
    }
    return number == 0 ? FL_OK : fl_store_status(number, err);
}

static void local_close(fl_handle handle)
{
    close((int)handle);
}

/* No fsync: its users have checksums, which notice what a power cut tears. */
static fl_status local_put(fl_address address, const struct iovec *parts, size_t count, fl_error *err)
{
    char temporary[PATH_MAX];
    int folder_length = (int)(basename(address.text) - address.text);
    snprintf(temporary, sizeof temporary, "%.*s", folder_length, address.text);
    int number = fl_make_directories(temporary, 0777);
    /* Hidden, so that no scan counts it. Not from mkstemp(), whose mode would keep colleagues out. */
    if (snprintf(temporary, sizeof temporary, "%.*s.feedline-%d-%" PRIx64, folder_length, address.text,
                 gettid(), fl_now()) >= PATH_MAX)
        number = ENAMETOOLONG;
    int fd = number == 0 ? open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666) : -1;
    if (fd < 0)
        return fl_store_status(number != 0 ? number : errno, err);
    number = fl_write_parts(fd, parts, count);
    if (close(fd) != 0 && number == 0)
        number = errno;
    if (number == 0 && rename(temporary, address.text) != 0)
        number = errno;
    if (number != 0)
        unlink(temporary);
    return fl_store_status(number, err);
}

const fl_store fl_store_local = {
    .patience = 600,
    .list = local_list,
    .stat = local_stat,
    .open = local_open,
    .read_at = local_read_at,
    .close = local_close,
    .put = local_put,
};

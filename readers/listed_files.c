#include "readers/listed_files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LARGEST_FILE = 1 << 30
};

static int read_bytes(int fd, int64_t size, fl_context *context, fl_tensor *out)
{
    if (size > LARGEST_FILE)
        return EFBIG;
    if (fl_output(context, out, &(fl_type){ FL_U8, 1, { size } }) != FL_OK)
        return ENOMEM;
    size_t got;
    int number = fl_read_at(fd, out->data, out->size, 0, &got);
    return number != 0 || got == out->size ? number : ENODATA;
}

/* The stamp is checked after the read, which is what proves that these bytes are the listed file's. */
static int read_listed(int fd, const fl_listed_file *file, fl_context *context, fl_row *row, int slot)
{
    int number = read_bytes(fd, file->stamp.size, context, &row->columns[slot]);
    struct stat status;
    if (fstat(fd, &status) != 0)
        return errno;
    if (fl_stamp_equal(fl_stamp_of(&status), file->stamp))
        return number;
    row->changed = true;
    return read_bytes(fd, status.st_size, context, &row->columns[slot]);
}

fl_status fl_listed_file_read(const fl_root *root, const fl_listed_file *file, fl_context *context,
                              fl_row *row, int slot)
{
    int fd = fl_open_to_read(root->fd, file->path);
    int number = fd < 0 ? errno : read_listed(fd, file, context, row, slot);
    if (fd >= 0)
        close(fd);
    if (number == 0)
        return FL_OK;
    const char *cause = number == EFBIG     ? "it is larger than the limit of 1 GiB"
                        : number == ENODATA ? "it shrank while it was being read"
                                            : fl_strerror(number);
    return fl_fail(&context->error, fl_status_of_read_error(number), "%s%s: cannot read the file: %s",
                   fl_root_prefix(root, file), file->path, cause);
}

fl_status fl_listed_file_check(const fl_root *root, const fl_listed_file *file, bool is_old,
                               fl_enclosure *enclosure, fl_error *err)
{
    fl_input input = { root->fd, fl_root_prefix(root, file), file->path, is_old ? NULL : &file->stamp };
    return fl_enclosure_check_input(enclosure, &input, err);
}

static fl_stamp stamp_now(const fl_root *root, const fl_listed_file *file)
{
    struct stat status;
    return fstatat(root->fd, file->path, &status, 0) == 0 ? fl_stamp_of(&status) : (fl_stamp){ 0 };
}

bool fl_listed_file_is_unchanged(const fl_root *root, const fl_listed_file *file)
{
    return fl_stamp_equal(stamp_now(root, file), file->stamp);
}

void fl_listed_file_hash(const fl_root *root, const fl_listed_file *file, bool is_old, fl_identity kind,
                         fl_hash *hash)
{
    fl_stamp stamp = kind == FL_IDENTITY_CURRENT && is_old ? stamp_now(root, file) : file->stamp;
    fl_hash_text(hash, file->path);
    if (kind == FL_IDENTITY_LISTING)
        fl_hash_number(hash, stamp.size);
    else
        fl_hash_bytes(hash, &stamp, sizeof stamp);
}

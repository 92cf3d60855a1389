#include "readers/data_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "formats/inflate.h"

/* Up to this size a file is worth its memory: it saves two system calls for each row. */
#define SMALL_FILE (UINT64_C(4) << 20)

static void close_file(void *object)
{
    fl_data_file *file = object;
    free((void *)file->bytes);
    if (file->fd >= 0)
        close(file->fd);
}

static fl_status inflate_all(fl_data_file *file, fl_inflater *inflater, fl_error *err)
{
    inflater->fd = file->fd;
    fl_inflater_start(inflater, FL_GZIP, file->size);
    file->size = 0;
    while (inflater->now.end == FL_INFLATE_RUNNING) {
        if (file->size >= FL_MAX_LOADED_BYTES)
            return fl_fail(err, FL_ERR_DATA, "%s: it inflates to %s or more; decompress it first", file->path,
                           fl_size_text(FL_MAX_LOADED_BYTES).text);
        size_t room = FL_MAX(file->size, SMALL_FILE);
        uint8_t *grown = realloc((void *)file->bytes, file->size + room);
        if (!grown)
            return fl_fail_memory(err);
        file->bytes = grown;
        file->size += fl_inflate(inflater, grown + file->size, (uint32_t)room);
    }
    const char *fault = fl_inflater_fault(inflater);
    return fault ? fl_fail(err, FL_ERR_DATA, "%s: %s; fetch it again", file->path, fault) : FL_OK;
}

static fl_status load_compressed(fl_data_file *file, fl_error *err)
{
    fl_inflater *inflater = calloc(1, sizeof *inflater);
    fl_status status = inflater ? inflate_all(file, inflater, err) : fl_fail_memory(err);
    free(inflater);
    return status;
}

static fl_status load_plain(fl_data_file *file, fl_error *err)
{
    uint8_t *bytes = malloc(file->size + 1);
    fl_status status = bytes ? fl_data_file_read(file, 0, file->size, bytes, NULL, err) : fl_fail_memory(err);
    file->bytes = bytes;
    return status;
}

static fl_status load_if_suitable(fl_data_file *file, fl_error *err)
{
    uint8_t start[2];
    size_t got;
    bool is_gzip =
        fl_read_at(file->fd, start, sizeof start, 0, &got) == 0 && fl_compression_of(start, got) == FL_GZIP;
    if (!is_gzip && file->size > SMALL_FILE)
        return FL_OK;
    fl_status status = is_gzip ? load_compressed(file, err) : load_plain(file, err);
    close(file->fd);
    file->fd = -1;
    return status;
}

fl_status fl_data_file_open(const char *path, fl_arena *arena, const fl_data_file **out, fl_error *err)
{
    fl_data_file *file = fl_arena_new(arena, 1, sizeof *file);
    if (!file)
        return fl_fail_memory(err);
    *file = (fl_data_file){ .path = path, .fd = -1 };
    *out = file;
    fl_status status = fl_arena_on_free(arena, close_file, file, err);
    if (status != FL_OK)
        return status;
    char real[PATH_MAX];
    struct stat facts;
    file->fd = fl_open_to_read(AT_FDCWD, path);
    if (file->fd < 0 || fstat(file->fd, &facts) != 0 || (S_ISREG(facts.st_mode) && !realpath(path, real)))
        return fl_fail(err, FL_ERR_IO, "cannot open '%s': %s%s", path, fl_strerror(errno),
                       path[0] == '/' ? "" : "; the path starts at the current directory");
    if (!S_ISREG(facts.st_mode))
        return fl_fail(err, FL_ERR_IO, "'%s' is %s; name a file", path,
                       S_ISDIR(facts.st_mode) ? "a folder" : "a pipe or device");
    file->real_path = fl_arena_text(arena, real, strlen(real));
    file->stamp = fl_stamp_of(&facts);
    file->size = (uint64_t)facts.st_size;
    fl_stamp_settle(file->stamp.changed_ns);
    return file->real_path ? load_if_suitable(file, err) : fl_fail_memory(err);
}

fl_status fl_data_file_read(const fl_data_file *file, uint64_t offset, size_t size, void *out, bool *changed,
                            fl_error *err)
{
    if (offset > file->size || size > file->size - offset)
        return fl_fail(err, FL_ERR_DATA, "%s: the file is cut short; fetch it again", file->path);
    if (file->bytes) {
        memcpy(out, file->bytes + offset, size);
        return FL_OK;
    }
    size_t got;
    struct stat status;
    int number = fl_read_at(file->fd, out, size, offset, &got);
    if (number != 0 || fstat(file->fd, &status) != 0) {
        number = number != 0 ? number : errno;
        return fl_fail(err, fl_status_of_read_error(number), "%s: cannot read the file: %s", file->path,
                       fl_strerror(number));
    }
    /* The stamp is taken after the read, which is what proves that these bytes are the planned file's. */
    fl_stamp now = fl_stamp_of(&status);
    if (got < size || now.size != file->stamp.size || now.modified_ns != file->stamp.modified_ns)
        return fl_fail(err, FL_ERR_DATA, "%s: the file has changed since the job started, so start it again",
                       file->path);
    if (changed && !fl_stamp_equal(now, file->stamp))
        *changed = true;
    return FL_OK;
}

void fl_data_file_hash(const fl_data_file *file, fl_identity kind, fl_hash *hash)
{
    fl_hash_number(hash, (int64_t)file->size);
    if (kind != FL_IDENTITY_LISTING) {
        fl_hash_text(hash, file->real_path);
        fl_hash_bytes(hash, &file->stamp, sizeof file->stamp);
    }
}

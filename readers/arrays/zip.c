#include "readers/arrays/zip.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#include <minizip/unzip.h>

#include "base/late_library.h"
#include "base/names.h"

#define FUNCTIONS(X)                                                                                         \
    X(unzOpen2_64)                                                                                           \
    X(unzClose)                                                                                              \
    X(unzGetGlobalInfo64)                                                                                    \
    X(unzGoToNextFile)                                                                                       \
    X(unzGetCurrentFileInfo64)                                                                               \
    X(unzGetFilePos64)                                                                                       \
    X(unzGoToFilePos64)                                                                                      \
    X(unzOpenCurrentFile) X(unzGetCurrentFileZStreamPos64) X(unzReadCurrentFile) X(unzCloseCurrentFile)

static struct {
    FUNCTIONS(FL_LATE_POINTER)
} minizip;

static fl_late_library library = { "zip", (const char *const[]){ FUNCTIONS(FL_LATE_NAME) NULL }, &minizip };

enum {
    SHORTEST_WINDOW = 64 << 10,
    LONGEST_WINDOW = 4 << 20,
    MOST_INFLATION = 1032, /* Deflate's own limit. */
    IS_ENCRYPTED = 1
};

/* minizip reads a byte at a time, and a store may take a request for each read, so there is a window. */
typedef struct archive {
    fl_zip zip;
    const fl_data_file *file;
    unzFile handle;
    uint64_t position, from, to;
    uint8_t *window;
    fl_status status;
    fl_error cause;
} archive;

static void fill_window(archive *self)
{
    uint64_t wanted = self->position == self->to ? 2 * (self->to - self->from) : 0;
    wanted = FL_MIN(FL_MAX(wanted, SHORTEST_WINDOW), LONGEST_WINDOW);
    /* The directory is at the end, and is looked for backwards. */
    self->to = FL_MIN(self->position + wanted, self->file->size);
    self->from = self->to - FL_MIN(self->to, wanted);
    self->status =
        self->file->environment->cancelled
            ? fl_fail(&self->cause, FL_ERR_CANCELLED, "cancelled")
            : fl_data_file_peek(self->file, self->from, self->to - self->from, self->window, &self->cause);
}

static uLong on_read(voidpf opaque, voidpf stream, void *out, uLong size)
{
    archive *self = stream;
    uLong done = 0;
    while (done < size && self->position < self->file->size && self->status == FL_OK) {
        if (self->position < self->from || self->position >= self->to) {
            fill_window(self);
            continue;
        }
        size_t count = FL_MIN(size - done, self->to - self->position);
        memcpy((char *)out + done, self->window + (self->position - self->from), count);
        self->position += count;
        done += count;
    }
    return done;
}

static long on_seek(voidpf opaque, voidpf stream, ZPOS64_T offset, int origin)
{
    archive *self = stream;
    self->position = offset + (origin == ZLIB_FILEFUNC_SEEK_END   ? self->file->size
                               : origin == ZLIB_FILEFUNC_SEEK_CUR ? self->position
                                                                  : 0);
    return 0;
}

static ZPOS64_T on_tell(voidpf opaque, voidpf stream)
{
    return ((const archive *)stream)->position;
}

static voidpf on_open(voidpf opaque, const void *name, int mode)
{
    return opaque;
}

static int on_close(voidpf opaque, voidpf stream)
{
    return 0;
}

/* It is asked after a short read, and would take "no error" for a zero in the file. */
static int on_error(voidpf opaque, voidpf stream)
{
    return 1;
}

static fl_status fail(const archive *self, int code, fl_error *err)
{
    if (self->status != FL_OK)
        return fl_fail_with(err, self->status, &self->cause);
    if (code == UNZ_INTERNALERROR || code == Z_MEM_ERROR)
        return fl_fail_memory(err);
    return fl_fail(err, FL_ERR_DATA, "the ZIP archive is %s; save or fetch it again",
                   code == UNZ_CRCERROR ? "damaged: a checksum is wrong" : "damaged or cut short");
}

static fl_status add_member(archive *self, fl_arena *arena, fl_error *err)
{
    char name[PATH_MAX] = "";
    unz_file_info64 info;
    unz64_file_pos place;
    int code = minizip.unzGetCurrentFileInfo64(self->handle, &info, name, sizeof name - 1, NULL, 0, NULL, 0);
    if (code != UNZ_OK || minizip.unzGetFilePos64(self->handle, &place) != UNZ_OK ||
        info.compressed_size > self->file->size)
        return fail(self, code, err);
    size_t length = strlen(name);
    if (length == 0 || name[length - 1] == '/' || fl_path_has_clutter(name, length))
        return FL_OK;
    bool is_compressed = info.compression_method != 0;
    if ((info.flag & IS_ENCRYPTED) || (is_compressed && info.compression_method != Z_DEFLATED))
        return fl_fail(err, FL_ERR_DATA,
                       "'%s' is encrypted, or compressed with something else than Deflate; "
                       "unzip it, or save it with numpy.savez",
                       name);
    if (info.uncompressed_size > info.compressed_size * (is_compressed ? MOST_INFLATION : 1))
        return fail(self, code, err);
    fl_zip_member *members =
        fl_arena_grow(arena, self->zip.members, (size_t)self->zip.count, sizeof *members);
    const char *kept = fl_arena_text(arena, name, length);
    if (!members || !kept)
        return fl_fail_memory(err);
    (self->zip.members = members)[self->zip.count++] = (fl_zip_member){
        kept, info.uncompressed_size, is_compressed, { place.pos_in_zip_directory, place.num_of_file }
    };
    return FL_OK;
}

static void close_archive(void *handle)
{
    minizip.unzClose(handle);
}

fl_status fl_zip_open(const fl_data_file *file, fl_arena *arena, fl_zip **out, fl_error *err)
{
    fl_status status = fl_late_library_load(&library, err);
    if (status != FL_OK)
        return status;
    archive *self = fl_arena_new(arena, 1, sizeof *self);
    if (!self || !(self->window = fl_arena_alloc(arena, FL_MIN(file->size, LONGEST_WINDOW))))
        return fl_fail_memory(err);
    self->file = file;
    *out = &self->zip;
    errno = 0;
    self->handle = minizip.unzOpen2_64(
        "", &(zlib_filefunc64_def){ on_open, on_read, NULL, on_tell, on_seek, on_close, on_error, self });
    if (!self->handle)
        return fail(self, errno == ENOMEM ? Z_MEM_ERROR : UNZ_BADZIPFILE, err);
    unz_global_info64 all = { 0 };
    minizip.unzGetGlobalInfo64(self->handle, &all);
    status = fl_arena_on_free(arena, close_archive, self->handle, err);
    for (uint64_t i = 0; i < all.number_entry && status == FL_OK; i++) {
        int code = i > 0 ? minizip.unzGoToNextFile(self->handle) : UNZ_OK;
        status = code == UNZ_OK ? add_member(self, arena, err) : fail(self, code, err);
    }
    return status;
}

fl_status fl_zip_read(fl_zip *zip, const fl_zip_member *member, void *out, uint64_t size, uint64_t *offset,
                      fl_error *err)
{
    const archive *self = (const archive *)zip;
    int code =
        minizip.unzGoToFilePos64(self->handle, &(unz64_file_pos){ member->place[0], member->place[1] });
    if (code != UNZ_OK || (code = minizip.unzOpenCurrentFile(self->handle)) != UNZ_OK)
        return fail(self, code, err);
    *offset = minizip.unzGetCurrentFileZStreamPos64(self->handle);
    uint64_t done = 0;
    while (done < size && (code = minizip.unzReadCurrentFile(self->handle, (char *)out + done,
                                                             (unsigned)FL_MIN(size - done, 1U << 30))) > 0)
        done += (uint64_t)code;
    int closing = minizip.unzCloseCurrentFile(self->handle);
    return done == size && closing == UNZ_OK ? FL_OK : fail(self, code < 0 ? code : closing, err);
}

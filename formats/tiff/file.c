#include "formats/tiff/file.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"

struct fl_libtiff fl_libtiff;

static fl_late_library library = { "tiff", (const char *const[]){ FL_TIFF_FUNCTIONS(FL_LATE_NAME) NULL },
                                   &fl_libtiff };

static tmsize_t on_read(thandle_t handle, void *out, tmsize_t wanted)
{
    fl_tiff_file *file = handle;
    uint64_t start = FL_MIN(file->offset, file->size), count = FL_MIN((uint64_t)wanted, file->size - start);
    memcpy(out, file->bytes + start, count);
    file->offset += count;
    file->is_truncated |= count < (uint64_t)wanted;
    return (tmsize_t)count;
}

static tmsize_t on_write(thandle_t handle, void *bytes, tmsize_t size)
{
    return -1;
}

static toff_t on_seek(thandle_t handle, toff_t offset, int whence)
{
    fl_tiff_file *file = handle;
    return file->offset = offset + (whence == SEEK_CUR ? file->offset : whence == SEEK_END ? file->size : 0);
}

static int on_close(thandle_t handle)
{
    return 0;
}

static toff_t on_size(thandle_t handle)
{
    return ((const fl_tiff_file *)handle)->size;
}

/* Returning 1 keeps the message from the process's own handler, which prints. */
static int on_error(TIFF *tiff, void *user, const char *module, const char *format, va_list arguments)
{
    fl_tiff_file *file = user;
    vsnprintf(file->complaint.text, sizeof file->complaint.text, format, arguments);
    return 1;
}

static int on_warning(TIFF *tiff, void *user, const char *module, const char *format, va_list arguments)
{
    return 1;
}

fl_status fl_tiff_open(fl_tiff_file *file, int64_t most_bytes, fl_error *err)
{
    fl_status status = fl_late_library_load(&library, err);
    if (status != FL_OK)
        return status;
    errno = 0;
    TIFFOpenOptions *options = fl_libtiff.TIFFOpenOptionsAlloc();
    if (!options)
        return fl_fail_memory(err);
    fl_libtiff.TIFFOpenOptionsSetErrorHandlerExtR(options, on_error, file);
    fl_libtiff.TIFFOpenOptionsSetWarningHandlerExtR(options, on_warning, NULL);
    fl_libtiff.TIFFOpenOptionsSetMaxSingleMemAlloc(options, most_bytes);
    file->handle = fl_libtiff.TIFFClientOpenExt("image", "rm", file, on_read, on_write, on_seek, on_close,
                                                on_size, NULL, NULL, options);
    fl_libtiff.TIFFOpenOptionsFree(options);
    if (!file->handle)
        return fl_tiff_fail(file, NULL, err);
    file->is_truncated = false; /* What it could do without was of no use to the pixels. */
    return FL_OK;
}

fl_status fl_tiff_fail(const fl_tiff_file *file, const char *reason, fl_error *err)
{
    /* libtiff has only one kind of error, and a sound file must never be skipped for a lack of memory. */
    if (errno == ENOMEM)
        return fl_fail_memory(err);
    if (file->is_truncated && !reason)
        return fl_fail(
            err, FL_ERR_DATA,
            "the TIFF is truncated: it is shorter than its header says; fetch it again or remove it");
    return fl_fail(err, FL_ERR_DATA, "the TIFF cannot be decoded (%s); replace or remove it",
                   reason                  ? reason
                   : *file->complaint.text ? file->complaint.text
                                           : "it is damaged");
}

unsigned fl_tiff_short(const fl_tiff_file *file, uint32_t tag, uint16_t absent)
{
    fl_libtiff.TIFFGetFieldDefaulted(file->handle, tag, &absent);
    return absent;
}

uint32_t fl_tiff_long(const fl_tiff_file *file, uint32_t tag)
{
    uint32_t value = 0;
    fl_libtiff.TIFFGetFieldDefaulted(file->handle, tag, &value);
    return value;
}

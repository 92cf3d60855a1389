/* A TIFF in memory, opened by libtiff, which is loaded at first use and kept from printing. */
#pragma once

#include <tiffio.h>

#include "base/late_library.h"
#include "base/text.h"

/* clang-format off */
#define FL_TIFF_FUNCTIONS(X)                                                                                 \
    X(TIFFOpenOptionsAlloc) X(TIFFOpenOptionsFree) X(TIFFOpenOptionsSetErrorHandlerExtR)                     \
    X(TIFFOpenOptionsSetWarningHandlerExtR) X(TIFFOpenOptionsSetMaxSingleMemAlloc) X(TIFFClientOpenExt)      \
    X(TIFFClose) X(TIFFGetField) X(TIFFGetFieldDefaulted) X(TIFFSetField) X(TIFFIsTiled)                     \
    X(TIFFReadEncodedStrip) X(TIFFReadEncodedTile) X(TIFFReadRGBAImageOriented) X(TIFFGetStrileOffset)       \
    X(TIFFGetStrileByteCount) X(TIFFReadDirectory)
/* clang-format on */

extern struct fl_libtiff {
    FL_TIFF_FUNCTIONS(FL_LATE_POINTER)
} fl_libtiff;

/* Start with { BYTES, SIZE }. It must not move while it is open. */
typedef struct fl_tiff_file {
    const uint8_t *bytes;
    uint64_t size, offset;
    TIFF *handle;
    fl_phrase complaint; /* libtiff's latest error. */
    bool is_truncated;
} fl_tiff_file;

/* libtiff may allocate `most_bytes` at a time. After success, call fl_libtiff.TIFFClose(). */
FL_NODISCARD fl_status fl_tiff_open(fl_tiff_file *file, int64_t most_bytes, fl_error *err);

/* The status and message for a call that has failed, or for a `reason` of the caller's. */
FL_NODISCARD fl_status fl_tiff_fail(const fl_tiff_file *file, const char *reason, fl_error *err);

/* A tag of 16 or of 32 bits, or its default, or else `absent`. */
unsigned fl_tiff_short(const fl_tiff_file *file, uint32_t tag, uint16_t absent);
uint32_t fl_tiff_long(const fl_tiff_file *file, uint32_t tag);

/* Reading a Zstandard file in sequence. Unlike GZIP it has no bookmarks, so it is read from its start. */
#pragma once

#include "formats/inflate.h"

/* A zeroed one is ready for fl_zstd_start(). */
typedef struct fl_zstd_stream {
    struct ZSTD_DCtx_s *decoder;
    uint32_t used; /* Of the bytes in the inflater's buffer. */
    bool is_between_frames, is_out_of_memory;
} fl_zstd_stream;

bool fl_is_zstd(const uint8_t *start, size_t size);

/* The inflater lends its input and its buffer, and tells how the data ended. */
void fl_zstd_start(fl_zstd_stream *stream, fl_inflater *inflater, uint64_t file_size);

/* As fl_inflate(). */
size_t fl_zstd_inflate(fl_zstd_stream *stream, fl_inflater *inflater, uint8_t *out, uint32_t size);

void fl_zstd_free(fl_zstd_stream *stream);

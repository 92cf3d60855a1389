/* Reading a GZIP or ZLIB file in sequence, with bookmarks to come back to. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <isa-l/igzip_lib.h>

/* ISA-L loses its place in a GZIP header that comes in two pieces. An extra field alone may have 64 KiB. */
#define FL_LONGEST_GZIP_HEADER (UINT32_C(72) << 10)

typedef enum fl_compression {
    FL_UNCOMPRESSED,
    FL_GZIP,
    FL_ZLIB,
    FL_ZSTD /* Only a container of lines has it, and formats/zstd_stream.h reads it. */
} fl_compression;

typedef enum fl_inflate_end {
    FL_INFLATE_RUNNING,
    FL_INFLATE_FINISHED,
    FL_INFLATE_TRUNCATED,
    FL_INFLATE_DAMAGED,
    FL_INFLATE_BAD_CHECKSUM,
    FL_INFLATE_BAD_HEADER,
    FL_INFLATE_UNREADABLE /* The input knows why. */
} fl_inflate_end;

/* All that is needed to go on from one place. Only its first fl_bookmark_size() bytes matter. */
typedef struct fl_bookmark {
    uint64_t input_offset; /* Of the first byte that has not been read from the file. */
    fl_inflate_end end;
    struct inflate_state state;
} fl_bookmark;

/* Where the compressed bytes come from. `read` gives fewer than `size` only at their end, or fails. */
typedef struct fl_byte_input {
    bool (*read)(void *self, void *bytes, size_t size, uint64_t offset, size_t *got);
    void *self;
} fl_byte_input;

typedef struct fl_inflater {
    fl_byte_input input; /* Set by the caller. */
    uint32_t step; /* How many bytes to read at once. The caller may lower it after a start or a resume. */
    uint64_t file_size;
    uint32_t buffered; /* How many of the bytes before `now.input_offset` are in `buffer`. */
    fl_bookmark now;
    uint8_t buffer[256 << 10];
} fl_inflater;

fl_compression fl_compression_of(const uint8_t *start, size_t size);

void fl_inflater_start(fl_inflater *inflater, fl_compression compression, uint64_t file_size);

/* Gives fewer than `size` bytes only at the end of the last member or at a fault; `now.end` tells which. */
size_t fl_inflate(fl_inflater *inflater, uint8_t *out, uint32_t size);

/* Why the data ended before it should have; NULL if it did not. */
const char *fl_inflater_fault(const fl_inflater *inflater);

void fl_inflater_mark(const fl_inflater *inflater, fl_bookmark *bookmark);
void fl_inflater_resume(fl_inflater *inflater, const fl_bookmark *bookmark, uint64_t file_size);
size_t fl_bookmark_size(const fl_bookmark *bookmark);

/* The path of ISA-L's library, or NULL. A bookmark holds its tables, so it suits no other build. */
const char *fl_bookmark_library(void);

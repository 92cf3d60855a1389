/* Tar archives: V7, ustar, GNU and pax. A member is a header and its data, each in blocks of 512 bytes. */
#pragma once

#include "base/text.h"
#include "formats/inflate.h"
#include "formats/protobuf.h"

#define FL_TAR_BLOCK 512
#define FL_TAR_END_BYTES ((size_t)2 * FL_TAR_BLOCK)
#define FL_TAR_LONGEST_NAME 4096
#define FL_TAR_LONGEST_EXTENSION (128 << 10) /* The data of a pax header. */
#define FL_TAR_MOST_ZEROS (16 << 20)

/* `peek` gives the bytes from `offset` on, until its next call: fewer than `size` only at their end. */
typedef struct fl_tar_input {
    fl_span (*peek)(void *self, uint64_t offset, uint32_t size);
    void *self;
} fl_tar_input;

/* For bytes in memory. It takes an fl_span. */
fl_span fl_tar_peek_span(void *span, uint64_t offset, uint32_t size);

typedef enum fl_tar_kind {
    FL_TAR_FILE,
    FL_TAR_LINK,
    FL_TAR_OTHER
} fl_tar_kind;

typedef struct fl_tar_member {
    fl_tar_kind kind;
    uint64_t data, size; /* Nothing has checked that the input reaches so far. */
    uint64_t end;        /* With the padding. */
    size_t name_length;
    char name[FL_TAR_LONGEST_NAME + 1];
} fl_tar_member;

typedef enum fl_tar_step {
    FL_TAR_MEMBER,
    FL_TAR_CLOSED,   /* Only zeros follow, as they should. */
    FL_TAR_NO_BYTES, /* Nothing at all does. */
    FL_TAR_FAULT
} fl_tar_step;

/* The first member from `offset` on. Zeros before it, as between joined archives, are passed over. */
fl_tar_step fl_tar_next(fl_tar_input input, uint64_t offset, fl_tar_member *member, fl_phrase *fault);

/* Whether these FL_TAR_BLOCK bytes have their checksum. */
bool fl_tar_is_header(const uint8_t *block);

/* GZIP or none. A member's name, which starts a plain archive, may look like a ZLIB header. */
fl_compression fl_tar_compression(const uint8_t *start, size_t size);

/* Why a file that starts with these bytes is no archive. */
fl_phrase fl_tar_refusal(fl_span start);

static inline uint64_t fl_tar_padded(uint64_t size)
{
    return (size + FL_TAR_BLOCK - 1) / FL_TAR_BLOCK * FL_TAR_BLOCK;
}

/* What goes before a file's data: a ustar header, after a pax one if the name is long or is not ASCII. */
size_t fl_tar_header_size(const char *name);

/* With no owner and no time. `size` is below 8 GiB. */
void fl_tar_write_header(const char *name, uint64_t size, uint8_t *out);

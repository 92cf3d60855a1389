/*
 * The .idx file beside Megatron's .bin of tokens. After its header come each sequence's length in tokens,
 * then each one's offset in bytes, then the sequence at which each document starts, and the number of
 * sequences.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "model/dtype.h"

#define FL_MEGATRON_HEADER_BYTES 34

typedef struct fl_megatron_header {
    fl_dtype dtype;
    int64_t sequences, documents;
    size_t width; /* Of a token. Writing does not need it. */
} fl_megatron_header;

bool fl_is_megatron_index(const uint8_t *start, size_t size);

/* `start` has the first bytes of a file of `file_size`. The message of FL_ERR_DATA gives only the cause. */
FL_NODISCARD fl_status fl_megatron_parse(const uint8_t *start, uint64_t file_size, fl_megatron_header *out,
                                         fl_error *err);

/* Whether the format has a code for it. */
bool fl_megatron_holds(fl_dtype dtype);

void fl_megatron_write_header(const fl_megatron_header *header, uint8_t out[FL_MEGATRON_HEADER_BYTES]);

/* Where an entry of each of the three arrays lies. They are of int32, int64 and int64. */
static inline uint64_t fl_megatron_length_at(int64_t sequence)
{
    return FL_MEGATRON_HEADER_BYTES + 4 * (uint64_t)sequence;
}

static inline uint64_t fl_megatron_offset_at(const fl_megatron_header *header, int64_t sequence)
{
    return fl_megatron_length_at(header->sequences) + 8 * (uint64_t)sequence;
}

static inline uint64_t fl_megatron_document_at(const fl_megatron_header *header, int64_t document)
{
    return fl_megatron_offset_at(header, header->sequences) + 8 * (uint64_t)document;
}

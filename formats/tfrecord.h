/* TFRecord framing: a 64-bit length, its checksum, the payload, and the payload's checksum. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/text.h"
#include "formats/inflate.h"

#define FL_FRAME_HEADER 12
#define FL_FRAME_OVERHEAD 16
#define FL_MAX_RECORD_BYTES (UINT32_C(1) << 30)

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "records are read in the machine's byte order");

/* How a file that starts with these bytes is stored. FL_FRAME_HEADER of them are enough. */
fl_compression fl_tfrecord_compression(const uint8_t *start, size_t size);

/* Whether `bytes` are followed by their masked CRC-32C. */
bool fl_frame_checksum_follows(const uint8_t *bytes, size_t size);

/* Put the length and both checksums around a payload that starts FL_FRAME_HEADER bytes into `frame`. */
void fl_frame_seal(uint8_t *frame, uint64_t payload_size);

static inline uint64_t fl_frame_payload_size(const uint8_t *header)
{
    uint64_t size;
    memcpy(&size, header, sizeof size);
    return size;
}

/* The size of the whole frame, or 0 if its header is damaged or states too much. */
static inline uint32_t fl_frame_size(const uint8_t *header)
{
    uint64_t size = fl_frame_payload_size(header);
    bool is_sound = size <= FL_MAX_RECORD_BYTES && fl_frame_checksum_follows(header, sizeof size);
    return is_sound ? (uint32_t)size + FL_FRAME_OVERHEAD : 0;
}

/* Why `header`, of which there are `available` bytes, gives no size. */
fl_phrase fl_frame_fault(const uint8_t *header, uint64_t available, bool is_first);

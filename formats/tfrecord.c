#include "formats/tfrecord.h"

#include <inttypes.h>

#include <isa-l/crc.h>

#ifdef __x86_64__
#include <immintrin.h>

/* Below this, ISA-L spends longer on setting up and reducing than the instruction takes over the bytes. */
#define SHORT_INPUT 256

__attribute__((target("sse4.2"))) static uint32_t short_crc32c(const uint8_t *bytes, size_t size)
{
    uint64_t crc = UINT32_MAX, word;
    for (; size >= sizeof word; size -= sizeof word, bytes += sizeof word) {
        memcpy(&word, bytes, sizeof word);
        crc = _mm_crc32_u64(crc, word);
    }
    for (; size > 0; size--)
        crc = _mm_crc32_u8((uint32_t)crc, *bytes++);
    return ~(uint32_t)crc;
}
#endif

static uint32_t crc32c(const uint8_t *bytes, size_t size)
{
#ifdef __x86_64__
    if (size < SHORT_INPUT && __builtin_cpu_supports("sse4.2"))
        return short_crc32c(bytes, size);
#endif
    return ~crc32_iscsi((uint8_t *)bytes, (int)size, UINT32_MAX);
}

static inline uint32_t masked_crc(const uint8_t *bytes, size_t size)
{
    uint32_t crc = crc32c(bytes, size);
    return (crc >> 15 | crc << 17) + 0xa282ead8;
}

bool fl_frame_checksum_follows(const uint8_t *bytes, size_t size)
{
    uint32_t stored;
    memcpy(&stored, bytes + size, sizeof stored);
    return stored == masked_crc(bytes, size);
}

static void append_checksum(uint8_t *bytes, size_t size)
{
    uint32_t checksum = masked_crc(bytes, size);
    memcpy(bytes + size, &checksum, sizeof checksum);
}

void fl_frame_seal(uint8_t *frame, uint64_t payload_size)
{
    memcpy(frame, &payload_size, sizeof payload_size);
    append_checksum(frame, sizeof payload_size);
    append_checksum(frame + FL_FRAME_HEADER, payload_size);
}

static bool is_header(const uint8_t *start, uint64_t available)
{
    return available >= FL_FRAME_HEADER && fl_frame_checksum_follows(start, sizeof(uint64_t));
}

fl_compression fl_tfrecord_compression(const uint8_t *start, size_t size)
{
    /* The checksum comes first, since some lengths look like the start of a compressed stream. */
    return is_header(start, size) ? FL_UNCOMPRESSED : fl_compression_of(start, size);
}

fl_phrase fl_frame_fault(const uint8_t *header, uint64_t available, bool is_first)
{
    if (!is_header(header, available)) {
        if (is_first)
            return (
                fl_phrase){ "this is not a TFRecord file (plain, GZIP or ZLIB), or its start is damaged" };
        if (available < FL_FRAME_HEADER)
            return (fl_phrase){ "the file is truncated: it ends inside the record's header" };
        return (
            fl_phrase){ "the record's length fails its checksum, so the rest of the file cannot be read" };
    }
    return fl_phrase_of("the record states %" PRIu64 " bytes, and the limit is %s",
                        fl_frame_payload_size(header), fl_size_text(FL_MAX_RECORD_BYTES).text);
}

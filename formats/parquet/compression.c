#include "formats/parquet/compression.h"

#include <endian.h>
#include <lz4.h>
#include <snappy-c.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/numbers.h"
#include "formats/inflate.h"

enum {
    CUT_SPACING = 16 << 10,
    LONGEST_SHORT_LITERAL = 60
};

const char *fl_parquet_codec_obstacle(fl_parquet_codec codec)
{
    if (codec == FL_PARQUET_LZO || codec == FL_PARQUET_BROTLI)
        return codec == FL_PARQUET_LZO ? "compressed with LZO" : "compressed with Brotli";
    return codec > FL_PARQUET_LZ4 ? "compressed in an unknown way" : NULL;
}

static fl_status verdict(bool is_sound, const char *codec, fl_error *err)
{
    return is_sound ? FL_OK : fl_fail(err, FL_ERR_DATA, "a page's %s data is damaged", codec);
}

static fl_status inflate_snappy(fl_span stored, uint8_t *out, size_t size, fl_error *err)
{
    size_t got = size;
    snappy_status result =
        snappy_uncompress((const char *)stored.next, fl_span_size(stored), (char *)out, &got);
    return verdict(result == SNAPPY_OK && got == size, "Snappy", err);
}

static bool read_span(void *span, void *bytes, size_t size, uint64_t offset, size_t *got)
{
    const fl_span *stored = span;
    *got = FL_MIN(size, fl_span_size(*stored) - offset);
    memcpy(bytes, stored->next + offset, *got);
    return true;
}

static fl_status inflate_gzip(fl_span stored, uint8_t *out, size_t size, fl_arena *scratch, fl_error *err)
{
    fl_inflater *inflater = fl_arena_alloc(scratch, sizeof *inflater);
    if (!inflater)
        return fl_fail_memory(err);
    inflater->input = (fl_byte_input){ read_span, &stored };
    bool is_zlib = fl_compression_of(stored.next, fl_span_size(stored)) == FL_ZLIB;
    fl_inflater_start(inflater, is_zlib ? FL_ZLIB : FL_GZIP, fl_span_size(stored));
    /* Asking for one more leads it through the last checksum. */
    size_t got = fl_inflate(inflater, out, (uint32_t)size + 1);
    return verdict(got == size && inflater->now.end == FL_INFLATE_FINISHED, "GZIP", err);
}

static fl_status inflate_zstd(fl_span stored, uint8_t *out, size_t size, fl_error *err)
{
    size_t got = ZSTD_decompress(out, size, stored.next, fl_span_size(stored));
    return ZSTD_getErrorCode(got) == ZSTD_error_memory_allocation ? fl_fail_memory(err)
                                                                  : verdict(got == size, "Zstandard", err);
}

static bool is_lz4_block(fl_span stored, uint8_t *out, size_t size)
{
    return LZ4_decompress_safe((const char *)stored.next, (char *)out, (int)fl_span_size(stored),
                               (int)size) == (int)size;
}

/* Hadoop puts the inflated and the stored size before each block. */
static bool is_hadoop_lz4(fl_span stored, uint8_t *out, size_t size)
{
    uint32_t sizes[2];
    for (fl_span part; fl_take_bytes(&stored, sizeof sizes, &part);) {
        memcpy(sizes, part.next, sizeof sizes);
        size_t inflated = be32toh(sizes[0]);
        if (inflated > size || !fl_take_bytes(&stored, be32toh(sizes[1]), &part) ||
            !is_lz4_block(part, out, inflated))
            return false;
        out += inflated;
        size -= inflated;
    }
    return size == 0 && stored.next == stored.end;
}

fl_status fl_parquet_inflate(fl_parquet_codec codec, fl_span stored, uint8_t *out, size_t size,
                             fl_arena *scratch, fl_error *err)
{
    if (codec == FL_PARQUET_SNAPPY)
        return inflate_snappy(stored, out, size, err);
    if (codec == FL_PARQUET_GZIP)
        return inflate_gzip(stored, out, size, scratch, err);
    if (codec == FL_PARQUET_ZSTD)
        return inflate_zstd(stored, out, size, err);
    /* Some writers gave Hadoop's number to a bare block. */
    return verdict((codec == FL_PARQUET_LZ4_HADOOP && is_hadoop_lz4(stored, out, size)) ||
                       is_lz4_block(stored, out, size),
                   "LZ4", err);
}

static uint32_t take_number(const uint8_t **next, size_t size)
{
    uint32_t number = 0;
    memcpy(&number, *next, size);
    *next += size;
    return number;
}

/* Step over one literal or copy. It gives `length` bytes, and a copy starts `distance` bytes back. */
static const uint8_t *skip_element(const uint8_t *next, uint32_t *length, uint32_t *distance)
{
    uint32_t kind = *next & 3, rest = *next >> 2;
    next++;
    *length = rest + 1;
    *distance = 0;
    if (kind == 0) {
        if (rest >= LONGEST_SHORT_LITERAL)
            *length = take_number(&next, rest + 1 - LONGEST_SHORT_LITERAL) + 1;
        return next + *length;
    }
    if (kind == 1) {
        *length = (rest & 7) + 4;
        *distance = (rest >> 3) << 8 | *next;
        return next + 1;
    }
    *distance = kind == 2 ? take_number(&next, 2) : take_number(&next, 4);
    return next;
}

fl_snappy_cut *fl_snappy_find_cuts(fl_span stored, size_t inflated_size, fl_arena *arena, uint32_t *count)
{
    fl_snappy_cut *cuts = fl_arena_alloc(arena, (inflated_size / CUT_SPACING + 2) * sizeof *cuts),
                  *last = cuts;
    if (!cuts)
        return NULL;
    const uint8_t *start = stored.next, *next = start;
    while (next < stored.end && *next++ >= 0x80)
        continue;
    *last = (fl_snappy_cut){ (uint32_t)(next - start) };
    for (uint32_t at = 0, length, distance; next < stored.end && at < inflated_size; at += length) {
        if (at - last->inflated >= CUT_SPACING)
            *++last = (fl_snappy_cut){ (uint32_t)(next - start), at };
        next = skip_element(next, &length, &distance);
        while (last > cuts && distance > at - last->inflated)
            last--;
    }
    *++last = (fl_snappy_cut){ (uint32_t)fl_span_size(stored), (uint32_t)inflated_size };
    *count = (uint32_t)(last + 1 - cuts);
    return cuts;
}

fl_status fl_snappy_inflate_part(uint8_t *stored, fl_snappy_cut from, fl_snappy_cut to, uint8_t *out,
                                 fl_error *err)
{
    /* With its length in front, the part is a stream of its own. */
    uint8_t length[FL_LONGEST_VARINT];
    size_t size = to.inflated - from.inflated, used = (size_t)(fl_put_varint(length, size) - length);
    memcpy(stored - used, length, used);
    return inflate_snappy((fl_span){ stored - used, stored + (to.stored - from.stored) }, out, size, err);
}

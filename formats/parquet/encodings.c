#include "formats/parquet/encodings.h"

#include "base/numbers.h"
#include "formats/parquet/thrift.h"

#define INLINE __attribute__((always_inline)) static inline

enum {
    GROUP = 8 /* Packed values come in groups of this many. */
};

typedef struct run {
    uint32_t count;
    uint32_t value;
    const uint8_t *packed; /* NULL if it repeats `value`. */
} run;

/* Number `index` of those packed from the lowest bit on. `width` is at most 56. */
INLINE uint64_t packed_at(const uint8_t *packed, size_t index, int width)
{
    uint64_t word;
    size_t bit = index * (size_t)width;
    memcpy(&word, packed + bit / 8, sizeof word);
    return word >> bit % 8 & ((UINT64_C(1) << width) - 1);
}

/* It gives at most `wanted`. Some writers leave the last group's padding out. */
INLINE bool take_run(fl_span *bytes, int width, uint32_t wanted, run *out)
{
    uint64_t header;
    fl_span body;
    if (!fl_take_varint(bytes, &header) || header > UINT32_MAX)
        return false;
    bool is_packed = header & 1;
    *out = (run){ (uint32_t)FL_MIN((header >> 1) * (is_packed ? GROUP : 1), wanted) };
    if (!fl_take_bytes(bytes, ((uint64_t)width * (is_packed ? out->count : 1) + 7) / 8, &body))
        return false;
    if (is_packed)
        out->packed = body.next;
    else
        out->value = (uint32_t)packed_at(body.next, 0, (width + 7) & ~7);
    return true;
}

static int width_of(int most)
{
    return 32 - __builtin_clz((unsigned)most);
}

bool fl_take_small_runs(fl_span *bytes, int most, uint8_t *out, uint32_t count)
{
    int width = width_of(most);
    uint32_t highest = 0;
    for (run next; count > 0; count -= next.count, out += next.count) {
        if (!take_run(bytes, width, count, &next))
            return false;
        highest = FL_MAX(highest, next.value);
        if (!next.packed)
            memset(out, (int)next.value, next.count);
        for (uint32_t i = 0; next.packed && i < next.count; i++) {
            out[i] = (uint8_t)packed_at(next.packed, i, width);
            highest = FL_MAX(highest, out[i]);
        }
    }
    return highest <= (uint32_t)most;
}

bool fl_runs_are_full(fl_span bytes, int most, uint32_t count)
{
    for (run next; count > 0; count -= next.count)
        if (!take_run(&bytes, width_of(most), count, &next) || next.packed || next.value != (uint32_t)most)
            return false;
    return true;
}

INLINE void unpack_groups(const uint8_t *restrict packed, int width, uint32_t *restrict out, uint32_t count)
{
    for (const uint32_t *end = out + count; out < end; out += GROUP, packed += width)
        for (size_t i = 0; i < GROUP; i++)
            out[i] = (uint32_t)packed_at(packed, i, width);
}

/* With a constant width every shift and mask is one too, which is three times as fast. */
static void unpack(const uint8_t *packed, int width, uint32_t *out, uint32_t count)
{
#define ONE(width)                                                                                           \
    case (width):                                                                                            \
        unpack_groups(packed, (width), out, count);                                                          \
        break;
#define FOUR(first) ONE(first) ONE((first) + 1) ONE((first) + 2) ONE((first) + 3)
    switch (width) {
        FOUR(1) FOUR(5) FOUR(9) FOUR(13) FOUR(17) default : unpack_groups(packed, width, out, count);
    }
}

bool fl_take_numbers(fl_span *bytes, uint32_t limit, uint32_t *out, uint32_t count)
{
    if (count == 0)
        return true;
    if (bytes->next == bytes->end || *bytes->next > 32)
        return false;
    int width = *bytes->next++;
    run next;
    for (uint32_t done = 0; done < count; done += next.count) {
        if (!take_run(bytes, width, count - done, &next))
            return false;
        if (next.packed)
            unpack(next.packed, width, out + done, next.count);
        for (uint32_t *to = out + done; !next.packed && to < out + done + next.count; to++)
            *to = next.value;
    }
    uint32_t beyond = 0;
    for (uint32_t i = 0; i < count; i++)
        beyond |= out[i] >= limit;
    return !beyond;
}

INLINE uint64_t wide_packed_at(const uint8_t *packed, size_t index, int width)
{
    if (width <= 56)
        return packed_at(packed, index, width);
    unsigned __int128 words;
    size_t bit = index * (size_t)width;
    memcpy(&words, packed + bit / 8, sizeof words);
    return (uint64_t)(words >> bit % 8) & UINT64_MAX >> (64 - width);
}

INLINE bool take_deltas(fl_span *bytes, size_t width, uint8_t *out, uint32_t count)
{
    uint64_t block, parts, stated, value, least;
    if (!fl_take_varint(bytes, &block) || !fl_take_varint(bytes, &parts) || !fl_take_varint(bytes, &stated) ||
        !fl_take_varint(bytes, &value) || stated != count || block > UINT32_MAX || parts == 0 ||
        block < parts || block % (parts * GROUP) != 0)
        return false;
    value = (uint64_t)fl_unzigzag(value);
    memcpy(out, &value, width);
    for (uint64_t done = 1, per_part = block / parts; done < count;) {
        fl_span widths;
        if (!fl_take_varint(bytes, &least) || !fl_take_bytes(bytes, parts, &widths))
            return false;
        least = (uint64_t)fl_unzigzag(least);
        for (; widths.next < widths.end && done < count; widths.next++) {
            int bits = *widths.next;
            uint64_t taken = FL_MIN(per_part, count - done);
            if (bits > 64 || (taken * (uint64_t)bits + 7) / 8 > fl_span_size(*bytes))
                return false;
            const uint8_t *packed = bytes->next;
            bytes->next += FL_MIN(per_part / GROUP * (uint64_t)bits, fl_span_size(*bytes));
            for (size_t i = 0; i < taken; i++) {
                value += least + wide_packed_at(packed, i, bits);
                memcpy(out + done++ * width, &value, width);
            }
        }
    }
    return true;
}

bool fl_take_deltas(fl_span *bytes, size_t width, void *out, uint32_t count)
{
    return count == 0 || (width == 4 ? take_deltas(bytes, 4, out, count) : take_deltas(bytes, 8, out, count));
}

bool fl_take_bits(fl_span *bytes, uint8_t *out, uint32_t count)
{
    fl_span packed;
    if (!fl_take_bytes(bytes, ((uint64_t)count + 7) / 8, &packed))
        return false;
    for (uint32_t i = 0; i < count; i++)
        out[i] = packed.next[i / 8] >> i % 8 & 1;
    return true;
}

INLINE void join_streams(const uint8_t *restrict streams, size_t width, uint8_t *restrict out, size_t count)
{
    for (size_t i = 0; i < count; i++)
        for (size_t byte = 0; byte < width; byte++)
            out[i * width + byte] = streams[byte * count + i];
}

bool fl_take_split(fl_span *bytes, size_t width, uint8_t *out, uint32_t count)
{
    if (fl_span_size(*bytes) != count * width)
        return false;
    if (width == 4)
        join_streams(bytes->next, 4, out, count);
    else if (width == 8)
        join_streams(bytes->next, 8, out, count);
    else
        join_streams(bytes->next, width, out, count);
    bytes->next = bytes->end;
    return true;
}

INLINE void gather(const uint8_t *restrict dictionary, size_t width, const uint32_t *restrict numbers,
                   uint8_t *restrict out, size_t count)
{
    for (size_t i = 0; i < count; i++)
        memcpy(out + i * width, dictionary + numbers[i] * width, width);
}

void fl_gather(const uint8_t *dictionary, size_t width, const uint32_t *numbers, uint8_t *out, uint32_t count)
{
    if (width == 1)
        gather(dictionary, 1, numbers, out, count);
    else if (width == 2)
        gather(dictionary, 2, numbers, out, count);
    else if (width == 4)
        gather(dictionary, 4, numbers, out, count);
    else if (width == 8)
        gather(dictionary, 8, numbers, out, count);
    else
        gather(dictionary, width, numbers, out, count);
}

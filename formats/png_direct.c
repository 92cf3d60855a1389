#include "formats/png_direct.h"

#include <endian.h>
#include <string.h>

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>

#include "base/numbers.h"

enum {
    SIGNATURE_SIZE = 8,
    CHUNK_OVERHEAD = 12, /* Length, name and checksum. */
    MOST_CHANNELS = 4
};

typedef enum filter {
    NONE,
    SUB,
    UP,
    AVERAGE,
    PAETH
} filter;

static uint32_t number_at(const uint8_t *bytes)
{
    uint32_t number;
    memcpy(&number, bytes, sizeof number);
    return be32toh(number);
}

static bool is_named(const uint8_t *chunk, const char *name)
{
    return memcmp(chunk + 4, name, 4) == 0;
}

/* Join the IDAT chunks. Gives 0 unless they are sound, and only text stands between them and the end. */
static size_t join_data(const uint8_t *bytes, size_t size, uint8_t *joined)
{
    size_t total = 0;
    bool is_past_data = false;
    for (size_t at = SIGNATURE_SIZE, length; size - at >= CHUNK_OVERHEAD; at += length + CHUNK_OVERHEAD) {
        const uint8_t *chunk = bytes + at, *content = chunk + 8;
        length = number_at(chunk);
        if (length > size - at - CHUNK_OVERHEAD ||
            crc32_gzip_refl(0, chunk + 4, length + 4) != number_at(content + length))
            return 0;
        if (is_named(chunk, "IEND"))
            return length == 0 ? total : 0;
        if (is_named(chunk, "IDAT") && !is_past_data) {
            memcpy(joined + total, content, length);
            total += length;
        } else if (total > 0) {
            is_past_data = true;
            if (!is_named(chunk, "tEXt") && !is_named(chunk, "zTXt") && !is_named(chunk, "iTXt"))
                return 0;
        }
    }
    return 0;
}

static bool inflate_all(const uint8_t *bytes, size_t size, uint8_t *out, size_t out_size, fl_arena *arena)
{
    struct inflate_state *state = fl_arena_alloc(arena, sizeof *state);
    uint8_t *joined = fl_arena_alloc(arena, size);
    size_t joined_size = state && joined ? join_data(bytes, size, joined) : 0;
    if (joined_size == 0)
        return false;
    isal_inflate_init(state);
    state->crc_flag = ISAL_ZLIB;
    state->next_in = joined;
    state->avail_in = (uint32_t)joined_size;
    state->next_out = out;
    state->avail_out = (uint32_t)out_size;
    return isal_inflate_stateless(state) == ISAL_DECOMP_OK && state->avail_out == 0;
}

/* Whichever of the three is nearest to left + above - corner, found with no branch to mispredict. */
static inline int paeth(int left, int above, int corner)
{
    int low = FL_MIN(left, above), high = FL_MAX(left, above), pivot = 3 * corner - above - left;
    int choice = corner ^ ((corner ^ low) & -(high <= pivot));
    return choice ^ ((choice ^ high) & -(pivot <= low));
}

/* The callers pass constants, so that the previous pixel stays in registers. */
static inline __attribute__((always_inline)) void
undo_serial(filter kind, size_t channels, uint8_t *out, const uint8_t *in, const uint8_t *above, size_t size)
{
    int left[MOST_CHANNELS] = { 0 }, corner[MOST_CHANNELS] = { 0 };
    for (size_t x = 0; x < size; x += channels) {
        for (size_t i = 0; i < channels; i++) {
            int up = above[x + i];
            int guess = kind == SUB       ? left[i]
                        : kind == AVERAGE ? (left[i] + up) >> 1
                                          : paeth(left[i], up, corner[i]);
            left[i] = out[x + i] = (uint8_t)(in[x + i] + guess);
            corner[i] = up;
        }
    }
}

static inline __attribute__((always_inline)) bool
undo_filter(filter kind, size_t channels, uint8_t *out, const uint8_t *in, const uint8_t *above, size_t size)
{
    switch (kind) {
    case NONE:
        memmove(out, in, size);
        return true;
    case SUB:
        undo_serial(SUB, channels, out, in, above, size);
        return true;
    case UP:
        for (size_t x = 0; x < size; x++)
            out[x] = (uint8_t)(in[x] + above[x]);
        return true;
    case AVERAGE:
        undo_serial(AVERAGE, channels, out, in, above, size);
        return true;
    case PAETH:
        undo_serial(PAETH, channels, out, in, above, size);
        return true;
    default:
        return false;
    }
}

/* A filtered row starts with its filter's number. */
static bool undo_row(int channels, uint8_t *out, const uint8_t *filtered, size_t size)
{
    switch (channels) {
    case 1:
        return undo_filter(*filtered, 1, out, filtered + 1, out - size, size);
    case FL_RGB_CHANNELS:
        return undo_filter(*filtered, FL_RGB_CHANNELS, out, filtered + 1, out - size, size);
    case MOST_CHANNELS:
        return undo_filter(*filtered, MOST_CHANNELS, out, filtered + 1, out - size, size);
    default:
        return false;
    }
}

bool fl_png_read_directly(const uint8_t *bytes, size_t size, fl_arena *arena, fl_picture *picture)
{
    size_t height = (size_t)picture->extent.height,
           stride = (size_t)picture->extent.width * (size_t)picture->channels;
    /* One buffer holds a row of zeros and then the pixels, which overwrite the filtered rows. */
    size_t zeros = fl_round_up(stride, FL_ALIGNMENT), filtered_size = height * (stride + 1);
    if (FL_MAX(size, filtered_size) > UINT32_MAX) /* ISA-L counts in 32 bits. */
        return false;
    uint8_t *buffer = fl_arena_alloc(arena, zeros + FL_ALIGNMENT + filtered_size);
    if (!buffer)
        return false;
    uint8_t *pixels = (uint8_t *)memset(buffer, 0, zeros) + zeros, *filtered = pixels + FL_ALIGNMENT;
    bool is_sound = inflate_all(bytes, size, filtered, filtered_size, arena);
    for (size_t y = 0; y < height && is_sound; y++)
        is_sound = undo_row(picture->channels, pixels + y * stride, filtered + y * (stride + 1), stride);
    picture->pixels = pixels;
    return is_sound;
}

#include "formats/exif.h"

#include <string.h>

enum {
    HEADER_SIZE = 8,
    ENTRY_SIZE = 12,
    ORIENTATION_TAG = 0x0112,
    TYPE_SHORT = 3,
    TYPE_LONG = 4
};

static const char prefix[] = "Exif\0";

static const fl_orientation by_tag[] = {
    [2] = { .right_to_left = true },
    [3] = { .bottom_up = true, .right_to_left = true },
    [4] = { .bottom_up = true },
    [5] = { .transposed = true },
    [6] = { .bottom_up = true, .transposed = true },
    [7] = { .bottom_up = true, .right_to_left = true, .transposed = true },
    [8] = { .right_to_left = true, .transposed = true },
};

typedef struct tiff {
    const uint8_t *bytes;
    size_t size;
    bool big_endian;
} tiff;

/* 0 if it lies beyond the end. */
static size_t number_at(const tiff *block, size_t offset, size_t length)
{
    size_t number = 0;
    for (size_t i = 0; i < length && offset < block->size && length <= block->size - offset; i++)
        number = number << 8 | block->bytes[offset + (block->big_endian ? i : length - 1 - i)];
    return number;
}

static size_t orientation_tag(const uint8_t *bytes, size_t size)
{
    if (size < HEADER_SIZE || (memcmp(bytes, "II*\0", 4) != 0 && memcmp(bytes, "MM\0*", 4) != 0))
        return 0;
    tiff block = { bytes, size, bytes[0] == 'M' };
    size_t directory = number_at(&block, 4, 4), count = number_at(&block, directory, 2);
    for (size_t entry = directory + 2; count > 0 && entry < size; count--, entry += ENTRY_SIZE) {
        size_t type = number_at(&block, entry + 2, 2);
        if (number_at(&block, entry, 2) == ORIENTATION_TAG && (type == TYPE_SHORT || type == TYPE_LONG))
            return number_at(&block, entry + 8, type == TYPE_SHORT ? 2 : 4);
    }
    return 0;
}

bool fl_exif_has_prefix(const uint8_t *bytes, size_t size)
{
    return size >= sizeof prefix && memcmp(bytes, prefix, sizeof prefix) == 0;
}

fl_orientation fl_orientation_of_tag(size_t tag)
{
    return by_tag[tag < sizeof by_tag / sizeof *by_tag ? tag : 0];
}

int fl_orientation_tag(fl_orientation orientation)
{
    int tag = 1;
    while (memcmp(&by_tag[tag], &orientation, sizeof orientation) != 0)
        tag++;
    return tag;
}

fl_orientation fl_exif_orientation(const uint8_t *bytes, size_t size)
{
    size_t skipped = fl_exif_has_prefix(bytes, size) ? sizeof prefix : 0;
    return fl_orientation_of_tag(orientation_tag(bytes + skipped, size - skipped));
}

fl_exif_block fl_exif_block_for(fl_orientation orientation)
{
    uint8_t tag = (uint8_t)fl_orientation_tag(orientation);
    const uint8_t header[] = { 'M', 'M', 0, '*', 0, 0, 0, HEADER_SIZE };
    /* Its count of entries, and the one. The zeros after it say that no other directory follows. */
    const uint8_t directory[] = {
        0, 1, ORIENTATION_TAG >> 8, ORIENTATION_TAG & 0xff, 0, TYPE_SHORT, 0, 0, 0, 1, 0, tag
    };
    fl_exif_block block = { 0 };
    memcpy(mempcpy(mempcpy(block.bytes, prefix, sizeof prefix), header, sizeof header), directory,
           sizeof directory);
    return block;
}

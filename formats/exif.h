/* The orientation tag of an EXIF block. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* How to set an image upright: reverse its stored rows and columns as given, and then swap the two. */
typedef struct fl_orientation {
    bool bottom_up, right_to_left, transposed;
} fl_orientation;

/* Whether a block starts with "Exif\0\0", as it does in a JPEG. */
bool fl_exif_has_prefix(const uint8_t *bytes, size_t size);

/* With or without that prefix. A damaged block, or one with no valid tag, asks for no change. */
fl_orientation fl_exif_orientation(const uint8_t *bytes, size_t size);

/* The tag's values are 1 to 8, and any other asks for no change. */
fl_orientation fl_orientation_of_tag(size_t tag);
int fl_orientation_tag(fl_orientation orientation);

#define FL_EXIF_PREFIX_SIZE 6

typedef struct fl_exif_block {
    uint8_t bytes[32];
} fl_exif_block;

/* With the prefix, and that one tag. */
fl_exif_block fl_exif_block_for(fl_orientation orientation);

static inline bool fl_is_upright(fl_orientation orientation)
{
    return !orientation.bottom_up && !orientation.right_to_left && !orientation.transposed;
}

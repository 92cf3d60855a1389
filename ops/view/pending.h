/* Inside a view. Only this folder looks here. */
#pragma once

#include "model/node.h"
#include "ops/view/filter.h"
#include "ops/view/view.h"

/* The steps apply in the order of the fields. A view is never changed once a tensor points to it. */
typedef struct fl_view {
    unsigned held; /* FL_AMENDS_* */

    /* A JPEG file if FL_AMENDS_DECODE is held, and otherwise pixels. */
    const uint8_t *data;
    size_t size;
    const fl_node *decoder; /* To blame for a bad file. */
    fl_extent stored;       /* The file's size, before `orientation` makes it the source. */
    int halvings;           /* Already applied to that size. */
    fl_orientation orientation;
    fl_dtype dtype;
    int channels;
    int64_t full_width;

    /* With FL_AMENDS_RESAMPLE: where resampling.from lies in the source. */
    int64_t source_top, source_left;
    fl_resampling resampling;

    fl_box window;   /* Of the resampled image if there is one, and otherwise of the source. */
    bool flipped[2]; /* By fl_direction. */

    /* With FL_AMENDS_BORDER: the whole, where the window starts in it, and one of its rows with only the
     * fill. */
    fl_extent canvas;
    int64_t margins[2]; /* By fl_direction. */
    const void *filled;

    /* With FL_AMENDS_TABLE: FL_TABLE_LENGTH values of the tensor's type, for all channels or for each. */
    const void *table;
    int table_channels;

    const fl_tensor *planes; /* With FL_AMENDS_STACK, and then instead of all the rest. */
} fl_view;

/*
 * Make `*image` a tensor with a view of its own that can take the amendments `next`, rendering it first if
 * it must be. It has two or three dimensions.
 */
FL_NODISCARD fl_status fl_view_amend(fl_tensor *image, unsigned next, fl_context *context);

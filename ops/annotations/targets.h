/* The parameters by which an op names its image's annotations. */
#pragma once

#include "model/annotation.h"
#include "model/node.h"

typedef struct fl_targets {
    fl_texts masks, boxes, box_labels;
    int64_t mask_fill;
    fl_texts instance_masks, keypoints; /* Only `annotate` has these and the next. */
    fl_ints flip_pairs;
} fl_targets;

#define FL_TARGET_PARAM(kind, type, field, ...) FL_PARAM_AT(kind, type, #field, targets.field, __VA_ARGS__)

/* For an fl_targets field named `targets`. The further arguments go to each parameter. */
#define FL_TARGET_PARAMS_WITH(type, ...)                                                                     \
    FL_TARGET_PARAM(                                                                                         \
        TEXTS, type, masks, .names_columns = true,                                                           \
        .help =                                                                                              \
            "Columns of the image's size that move with it from here on, by nearest-neighbour sampling.",    \
        __VA_ARGS__),                                                                                        \
        FL_TARGET_PARAM(INT, type, mask_fill, .preset = "0",                                                 \
                        .help = "What masks hold where the image is filled with a constant. Unless it is "   \
                                "given, a mask keeps the value that it was annotated with.",                 \
                        __VA_ARGS__),                                                                        \
        FL_TARGET_PARAM(TEXTS, type, boxes, .names_columns = true,                                           \
                        .help =                                                                              \
                            "Columns of [N, 4] boxes, as x1, y1, x2, y2 in pixels, that move with the "      \
                            "image from here on. They are clipped to it, and dropped if nothing is left.",   \
                        __VA_ARGS__),                                                                        \
        FL_TARGET_PARAM(                                                                                     \
            TEXTS, type, box_labels, .names_columns = true,                                                  \
            .help = "Columns with one entry for each box of the first `boxes` column, dropped with it.",     \
            __VA_ARGS__)

#define FL_TARGET_PARAMS(type) FL_TARGET_PARAMS_WITH(type, .is_addition = false)
#define FL_ADDED_TARGET_PARAMS(type) FL_TARGET_PARAMS_WITH(type, .is_addition = true)

/* One that names nothing if the node has no such parameters. */
const fl_targets *fl_node_targets(const fl_node *node);

int fl_targets_count(const fl_targets *targets);

/* The name of one of the columns, and what it is. It has no `image` yet, and `boxes` only if those are named.
 */
const char *fl_target_at(const fl_targets *targets, int number, fl_annotation *annotation);

/* The stored value of a node's parameter; NULL if it has none of this name. */
const void *fl_node_value(const fl_node *node, const char *name);

/* COCO's file of annotations, read in one pass and a piece at a time. Only what is wanted is kept. */
#pragma once

#include "formats/inflate.h"
#include "formats/instances.h"

typedef struct fl_coco_image {
    int64_t id;
    const char *file_name;
    fl_extent extent; /* 0 where it is not given. */
    bool has_id;
} fl_coco_image;

typedef struct fl_coco_category {
    int64_t id;
    const char *name;
    const char **keypoints;
    size_t keypoint_count;
    bool has_id;
} fl_coco_category;

typedef struct fl_coco_wishes {
    bool outlines;       /* Polygons are kept as fl_polygon_coordinate() gives them, */
    bool outlines_as_is; /* or else as floats, and so are run lengths. */
    bool keypoints, captions;
    bool only_first; /* Stop once there is an image and an annotation. */
} fl_coco_wishes;

/* Start zeroed. It must last as long as the arena. */
typedef struct fl_coco {
    fl_pile images, categories;
    fl_pile instances, words; /* A panoptic annotation gives an instance for each of its segments. */
    bool has_text_ids;        /* An id that is no whole number has become a hash of its text. */
} fl_coco;

/* The message of FL_ERR_DATA gives only the cause. So it is if `input` fails, which then knows better. */
FL_NODISCARD fl_status fl_coco_parse(fl_byte_input input, fl_coco_wishes wishes, fl_arena *arena,
                                     fl_coco *out, fl_error *err);

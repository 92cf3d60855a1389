/* Telling what a sample's columns are: images, annotations, or words for a caption. */
#pragma once

#include "cli/preview/array.h"

enum {
    MOST_VIEWS = 16,
    MOST_MASKS = 4,
    CAPTION_LINES = 2,
    CAPTION_BYTES = 200
};

typedef struct picture {
    array values;
    int64_t height, width, channels;
    bool is_planar;
    double scale[3], shift[3]; /* To levels from 0 to 255. */
} picture;

/* Annotations go with the first view. */
typedef struct sample {
    picture views[MOST_VIEWS], masks[MOST_MASKS];
    int view_count, mask_count;
    array boxes, box_labels, instance_masks, keypoints; /* No `name` if there are none. */
    char caption[CAPTION_LINES][CAPTION_BYTES];
} sample;

/* `plan` is the job's description. The sample borrows from the batch. */
void sample_read(sample *out, const fl_value *plan, const fl_batch *batch, int64_t index);

double picture_at(const picture *image, int64_t y, int64_t x, int64_t channel);

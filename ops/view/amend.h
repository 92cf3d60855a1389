/*
 * How ops change an image. `in` may be pending, and `out` is usually left so. `out` is another tensor:
 * zeroed, or an op's output. Except where it says otherwise, `in` has passed fl_check_image().
 */
#pragma once

#include "model/node.h"
#include "ops/view/filter.h"
#include "ops/view/view.h"

#define FL_MAX_IMAGE_CHANNELS 1024

typedef enum fl_direction {
    FL_VERTICAL,
    FL_HORIZONTAL
} fl_direction;

/* A function of each element's value and channel. */
typedef struct fl_value_map {
    fl_dtype dtype;   /* Of the results. */
    int channels;     /* 1 if it treats all alike. */
    int channel_axis; /* Otherwise the dimension that has this size. */
    const void *state;
    void (*convert)(const struct fl_value_map *map, int channel, void *out, const void *in, fl_dtype in_type,
                    size_t count);
} fl_value_map;

/*
 * `in` holds the bytes of a file. `decoder` is blamed for damage that only rendering finds. With
 * `reads_exif`, `found` has the file's orientation whether or not that is applied.
 */
FL_NODISCARD fl_status fl_view_decode(const fl_tensor *in, fl_decoding decoding, const fl_node *decoder,
                                      bool reads_exif, fl_picture *found, fl_tensor *out,
                                      fl_context *context);

/* `box` lies within the image. */
FL_NODISCARD fl_status fl_view_crop(const fl_tensor *in, fl_box box, fl_tensor *out, fl_context *context);

FL_NODISCARD fl_status fl_view_resample(const fl_tensor *in, fl_extent to, fl_filter filter, fl_tensor *out,
                                        fl_context *context);

FL_NODISCARD fl_status fl_view_flip(const fl_tensor *in, fl_direction direction, fl_tensor *out,
                                    fl_context *context);

/* `canvas` holds all of the image. `filled` is a row of its width, and lasts as long as the row does. */
FL_NODISCARD fl_status fl_view_border(const fl_tensor *in, fl_box canvas, const void *filled, fl_tensor *out,
                                      fl_context *context);

/* [N, H, W] of N images, which may be pending and last as long as the row does; and the way back. */
FL_NODISCARD fl_status fl_view_stack(const fl_tensor *planes, const fl_type *type, fl_tensor *out,
                                     fl_context *context);
FL_NODISCARD fl_status fl_view_unstack(fl_tensor stack, const fl_tensor **planes, fl_context *context);

/* `in` is any array of numbers. */
FL_NODISCARD fl_status fl_view_map(const fl_tensor *in, const fl_value_map *map, fl_tensor *out,
                                   fl_context *context);

/* [..., H, W, C] becomes [..., C, H, W], and [H, W] becomes [1, H, W]. `in` is any such array of numbers. */
FL_NODISCARD fl_status fl_view_channels_first(const fl_tensor *in, fl_tensor *out, fl_context *context);

/* The type that it gives. */
fl_type fl_type_channels_first(const fl_type *type);

/* Whether an array of this type is of a size that a view can hold. */
bool fl_view_can_hold(const fl_type *type);

static inline fl_extent fl_extent_of(const fl_type *image)
{
    return (fl_extent){ image->shape[0], image->shape[1] };
}

static inline int64_t fl_channels_of(const fl_type *image)
{
    return image->rank == 3 ? image->shape[2] : 1;
}

/*
 * Checks on an op's input, for fl_require(). They accept whatever a schema leaves unknown. A failure is
 * FL_ERR_DATA, but a wrong layout is FL_ERR_JOB even in a row, since `on_error` would skip them all.
 */
#pragma once

#include "formats/image.h"
#include "model/op.h"

FL_NODISCARD fl_status fl_check_numbers(const fl_type *type, fl_error *err);
FL_NODISCARD fl_status fl_check_uint8(const fl_type *type, fl_error *err);

/* Numbers in two or more dimensions: an image, or a batch of them. */
FL_NODISCARD fl_status fl_check_images(const fl_type *type, fl_error *err);

/* One image, as [H, W] or [H, W, C]. */
FL_NODISCARD fl_status fl_check_image(const fl_type *type, fl_error *err);

/* The same without guessing at the layout: for a mask, which is held to its image's size instead. */
FL_NODISCARD fl_status fl_check_image_any_layout(const fl_type *type, fl_error *err);

/* Given an image's three sizes from either end: whether the first can only be its channels. */
bool fl_looks_like_channels(int64_t size, int64_t middle, int64_t other_end);

/* Refuses [..., C, H, W], which an op would otherwise change along the wrong dimensions. */
FL_NODISCARD fl_status fl_check_column_channels_last(const fl_column *column, fl_error *err);

FL_NODISCARD fl_status fl_check_unbatched(const fl_binding *binding, fl_error *err);

/* Bind an op that requires [H, W] or [..., H, W, C], and turns it into [..., C, H, W]. */
FL_NODISCARD fl_status fl_bind_channels_first(fl_binding *binding, fl_error *err);

/* The bytes of one file. */
FL_NODISCARD fl_status fl_check_encoded(const fl_type *type, fl_error *err);

/* Whether a schema's column looks like files that are yet to be decoded. */
bool fl_type_looks_encoded(const fl_type *type);

/* Bind an op that requires one image and gives one of this size, where FL_ANY_SIZE is allowed. */
FL_NODISCARD fl_status fl_bind_image(fl_binding *binding, fl_extent size, fl_error *err);

/* The same for an op that keeps the size. It serves as a definition's `bind`. */
FL_NODISCARD fl_status fl_bind_same_image(const void *params, fl_binding *binding, fl_error *err);

/* The same for one uint8 image, grey or RGB, as the colour ops take. */
FL_NODISCARD fl_status fl_bind_colour_image(const void *params, fl_binding *binding, fl_error *err);

/* The same for the adjustments that also take float32. */
FL_NODISCARD fl_status fl_bind_adjustment(const void *params, fl_binding *binding, fl_error *err);

/* Give the output this element type, for an op that takes arrays of any rank. Only images have views. */
void fl_bind_elements(fl_binding *binding, fl_dtype dtype);

/* The height and width of an op's input, where known. */
fl_extent fl_bound_extent(const fl_binding *binding);

/* For a job that decodes the wrong column: which ones hold images. NULL if that at `slot` does, or none. */
const char *fl_advise_on_images(const fl_schema *schema, int slot, fl_arena *arena);

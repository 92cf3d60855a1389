/* Questions that take every image codec to answer. */
#pragma once

#include "base/arena.h"
#include "formats/image.h"

/* Whether bytes that could be anything start as an image that can be decoded, by more than could be chance.
 */
bool fl_image_is_evident(const uint8_t *bytes, size_t size);

/* The same, but a JPEG, PNG or WebP needs only its first bytes. */
bool fl_image_is_likely(const uint8_t *bytes, size_t size);

/* A file's size as stored, whatever its EXIF orientation. It is not decoded. */
FL_NODISCARD fl_status fl_image_measure(const uint8_t *bytes, size_t size, fl_extent *extent, fl_error *err);

/* All that its header tells, with the file's own channels, of which a palette of colours has 3. */
FL_NODISCARD fl_status fl_image_inspect(const uint8_t *bytes, size_t size, fl_picture *header, fl_error *err);

/* The pixels are in `arena`. A JPEG gets none, since formats/jpeg.h decodes only the region that is needed.
 */
FL_NODISCARD fl_status fl_image_decode(const uint8_t *bytes, size_t size, fl_decoding decoding,
                                       fl_arena *arena, fl_picture *picture, fl_error *err);

/* Of the libraries, for a fingerprint. */
const char *fl_image_codec_versions(void);

/* Whether a picture in FL_MODE_RGBA has no transparent pixel. */
bool fl_picture_is_opaque(const fl_picture *picture);

/*
 * What `decoding` loses of a file that decodes: "transparency", "an animation" and so on, or NULL. An alpha
 * channel that is opaque everywhere is no loss, and telling takes another decoding, into `arena`.
 */
FL_NODISCARD fl_status fl_image_beyond_rgb(const uint8_t *bytes, size_t size, fl_decoding decoding,
                                           fl_arena *arena, const char **what, fl_error *err);

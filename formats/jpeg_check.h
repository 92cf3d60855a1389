/* Looking for damage inside a JPEG's compressed data. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/*
 * Read all of a file that fl_jpeg_measure() accepted, to find damage that decoding passes over in silence.
 * FL_ERR_DATA if it does not decode, or has lost pixels. A flaw that costs none is left in `remark`, which is
 * otherwise not written.
 */
FL_NODISCARD fl_status fl_jpeg_check(const uint8_t *bytes, size_t size, fl_error *remark, fl_error *err);

/* For a file without an end marker: FL_ERR_DATA unless it is sure to lack nothing else. */
FL_NODISCARD fl_status fl_jpeg_check_complete(const uint8_t *bytes, size_t size, fl_error *err);

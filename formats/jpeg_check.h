/* Looking for damage inside a JPEG's compressed data, which decoding passes over in silence. */
#pragma once

#include "formats/image.h"

/*
 * Read all of a file that fl_jpeg_measure() accepted. FL_ERR_DATA if it does not decode, or has lost pixels.
 * A flaw that costs none is left in `remark`, which is otherwise not written.
 */
FL_NODISCARD fl_status fl_jpeg_check(const uint8_t *bytes, size_t size, fl_error *remark, fl_error *err);

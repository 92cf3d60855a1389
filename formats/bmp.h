/* BMP: palettes, run lengths and bit fields, with any of Windows' and OS/2's headers. */
#pragma once

#include "formats/raster.h"

fl_raster_reader fl_bmp_read;

/* Whether more than its first two letters say so. */
bool fl_bmp_is_evident(const uint8_t *bytes, size_t size);

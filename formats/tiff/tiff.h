/* TIFF and BigTIFF: the first page, in strips or tiles. It is always set upright, as Pillow and OpenCV do. */
#pragma once

#include "formats/raster.h"

fl_raster_reader fl_tiff_read;

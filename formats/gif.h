/* GIF, through giflib. Of an animation, the first frame. */
#pragma once

#include "formats/raster.h"

fl_raster_reader fl_gif_read;

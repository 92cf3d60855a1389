/* PBM, PGM and PPM, in binary or as text. Netpbm's own library ends the process on a bad file. */
#pragma once

#include "formats/raster.h"

fl_raster_reader fl_pnm_read;

/* Whether it is a binary one of just the size that its header gives. Text could be anything. */
bool fl_pnm_is_evident(const uint8_t *bytes, size_t size);

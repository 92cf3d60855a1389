/*
 * Huffman decoding for ordinary JPEGs, in place of libjpeg's, where most of the time goes. It gives the same
 * coefficients, and only steps over the blocks that a region does not need. libjpeg does everything else.
 */
#pragma once

#include <stdio.h>

#include <jpeglib.h>

#include "base/arena.h"

/*
 * Call after jpeg_start_decompress() and jpeg_crop_scanline(), whose left edge this takes, with the whole
 * file in memory. Files with several scans or arithmetic coding stay with libjpeg. It uses info->client_data.
 * False when memory runs out.
 */
FL_NODISCARD bool fl_jpeg_take_over_huffman(struct jpeg_decompress_struct *info, JDIMENSION left,
                                            fl_arena *arena);

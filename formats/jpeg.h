/* JPEG, a region at a time. A region's pixels are exactly those of the full decode. */
#pragma once

#include "base/arena.h"
#include "formats/image.h"

typedef struct fl_jpeg fl_jpeg;

/* From the picture that fl_jpeg_measure() gave. */
typedef struct fl_jpeg_form {
    int channels; /* 1 for gray, 3 for RGB or 4 for CMYK. */
    int halvings;
} fl_jpeg_form;

/* Read the header, and refuse a file that is cut short. The picture gets no pixels. */
FL_NODISCARD fl_status fl_jpeg_measure(const uint8_t *bytes, size_t size, fl_decoding decoding,
                                       fl_picture *picture, fl_error *err);

/*
 * Start decoding a region of a file that fl_jpeg_measure() accepted. Whether this or a later call fails
 * does not depend on the region. `slack` readable bytes follow every row. After success, call fl_jpeg_close()
 * before `arena` is reset.
 */
FL_NODISCARD fl_status fl_jpeg_open(const uint8_t *bytes, size_t size, fl_box region, fl_jpeg_form form,
                                    size_t slack, fl_arena *arena, fl_jpeg **out, fl_error *err);

/* Row `y` of the region, valid until the next call. Rows may be left out, but `y` never goes back. */
FL_NODISCARD fl_status fl_jpeg_row(fl_jpeg *jpeg, int64_t y, const uint8_t **row);

/* Accepts NULL. */
void fl_jpeg_close(fl_jpeg *jpeg);

const char *fl_jpeg_version(void);

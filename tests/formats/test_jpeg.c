#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <jpeglib.h>

#include "base/numbers.h"
#include "base/random.h"
#include "formats/jpeg.h"

enum {
    HEIGHT = 83,
    WIDTH = 117,
    ROW_SIZE = WIDTH * FL_RGB_CHANNELS
};

typedef enum coding {
    BASELINE,
    RESTARTS,
    PROGRESSIVE,
    FIRST_SCAN_ONLY, /* libjpeg smooths the blocks of such a file. */
    CODINGS
} coding;

static fl_random generator;

static unsigned char *encode_noise(int horizontal, int vertical, coding kind, unsigned long *size)
{
    static const jpeg_scan_info averages = { .comps_in_scan = 3, .component_index = { 0, 1, 2 } };
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct info = { .err = jpeg_std_error(&errors) };
    unsigned char *file = NULL;
    jpeg_create_compress(&info);
    jpeg_mem_dest(&info, &file, size);
    info.image_height = HEIGHT;
    info.image_width = WIDTH;
    info.input_components = FL_RGB_CHANNELS;
    info.in_color_space = JCS_RGB;
    jpeg_set_defaults(&info);
    info.comp_info[0].h_samp_factor = horizontal;
    info.comp_info[0].v_samp_factor = vertical;
    jpeg_set_quality(&info, 60 + (int)fl_random_below(&generator, 41), TRUE);
    info.optimize_coding = (boolean)fl_random_below(&generator, 2);
    info.restart_interval = kind == RESTARTS ? 3 : 0;
    if (kind == PROGRESSIVE)
        jpeg_simple_progression(&info);
    if (kind == FIRST_SCAN_ONLY) {
        info.scan_info = &averages;
        info.num_scans = 1;
    }
    jpeg_start_compress(&info, TRUE);
    for (int y = 0; y < HEIGHT; y++) {
        JSAMPLE row[ROW_SIZE];
        for (int i = 0; i < ROW_SIZE; i++)
            row[i] = (JSAMPLE)fl_random_bits(&generator);
        jpeg_write_scanlines(&info, &(JSAMPROW){ row }, 1);
    }
    jpeg_finish_compress(&info);
    jpeg_destroy_compress(&info);
    return file;
}

static void stay_quiet(j_common_ptr info)
{
}

static void decode_with_libjpeg_alone(const unsigned char *file, size_t size, int halvings,
                                      uint8_t image[][ROW_SIZE])
{
    struct jpeg_error_mgr errors;
    struct jpeg_decompress_struct info = { .err = jpeg_std_error(&errors) };
    errors.output_message = stay_quiet;
    jpeg_create_decompress(&info);
    jpeg_mem_src(&info, file, size);
    jpeg_read_header(&info, TRUE);
    info.scale_denom = 1U << halvings;
    jpeg_start_decompress(&info);
    for (JDIMENSION y = 0; y < info.output_height; y++)
        jpeg_read_scanlines(&info, &(JSAMPROW){ image[y] }, 1);
    jpeg_destroy_decompress(&info);
}

/* Into the region's place in `image`. */
static void decode_region(const unsigned char *file, size_t size, int halvings, fl_box region,
                          uint8_t image[][ROW_SIZE])
{
    fl_arena arena = { 0 };
    fl_error err;
    fl_jpeg *jpeg;
    fl_status status =
        fl_jpeg_open(file, size, region, (fl_jpeg_form){ FL_RGB_CHANNELS, halvings }, 0, &arena, &jpeg, &err);
    for (int64_t y = 0; y < region.height && status == FL_OK; y++) {
        const uint8_t *row;
        status = fl_jpeg_row(jpeg, y, &row);
        if (status == FL_OK)
            memcpy(image[region.top + y] + region.left * FL_RGB_CHANNELS, row,
                   (size_t)region.width * FL_RGB_CHANNELS);
    }
    fl_jpeg_close(jpeg);
    fl_arena_free(&arena);
    if (status != FL_OK)
        cr_assert_fail("%s", err.message);
}

static void compare_regions(int horizontal, int vertical, coding kind, int halvings)
{
    static uint8_t whole[HEIGHT][ROW_SIZE], patched[HEIGHT][ROW_SIZE];
    unsigned long size = 0;
    unsigned char *file = encode_noise(horizontal, vertical, kind, &size);
    decode_with_libjpeg_alone(file, size, halvings, whole);
    memcpy(patched, whole, sizeof whole);
    int64_t height = fl_divide_up(HEIGHT, 1 << halvings), width = fl_divide_up(WIDTH, 1 << halvings);
    for (int trial = 0; trial < WIDTH; trial++) {
        fl_box region = { .top = trial % height, .left = trial % width };
        region.height = 1 + fl_random_below(&generator, height - region.top);
        region.width = 1 + fl_random_below(&generator, trial % 3 ? width - region.left : 1);
        decode_region(file, size, halvings, region, patched);
        if (memcmp(patched, whole, sizeof whole) != 0)
            cr_assert_fail("sampling %dx%d, coding %d, %d halvings, trial %d", horizontal, vertical, kind,
                           halvings, trial);
    }
    free(file);
}

Test(jpeg, regions_equal_the_full_decode_for_every_sampling_coding_and_scale)
{
    static const int samplings[][2] = { { 1, 1 }, { 2, 1 }, { 1, 2 }, { 2, 2 },
                                        { 4, 1 }, { 4, 2 }, { 1, 4 }, { 3, 2 } };
    for (size_t i = 0; i < sizeof samplings / sizeof *samplings; i++)
        for (coding kind = BASELINE; kind < CODINGS; kind++)
            for (int halvings = 0; halvings <= 3; halvings++)
                compare_regions(samplings[i][0], samplings[i][1], kind, halvings);
}

/* Somewhere past the header: a wrong byte, a restart marker out of turn, an early end, or no valid code. */
static void damage(unsigned char *file, size_t size, int kind)
{
    unsigned char *at = file + size / 4 + fl_random_below(&generator, (int64_t)size * 3 / 4 - 12);
    while (at[-1] == 0xff)
        at--;
    if (kind == 0)
        at[0] = (unsigned char)fl_random_below(&generator, 0xff);
    else if (kind == 1)
        memcpy(at, (unsigned char[]){ 0xff, JPEG_RST0 + fl_random_below(&generator, 8) }, 2);
    else if (kind == 2)
        memcpy(at, (unsigned char[]){ 0xff, JPEG_EOI }, 2);
    else
        memcpy(at, (unsigned char[]){ 0xff, 0, 0xff, 0, 0xff, 0, 0xff, 0 }, 8);
}

Test(jpeg, damaged_scans_give_the_pixels_that_libjpeg_gives)
{
    static uint8_t want[HEIGHT][ROW_SIZE], got[HEIGHT][ROW_SIZE];
    for (int trial = 0; trial < 800; trial++) {
        unsigned long size = 0;
        int sampling = 1 + trial / 8 % 2;
        unsigned char *file = encode_noise(sampling, sampling, trial / 4 % 2 ? RESTARTS : BASELINE, &size);
        damage(file, size, trial % 4);
        decode_with_libjpeg_alone(file, size, 0, want);
        decode_region(file, size, 0, (fl_box){ 0, 0, HEIGHT, WIDTH }, got);
        free(file);
        if (memcmp(want, got, sizeof want) != 0)
            cr_assert_fail("trial %d", trial);
    }
}

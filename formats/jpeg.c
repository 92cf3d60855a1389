#include "formats/jpeg.h"

#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include <jpeglib.h>

#include <jerror.h>

#include "base/numbers.h"
#include "formats/jpeg_check.h"
#include "formats/jpeg_huffman.h"

enum {
    /* Upsampled chroma depends on its neighbours, which libjpeg lacks at the sides of a region. */
    CHROMA_MARGIN = 16,
    CMYK_CHANNELS = 4,
    MOST_HALVINGS = 3,
    STRIP_ROWS = 8,
    /* libjpeg-turbo writes aligned rows past the CPU's caches, and we are about to read them. */
    STRIP_MISALIGNMENT = 8
};

/* libjpeg keeps a file's tables for the next one, so every file gets a new decompressor. */
struct fl_jpeg {
    struct jpeg_decompress_struct info; /* First, so that libjpeg's callbacks can find the rest. */
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    jmp_buf escape;
    fl_status failure;
    fl_error *err;

    fl_box region;
    fl_jpeg_form form;
    size_t left_margin;         /* Bytes before the region, in each row. */
    JSAMPROW strip[STRIP_ROWS]; /* Ends at info.output_scanline. */
    int64_t strip_top;
};

static fl_status fail_truncated(fl_error *err)
{
    return fl_fail(err, FL_ERR_DATA,
                   "the JPEG is truncated: it stops before its end marker; fetch it again or remove it");
}

static _Noreturn void escape(fl_jpeg *jpeg, fl_status failure)
{
    jpeg->failure = failure;
    longjmp(jpeg->escape, 1);
}

static void on_error(j_common_ptr info)
{
    fl_jpeg *jpeg = (fl_jpeg *)info;
    if (info->err->msg_code == JERR_OUT_OF_MEMORY)
        escape(jpeg, fl_fail_memory(jpeg->err));
    if (info->err->msg_code == JERR_BAD_PRECISION)
        escape(jpeg,
               fl_fail(jpeg->err, FL_ERR_DATA, "%d-bit JPEG is not supported; %s", jpeg->info.data_precision,
                       fl_image_map_advice("imagecodecs.jpeg8_decode(b)").message));
    char reason[JMSG_LENGTH_MAX];
    info->err->format_message(info, reason);
    escape(jpeg,
           fl_fail(jpeg->err, FL_ERR_DATA, "the JPEG cannot be decoded (%s); replace or remove it", reason));
}

/* Other warnings come only from the rows that happen to be decoded, so they must not fail the image. */
static void on_message(j_common_ptr info, int level)
{
    fl_jpeg *jpeg = (fl_jpeg *)info;
    if (info->err->msg_code == JWRN_JPEG_EOF)
        escape(jpeg, fail_truncated(jpeg->err));
}

static void on_progress(j_common_ptr info)
{
    fl_jpeg *jpeg = (fl_jpeg *)info;
    if (jpeg->info.input_scan_number > FL_MAX_JPEG_SCANS)
        escape(jpeg, fl_fail(jpeg->err, FL_ERR_DATA,
                             "the JPEG has more scans than the limit of %d; encode it again or remove it",
                             FL_MAX_JPEG_SCANS));
}

static void read_header(fl_jpeg *jpeg, const uint8_t *bytes, size_t size, bool keeps_exif)
{
    jpeg->info.err = jpeg_std_error(&jpeg->errors);
    jpeg->errors.error_exit = on_error;
    jpeg->errors.emit_message = on_message;
    jpeg_create_decompress(&jpeg->info);
    jpeg->progress.progress_monitor = on_progress;
    jpeg->info.progress = &jpeg->progress;
    jpeg_mem_src(&jpeg->info, bytes, size);
    if (keeps_exif)
        jpeg_save_markers(&jpeg->info, JPEG_APP0 + 1, UINT16_MAX);
    jpeg_read_header(&jpeg->info, TRUE);
    /* libjpeg-turbo 3 reads such a header without complaint. */
    if (jpeg->info.data_precision != 8)
        ERREXIT1(&jpeg->info, JERR_BAD_PRECISION, jpeg->info.data_precision);
}

/* The header has been read, so any thumbnail's marker is behind us. Junk may follow the real one. */
static bool has_end_marker(const struct jpeg_source_mgr *source)
{
    const uint8_t *rest = source->next_input_byte, *at = rest + source->bytes_in_buffer;
    while ((at = memrchr(rest, JPEG_EOI, (size_t)(at - rest))) && at > rest)
        if (at[-1] == 0xff)
            return true;
    return false;
}

/* For a file that has been found complete without one. */
static bool supply_end_marker(struct jpeg_source_mgr *source, fl_arena *arena)
{
    static const uint8_t end_marker[] = { 0xff, JPEG_EOI };
    uint8_t *copy = fl_arena_alloc(arena, source->bytes_in_buffer + sizeof end_marker);
    if (!copy)
        return false;
    memcpy(mempcpy(copy, source->next_input_byte, source->bytes_in_buffer), end_marker, sizeof end_marker);
    source->next_input_byte = copy;
    source->bytes_in_buffer += sizeof end_marker;
    return true;
}

/* XMP has the same marker, and may come first. */
static fl_orientation orientation_in(jpeg_saved_marker_ptr marker)
{
    while (marker && !fl_exif_has_prefix(marker->data, marker->data_length))
        marker = marker->next;
    return marker ? fl_exif_orientation(marker->data, marker->data_length) : (fl_orientation){ 0 };
}

static int channels_for(fl_pixel_mode mode, J_COLOR_SPACE own)
{
    if (mode == FL_MODE_GRAY || (mode == FL_MODE_UNCHANGED && own == JCS_GRAYSCALE))
        return 1;
    return mode == FL_MODE_UNCHANGED && own == JCS_CMYK ? CMYK_CHANNELS : FL_RGB_CHANNELS;
}

static int halvings_for(fl_extent stored, int64_t min_size)
{
    int halvings = 0;
    while (min_size > 0 && halvings < MOST_HALVINGS &&
           FL_MIN(stored.height, stored.width) >> (halvings + 1) >= min_size)
        halvings++;
    return halvings;
}

static fl_status measure(fl_jpeg *jpeg, const uint8_t *bytes, size_t size, fl_decoding decoding,
                         fl_picture *picture)
{
    if (setjmp(jpeg->escape))
        return jpeg->failure;
    read_header(jpeg, bytes, size, decoding.apply_exif);
    fl_extent stored = { jpeg->info.image_height, jpeg->info.image_width };
    int halvings = halvings_for(stored, decoding.min_size);
    *picture = (fl_picture){ .extent = { fl_divide_up(stored.height, 1 << halvings),
                                         fl_divide_up(stored.width, 1 << halvings) },
                             .halvings = halvings,
                             .channels = channels_for(decoding.mode, jpeg->info.out_color_space),
                             .dtype = FL_U8,
                             .orientation = orientation_in(jpeg->info.marker_list),
                             .traits = { 8 } };
    fl_status status = fl_image_check_stored(stored, decoding, jpeg->err);
    if (status != FL_OK || has_end_marker(jpeg->info.src))
        return status;
    /* Without the marker only reading all of it tells, and the answer must not depend on the crop. */
    status = decoding.as_pillow ? FL_ERR_DATA : fl_jpeg_check_complete(bytes, size, jpeg->err);
    return status == FL_ERR_DATA ? fail_truncated(jpeg->err) : status;
}

fl_status fl_jpeg_measure(const uint8_t *bytes, size_t size, fl_decoding decoding, fl_picture *picture,
                          fl_error *err)
{
    fl_jpeg jpeg = { .err = err };
    fl_status status = measure(&jpeg, bytes, size, decoding, picture);
    fl_jpeg_close(&jpeg);
    return status;
}

/* libjpeg estimates the coefficients that a progressive file leaves out from the surrounding blocks. */
static bool smooths_blocks(const struct jpeg_decompress_struct *info)
{
    for (int component = 0; info->coef_bits && component < info->num_components; component++)
        for (int i = 0; i < DCTSIZE2; i++)
            if (info->coef_bits[component][i] != 0)
                return true;
    return false;
}

/* When it scales a file with such rare sampling, libjpeg-turbo 2.1 takes a crop's chroma to be too narrow. */
static bool miscrops_chroma(const struct jpeg_decompress_struct *info)
{
    return info->scale_denom > 1 && FL_MAX(info->max_h_samp_factor, info->max_v_samp_factor) > 2;
}

static void narrow_to_region(fl_jpeg *jpeg, fl_arena *arena)
{
    struct jpeg_decompress_struct *info = &jpeg->info;
    fl_box region = jpeg->region;
    JDIMENSION left = 0;
    if (!smooths_blocks(info) && !miscrops_chroma(info)) {
        int margin = info->max_h_samp_factor > 1 ? CHROMA_MARGIN : 0;
        left = (JDIMENSION)FL_MAX(region.left - margin, 0);
        JDIMENSION width = (JDIMENSION)FL_MIN(region.left + region.width + margin, info->output_width) - left;
        jpeg_crop_scanline(info, &left, &width);
        if (!fl_jpeg_take_over_huffman(info, left, arena))
            escape(jpeg, fl_fail_memory(jpeg->err));
        if (region.top > 0)
            jpeg_skip_scanlines(info, (JDIMENSION)region.top);
    }
    jpeg->left_margin = (size_t)(region.left - left) * (size_t)jpeg->form.channels;
}

static fl_status start(fl_jpeg *jpeg, const uint8_t *bytes, size_t size, size_t slack, fl_arena *arena)
{
    if (setjmp(jpeg->escape))
        return jpeg->failure;
    struct jpeg_decompress_struct *info = &jpeg->info;
    read_header(jpeg, bytes, size, false);
    if (!has_end_marker(info->src) && !supply_end_marker(info->src, arena))
        return fl_fail_memory(jpeg->err);
    bool stays_gray = info->out_color_space == JCS_GRAYSCALE && jpeg->form.channels == 1;
    if (info->out_color_space != JCS_CMYK && !stays_gray)
        info->out_color_space = JCS_RGB;
    info->scale_denom = 1U << jpeg->form.halvings;
    /* A file of several scans is read to its end here. In a single scan, damage is only ever a warning. */
    jpeg_start_decompress(info);
    info->progress = NULL;
    narrow_to_region(jpeg, arena);

    size_t stride = fl_round_up((size_t)info->output_width * (size_t)info->output_components, FL_ALIGNMENT);
    uint8_t *strip = fl_arena_alloc(arena, STRIP_MISALIGNMENT + STRIP_ROWS * stride + slack);
    if (!strip)
        return fl_fail_memory(jpeg->err);
    for (int i = 0; i < STRIP_ROWS; i++)
        jpeg->strip[i] = strip + STRIP_MISALIGNMENT + (size_t)i * stride;
    return FL_OK;
}

fl_status fl_jpeg_open(const uint8_t *bytes, size_t size, fl_box region, fl_jpeg_form form, size_t slack,
                       fl_arena *arena, fl_jpeg **out, fl_error *err)
{
    *out = NULL;
    fl_jpeg *jpeg = fl_arena_new(arena, 1, sizeof *jpeg);
    if (!jpeg)
        return fl_fail_memory(err);
    jpeg->err = err;
    jpeg->region = region;
    jpeg->form = form;
    fl_status status = start(jpeg, bytes, size, slack, arena);
    if (status == FL_OK)
        *out = jpeg;
    else
        fl_jpeg_close(jpeg);
    return status;
}

/* In place. Adobe's files hold inverted inks, so 255 is no ink at all. */
static void cmyk_to_rgb(uint8_t *row, size_t width)
{
    for (size_t x = 0; x < width; x++) {
        unsigned black = row[4 * x + 3];
        for (size_t channel = 0; channel < FL_RGB_CHANNELS; channel++)
            row[FL_RGB_CHANNELS * x + channel] = (uint8_t)((row[4 * x + channel] * black + 127) / 255);
    }
}

/* In place, from what libjpeg gives to the channels asked for. */
static void convert_row(uint8_t *row, size_t width, int from, int to)
{
    for (size_t i = 0; to == CMYK_CHANNELS && i < width * CMYK_CHANNELS; i++)
        row[i] = (uint8_t)~row[i];
    if (from == CMYK_CHANNELS && to < from)
        cmyk_to_rgb(row, width);
    if (to == 1 && to < from)
        fl_rgb_to_gray(row, width);
}

static fl_status read_strip(fl_jpeg *jpeg)
{
    if (setjmp(jpeg->escape))
        return jpeg->failure;
    struct jpeg_decompress_struct *info = &jpeg->info;
    jpeg->strip_top = info->output_scanline;
    int64_t count = FL_MIN(STRIP_ROWS, jpeg->region.top + jpeg->region.height - jpeg->strip_top);
    for (int64_t done = 0; done < count;)
        done += jpeg_read_scanlines(info, jpeg->strip + done, (JDIMENSION)(count - done));
    for (int64_t i = 0; i < count; i++)
        convert_row(jpeg->strip[i], info->output_width, info->output_components, jpeg->form.channels);
    return FL_OK;
}

fl_status fl_jpeg_row(fl_jpeg *jpeg, int64_t y, const uint8_t **row)
{
    y += jpeg->region.top;
    while (y >= jpeg->info.output_scanline) {
        fl_status status = read_strip(jpeg);
        if (status != FL_OK)
            return status;
    }
    *row = jpeg->strip[y - jpeg->strip_top] + jpeg->left_margin;
    return FL_OK;
}

void fl_jpeg_close(fl_jpeg *jpeg)
{
    if (jpeg)
        jpeg_destroy_decompress(&jpeg->info);
}

#define QUOTED(text) #text
#define EXPANDED_AND_QUOTED(macro) QUOTED(macro)

/* The library has no call that gives its version, so this is the one built against. */
const char *fl_jpeg_version(void)
{
    return EXPANDED_AND_QUOTED(LIBJPEG_TURBO_VERSION);
}

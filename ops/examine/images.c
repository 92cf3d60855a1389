/* The facts of an image: its header, its soundness and its channels' moments. */
#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "formats/codecs.h"
#include "formats/jpeg.h"
#include "formats/jpeg_check.h"
#include "ops/examine/facts.h"

enum {
    /* A multiple of every channel count and of the vector width, so that each lane keeps to one channel. */
    LANES = 48,
    STEPS_THAT_FIT_32_BITS = 65536
};

typedef struct byte_sums {
    uint64_t values[LANES], squares[LANES];
    bool has_no_colours;
} byte_sums;

/* `bytes` start at a pixel. */
static void add_bytes(byte_sums *sums, const uint8_t *bytes, size_t size)
{
    while (size > 0) {
        uint32_t values[LANES] = { 0 }, squares[LANES] = { 0 };
        size_t steps = FL_MIN(size / LANES, STEPS_THAT_FIT_32_BITS - 1);
        for (size_t step = 0; step < steps; step++, bytes += LANES, size -= LANES) {
            for (int lane = 0; lane < LANES; lane++) {
                values[lane] += bytes[lane];
                squares[lane] += (uint16_t)(bytes[lane] * bytes[lane]);
            }
        }
        for (int lane = 0; size > 0 && size < LANES; lane++, bytes++, size--) {
            values[lane] += *bytes;
            squares[lane] += (uint32_t)(*bytes * *bytes);
        }
        for (int lane = 0; lane < LANES; lane++) {
            sums->values[lane] += values[lane];
            sums->squares[lane] += squares[lane];
        }
    }
}

static void set_moments(const byte_sums *sums, int channels, fl_facts *entry)
{
    double pixels = (double)(entry->shape[0] * entry->shape[1]);
    for (int channel = 0; channel < channels; channel++) {
        uint64_t values = 0, squares = 0;
        for (int lane = channel; lane < LANES; lane += channels) {
            values += sums->values[lane];
            squares += sums->squares[lane];
        }
        double mean = entry->mean[channel] = (double)values / pixels;
        entry->variance[channel] = FL_MAX((double)squares / pixels - mean * mean, 0);
    }
}

/* Each channel's average of (value - mean), or of its square. The mean starts as 0. */
static void average_deviations(const fl_tensor *pixels, const fl_facts *entry, bool squared, double *out)
{
    size_t count = fl_type_elements(&pixels->type), item_size = fl_type_item_size(&pixels->type);
    size_t channels = (size_t)entry->shape[2];
    double values[LANES], totals[FL_EXAMINED_CHANNELS] = { 0 };
    for (size_t done = 0; done < count; done += LANES) {
        size_t chunk = FL_MIN(count - done, LANES);
        fl_cast(values, FL_F64, (const char *)pixels->data + done * item_size, pixels->type.dtype, chunk);
        for (size_t i = 0; i < chunk; i++) {
            double deviation = values[i] - entry->mean[i % channels];
            totals[i % channels] += squared ? deviation * deviation : deviation;
        }
    }
    for (size_t channel = 0; channel < channels; channel++)
        out[channel] = totals[channel] / (double)(entry->shape[0] * entry->shape[1]);
}

void fl_examine_pixels(const fl_tensor *pixels, fl_facts *entry)
{
    if (pixels->type.dtype == FL_U8) {
        byte_sums sums = { 0 };
        add_bytes(&sums, pixels->data, pixels->size);
        set_moments(&sums, (int)entry->shape[2], entry);
    } else {
        average_deviations(pixels, entry, false, entry->mean);
        average_deviations(pixels, entry, true, entry->variance);
    }
}

static fl_status sum_jpeg(fl_span file, fl_extent extent, fl_arena *arena, byte_sums *sums, fl_error *err)
{
    fl_jpeg *jpeg;
    fl_status status =
        fl_jpeg_open(file.next, fl_span_size(file), (fl_box){ 0, 0, extent.height, extent.width },
                     (fl_jpeg_form){ FL_RGB_CHANNELS }, 0, arena, &jpeg, err);
    for (int64_t y = 0; y < extent.height && status == FL_OK; y++) {
        const uint8_t *row;
        status = fl_jpeg_row(jpeg, y, &row);
        if (status == FL_OK)
            add_bytes(sums, row, (size_t)extent.width * FL_RGB_CHANNELS);
    }
    fl_jpeg_close(jpeg);
    return status;
}

static fl_status look_at_jpeg(const fl_examine_params *params, fl_span file, fl_arena *arena,
                              const fl_picture *header, byte_sums *sums, fl_error *remark, fl_error *err)
{
    fl_status status = params->check ? fl_jpeg_check(file.next, fl_span_size(file), remark, err) : FL_OK;
    return status == FL_OK && params->moments ? sum_jpeg(file, header->extent, arena, sums, err) : status;
}

/* The pixels may correct the header. Floats and bands are sound too, though they have no RGB. */
static fl_status look_at_other(const fl_examine_params *params, fl_span file, fl_arena *arena,
                               fl_picture *header, byte_sums *sums, fl_error *err)
{
    size_t size = fl_span_size(file);
    fl_picture picture;
    fl_decoding decoding = { params->moments ? FL_MODE_RGB : FL_MODE_RGBA, .apply_exif = true };
    fl_status status = fl_image_decode(file.next, size, decoding, arena, &picture, err);
    if (status == FL_ERR_DATA) {
        decoding.mode = FL_MODE_UNCHANGED;
        status = fl_image_decode(file.next, size, decoding, arena, &picture, err);
    }
    if (status != FL_OK)
        return status;
    header->orientation = picture.orientation;
    if (decoding.mode == FL_MODE_RGBA)
        header->traits.has_transparency = !fl_picture_is_opaque(&picture);
    if (decoding.mode == FL_MODE_RGB)
        add_bytes(sums, picture.pixels,
                  (size_t)(picture.extent.height * picture.extent.width) * FL_RGB_CHANNELS);
    sums->has_no_colours = decoding.mode == FL_MODE_UNCHANGED;
    return FL_OK;
}

static void note_header(const fl_picture *header, fl_arena *scratch, fl_facts *entry)
{
    memcpy(entry->shape, (int64_t[]){ header->extent.height, header->extent.width, header->channels },
           sizeof entry->shape);
    entry->depth = header->dtype == FL_U8 || header->dtype == FL_U16
                       ? fl_arena_printf(scratch, "%d-bit", header->traits.bits)
                       : fl_dtype_name(header->dtype);
    entry->transparent = header->traits.has_transparency;
    entry->orientation = fl_orientation_tag(header->orientation);
}

fl_status fl_examine_image(const fl_facts_table *entries, fl_span file, fl_facts *entry)
{
    /* A record may hold a whole video's frames, so the pixels of later ones must not pile up in scratch. */
    fl_arena own = { 0 }, *scratch = &entries->context->scratch, *arena = entry->part > 0 ? &own : scratch;
    const fl_examine_params *params = entries->params;
    fl_error *err = &entries->context->error, remark;
    remark.message[0] = '\0';
    fl_picture header = { 0 };
    byte_sums sums = { 0 };
    const char *name = fl_image_format_name(file.next, fl_span_size(file));
    entry->format = name ? name : "unknown";
    fl_status status = fl_image_inspect(file.next, fl_span_size(file), &header, err);
    if (status == FL_OK && strcmp(entry->format, "JPEG") == 0)
        status = look_at_jpeg(params, file, arena, &header, &sums, &remark, err);
    else if (status == FL_OK && (params->check || params->moments))
        status = look_at_other(params, file, arena, &header, &sums, err);
    fl_arena_free(&own);
    if (status == FL_ERR_DATA)
        entry->problem = fl_arena_text(scratch, err->message, strlen(err->message));
    if (status != FL_OK)
        return status == FL_ERR_DATA ? FL_OK : status;
    if (remark.message[0])
        entry->remark = fl_arena_text(scratch, remark.message, strlen(remark.message));
    note_header(&header, scratch, entry);
    if (sums.has_no_colours)
        entry->mean[0] = NAN;
    else if (params->moments)
        set_moments(&sums, FL_RGB_CHANNELS, entry);
    return FL_OK;
}

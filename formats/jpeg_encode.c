#include <setjmp.h>
#include <stdio.h>

#include <jpeglib.h>

#include <jerror.h>

#include "base/numbers.h"
#include "formats/encode.h"

enum {
    STRIP_ROWS = 16,
    HEADER_BYTES = 1024,
    USUAL_PIXELS_PER_BYTE = 2
};

typedef struct encoder {
    struct jpeg_compress_struct info; /* First, so that libjpeg's callbacks can find the rest. */
    struct jpeg_error_mgr errors;
    struct jpeg_destination_mgr destination;
    jmp_buf escape;
    fl_arena *arena;
    fl_encoded *file;
} encoder;

static void on_error(j_common_ptr info)
{
    longjmp(((encoder *)info)->escape, 1);
}

static void on_message(j_common_ptr info, int level)
{
}

static boolean on_full(j_compress_ptr info)
{
    encoder *self = (encoder *)info;
    fl_encoded *file = self->file;
    file->size = file->capacity;
    size_t usual = (size_t)info->image_width * info->image_height / USUAL_PIXELS_PER_BYTE + HEADER_BYTES;
    if (!fl_encoded_grow(file, usual, self->arena))
        ERREXIT(info, JERR_OUT_OF_MEMORY);
    self->destination.next_output_byte = file->bytes + file->size;
    self->destination.free_in_buffer = file->capacity - file->size;
    return TRUE;
}

static void on_start(j_compress_ptr info)
{
    on_full(info);
}

static void on_end(j_compress_ptr info)
{
    encoder *self = (encoder *)info;
    self->file->size = self->file->capacity - self->destination.free_in_buffer;
}

static void configure(j_compress_ptr info, const fl_picture *picture, int quality, fl_subsampling subsampling)
{
    bool is_colour = picture->channels == FL_RGB_CHANNELS;
    info->image_height = (JDIMENSION)picture->extent.height;
    info->image_width = (JDIMENSION)picture->extent.width;
    info->input_components = picture->channels;
    info->in_color_space = is_colour ? JCS_RGB : JCS_GRAYSCALE;
    jpeg_set_defaults(info);
    jpeg_set_quality(info, quality, TRUE);
    info->comp_info[0].h_samp_factor = is_colour && subsampling != FL_SUBSAMPLE_444 ? 2 : 1;
    info->comp_info[0].v_samp_factor = is_colour && subsampling == FL_SUBSAMPLE_420 ? 2 : 1;
}

static void write_rows(j_compress_ptr info, const fl_picture *picture)
{
    size_t stride = (size_t)picture->extent.width * (size_t)picture->channels;
    while (info->next_scanline < info->image_height) {
        JSAMPROW strip[STRIP_ROWS];
        JDIMENSION count = FL_MIN(STRIP_ROWS, info->image_height - info->next_scanline);
        for (JDIMENSION i = 0; i < count; i++)
            strip[i] = picture->pixels + (info->next_scanline + i) * stride;
        jpeg_write_scanlines(info, strip, count);
    }
}

static bool encode(encoder *self, const fl_picture *picture, int quality, fl_subsampling subsampling)
{
    if (setjmp(self->escape))
        return false;
    jpeg_create_compress(&self->info);
    self->info.dest = &self->destination;
    configure(&self->info, picture, quality, subsampling);
    jpeg_start_compress(&self->info, TRUE);
    if (!fl_is_upright(picture->orientation)) {
        fl_exif_block exif = fl_exif_block_for(picture->orientation);
        jpeg_write_marker(&self->info, JPEG_APP0 + 1, exif.bytes, sizeof exif.bytes);
    }
    write_rows(&self->info, picture);
    jpeg_finish_compress(&self->info);
    return true;
}

fl_status fl_jpeg_encode(const fl_picture *picture, int quality, fl_subsampling subsampling, fl_arena *arena,
                         fl_encoded *out, fl_error *err)
{
    *out = (fl_encoded){ 0 };
    encoder self = {
        .destination = { .init_destination = on_start,
                         .empty_output_buffer = on_full,
                         .term_destination = on_end },
        .arena = arena,
        .file = out,
    };
    self.info.err = jpeg_std_error(&self.errors);
    self.errors.error_exit = on_error;
    self.errors.emit_message = on_message;
    /* With a picture that it accepts, only memory can fail. */
    bool is_done = encode(&self, picture, quality, subsampling);
    jpeg_destroy_compress(&self.info);
    return is_done ? FL_OK : fl_fail_memory(err);
}

#include "formats/jpeg_check.h"

#include <setjmp.h>
#include <stdio.h>

#include <jpeglib.h>

#include <jerror.h>

#include "base/numbers.h"
#include "formats/image.h"

enum {
    /* Given 512 bytes or more at once, libjpeg-turbo takes a path that ignores bad Huffman codes. */
    PIECE_BYTES = 500,
    /* Some encoders leave a few bytes before a marker. */
    MOST_LEFT_OVER = 8,
    MARKER_BYTES = 2
};

typedef struct checker {
    struct jpeg_decompress_struct info; /* First, so that libjpeg's callbacks can find the rest. */
    struct jpeg_error_mgr errors;
    struct jpeg_source_mgr source;
    struct jpeg_progress_mgr progress;
    const uint8_t *start, *end;
    bool lacks_end_marker; /* It has been given one. */
    bool refuses_padding;
    jmp_buf escape;
    fl_status failure;
    fl_error *remark, *err;
} checker;

static _Noreturn void give_up(checker *self, const char *verdict, const char *reason)
{
    self->failure =
        fl_fail(self->err, FL_ERR_DATA, "the JPEG %s (%s); replace or remove it", verdict, reason);
    longjmp(self->escape, 1);
}

static void on_error(j_common_ptr info)
{
    checker *self = (checker *)info;
    if (info->err->msg_code == JERR_OUT_OF_MEMORY) {
        self->failure = fl_fail_memory(self->err);
        longjmp(self->escape, 1);
    }
    char reason[JMSG_LENGTH_MAX];
    info->err->format_message(info, reason);
    give_up(self, "cannot be decoded", reason);
}

static void on_progress(j_common_ptr info)
{
    checker *self = (checker *)info;
    if (self->info.input_scan_number > FL_MAX_JPEG_SCANS)
        give_up(self, "cannot be decoded", "it has more scans than the limit");
}

/*
 * A decoder that lost its place finishes early, and leaves real data unread. Padding is all one byte,
 * except that some cameras code spare blocks before each restart marker.
 */
static bool is_padding(const checker *self, size_t count, int marker)
{
    if (self->refuses_padding && marker == JPEG_EOI)
        return false;
    if (self->info.input_scan_number == 0 || count <= MOST_LEFT_OVER || (marker & ~7) == JPEG_RST0)
        return true;
    /* libjpeg's place is at the marker, give or take a byte. */
    const uint8_t *last =
        self->lacks_end_marker ? self->end - 1 : self->source.next_input_byte - MARKER_BYTES;
    count = FL_MIN(count - MOST_LEFT_OVER, (size_t)(last - self->start));
    for (size_t i = 1; i < count; i++)
        if (*(last - i) != *last)
            return false;
    return true;
}

static bool costs_pixels(const checker *self)
{
    switch (self->errors.msg_code) {
    case JWRN_ADOBE_XFORM:
    case JWRN_JFIF_MAJOR:
    case JWRN_NOT_SEQUENTIAL:
        return false;
    case JWRN_EXTRANEOUS_DATA:
        return !is_padding(self, (unsigned)self->errors.msg_parm.i[0], self->errors.msg_parm.i[1]);
    default:
        return true;
    }
}

static void on_message(j_common_ptr info, int level)
{
    checker *self = (checker *)info;
    if (level >= 0)
        return;
    char reason[JMSG_LENGTH_MAX];
    info->err->format_message(info, reason);
    if (costs_pixels(self))
        give_up(self, "is damaged, and decodes to wrong pixels", reason);
    if (info->err->num_warnings++ == 0)
        fl_error_set(self->remark, "the JPEG decodes, but libjpeg warns: %s", reason);
}

static void do_nothing(j_decompress_ptr info)
{
}

static void offer_from(checker *self, const uint8_t *next)
{
    self->source.next_input_byte = next;
    self->source.bytes_in_buffer = FL_MIN((size_t)(self->end - next), PIECE_BYTES);
}

/* libjpeg works on copies of the two fields, but moves both alike, so their sum is the piece's end. */
static boolean next_piece(j_decompress_ptr info)
{
    checker *self = (checker *)info;
    if (self->lacks_end_marker)
        give_up(self, "is truncated", "it stops before its end marker");
    offer_from(self, self->source.next_input_byte + self->source.bytes_in_buffer);
    if (self->source.bytes_in_buffer == 0) {
        static const uint8_t end_marker[MARKER_BYTES] = { 0xff, JPEG_EOI };
        self->lacks_end_marker = true;
        self->source.next_input_byte = end_marker;
        self->source.bytes_in_buffer = sizeof end_marker;
    }
    return TRUE;
}

static void skip_bytes(j_decompress_ptr info, long count)
{
    checker *self = (checker *)info;
    if (self->lacks_end_marker)
        give_up(self, "is truncated", "it stops before its end marker");
    const uint8_t *next = self->source.next_input_byte;
    offer_from(self, next + FL_MIN(FL_MAX(count, 0), self->end - next));
}

/* A file that is cut between two scans draws no warning, and nor does arithmetic coding cut anywhere. */
static bool has_every_scan(const struct jpeg_decompress_struct *info)
{
    for (int component = 0; component < info->num_components; component++) {
        if (!info->comp_info[component].quant_table)
            return false;
        for (int i = 0; info->coef_bits && i < DCTSIZE2; i++)
            if (info->coef_bits[component][i] != 0)
                return false;
    }
    return !info->arith_code;
}

static fl_status read_all(checker *self)
{
    if (setjmp(self->escape))
        return self->failure;
    struct jpeg_decompress_struct *info = &self->info;
    jpeg_create_decompress(info);
    info->src = &self->source;
    info->progress = &self->progress;
    jpeg_read_header(info, TRUE);
    if (info->out_color_space != JCS_CMYK)
        info->out_color_space = JCS_RGB;
    /* Every code is still read, and there is next to nothing to transform. */
    info->scale_denom = DCTSIZE;
    jpeg_start_decompress(info);
    JSAMPARRAY row = info->mem->alloc_sarray((j_common_ptr)info, JPOOL_IMAGE,
                                             info->output_width * (JDIMENSION)info->output_components, 1);
    while (info->output_scanline < info->output_height)
        jpeg_read_scanlines(info, row, 1);
    bool is_complete = has_every_scan(info);
    jpeg_finish_decompress(info);
    if (self->lacks_end_marker && !is_complete)
        give_up(self, "is truncated", "it stops before its end marker");
    if (self->lacks_end_marker)
        fl_error_set(self->remark,
                     "the JPEG is whole but for its end marker, without which Pillow refuses it");
    return FL_OK;
}

static fl_status check(const uint8_t *bytes, size_t size, bool refuses_padding, fl_error *remark,
                       fl_error *err)
{
    checker self = {
        .source = { bytes, 0, do_nothing, next_piece, skip_bytes, jpeg_resync_to_restart, do_nothing },
        .progress = { on_progress },
        .start = bytes,
        .end = bytes + size,
        .refuses_padding = refuses_padding,
        .remark = remark,
        .err = err,
    };
    self.info.err = jpeg_std_error(&self.errors);
    self.errors.error_exit = on_error;
    self.errors.emit_message = on_message;
    fl_status status = read_all(&self);
    jpeg_destroy_decompress(&self.info);
    return status;
}

fl_status fl_jpeg_check(const uint8_t *bytes, size_t size, fl_error *remark, fl_error *err)
{
    return check(bytes, size, false, remark, err);
}

/* Zeros decode as pixels, and are what a broken download leaves. They count only if they fit exactly. */
fl_status fl_jpeg_check_complete(const uint8_t *bytes, size_t size, fl_error *err)
{
    size_t end = size;
    while (end > 1 && bytes[end - 1] == 0 && bytes[end - 2] != 0xff)
        end--;
    fl_status status = check(bytes, end, false, NULL, err);
    return status == FL_ERR_DATA && end < size ? check(bytes, size, true, NULL, err) : status;
}

#include "formats/webp.h"

#include <errno.h>
#include <string.h>
#include <webp/decode.h>
#include <webp/demux.h>

/* libwebp reports most failed allocations as damage, and a sound file must never be skipped for one. */
static fl_status fail_damaged(fl_error *err)
{
    if (errno == ENOMEM)
        return fl_fail_memory(err);
    return fl_fail(err, FL_ERR_DATA, "the WebP is damaged and cannot be decoded; replace or remove it");
}

static fl_orientation orientation_of(const WebPDemuxer *file)
{
    WebPChunkIterator exif;
    if (!WebPDemuxGetChunk(file, "EXIF", 1, &exif))
        return (fl_orientation){ 0 };
    fl_orientation orientation = fl_exif_orientation(exif.chunk.bytes, exif.chunk.size);
    WebPDemuxReleaseChunkIterator(&exif);
    return orientation;
}

static fl_status draw_frame(const WebPIterator *frame, fl_picture *picture, fl_arena *arena, fl_error *err)
{
    fl_extent canvas = picture->extent;
    if (frame->x_offset + frame->width > canvas.width || frame->y_offset + frame->height > canvas.height)
        return fail_damaged(err);
    size_t stride = (size_t)canvas.width * (size_t)picture->channels, size = (size_t)canvas.height * stride;
    size_t start = (size_t)frame->y_offset * stride + (size_t)frame->x_offset * (size_t)picture->channels;
    picture->pixels = fl_arena_alloc(arena, size);
    WebPDecoderConfig config;
    if (!picture->pixels || !WebPInitDecoderConfig(&config))
        return fl_fail_memory(err);
    if (frame->width < canvas.width || frame->height < canvas.height)
        memset(picture->pixels, 0, size);
    config.output.colorspace = picture->channels == FL_RGB_CHANNELS ? MODE_RGB : MODE_RGBA;
    config.output.is_external_memory = 1;
    config.output.u.RGBA = (WebPRGBABuffer){ picture->pixels + start, (int)stride, size - start };
    VP8StatusCode code = WebPDecode(frame->fragment.bytes, frame->fragment.size, &config);
    return code == VP8_STATUS_OK              ? FL_OK
           : code == VP8_STATUS_OUT_OF_MEMORY ? fl_fail_memory(err)
                                              : fail_damaged(err);
}

/* Without an arena, only the headers are read. */
static fl_status decode(const WebPDemuxer *file, fl_decoding decoding, fl_arena *arena, fl_picture *picture,
                        fl_error *err)
{
    WebPIterator frame;
    if (!WebPDemuxGetFrame(file, 1, &frame))
        return fail_damaged(err);
    bool has_alpha = frame.has_alpha || (WebPDemuxGetI(file, WEBP_FF_FORMAT_FLAGS) & ALPHA_FLAG);
    *picture = (fl_picture){
        .extent = { WebPDemuxGetI(file, WEBP_FF_CANVAS_HEIGHT), WebPDemuxGetI(file, WEBP_FF_CANVAS_WIDTH) },
        .channels = FL_RGB_CHANNELS +
                    ((decoding.mode == FL_MODE_UNCHANGED || decoding.mode == FL_MODE_RGBA) && has_alpha),
        .dtype = FL_U8,
        .orientation = decoding.apply_exif ? orientation_of(file) : (fl_orientation){ 0 },
        .traits = { 8, has_alpha, WebPDemuxGetI(file, WEBP_FF_FORMAT_FLAGS) & ANIMATION_FLAG },
    };
    fl_status status = fl_image_check_stored(picture->extent, decoding, err);
    if (status == FL_OK && arena)
        status = draw_frame(&frame, picture, arena, err);
    WebPDemuxReleaseIterator(&frame);
    return status;
}

fl_status fl_webp_decode(const uint8_t *bytes, size_t size, fl_decoding decoding, fl_arena *arena,
                         fl_picture *picture, fl_error *err)
{
    errno = 0;
    WebPDemuxState state = WEBP_DEMUX_PARSE_ERROR;
    WebPDemuxer *file = WebPDemuxPartial(&(WebPData){ bytes, size }, &state);
    fl_status status;
    if ((state == WEBP_DEMUX_PARSING_HEADER || state == WEBP_DEMUX_PARSED_HEADER) && errno != ENOMEM)
        status = fl_fail(err, FL_ERR_DATA,
                         "the WebP is truncated: it is shorter than its header says; fetch it again or "
                         "remove it");
    else
        status = file && state == WEBP_DEMUX_DONE ? decode(file, decoding, arena, picture, err)
                                                  : fail_damaged(err);
    WebPDemuxDelete(file);
    return status;
}

#include "formats/gif.h"

#include <errno.h>
#include <gif_lib.h>
#include <string.h>

#include "base/late_library.h"
#include "base/numbers.h"

#define FUNCTIONS(X)                                                                                         \
    X(DGifOpen)                                                                                              \
    X(DGifCloseFile)                                                                                         \
    X(DGifGetRecordType)                                                                                     \
    X(DGifGetExtension) X(DGifGetExtensionNext) X(DGifGetImageDesc) X(DGifGetLine) X(GifErrorString)

static struct {
    FUNCTIONS(FL_LATE_POINTER)
} giflib;

static fl_late_library library = { "gif", (const char *const[]){ FUNCTIONS(FL_LATE_NAME) NULL }, &giflib };

/* In a graphics control extension, after its length. */
enum {
    CONTROL_SIZE = 4,
    FLAGS_AT = 1,
    HAS_TRANSPARENT_COLOUR = 1,
    TRANSPARENT_COLOUR_AT = 4
};

typedef struct input {
    const uint8_t *bytes;
    size_t size, used;
    bool ran_out;
} input;

static int on_read(GifFileType *gif, GifByteType *out, int wanted)
{
    input *in = gif->UserData;
    size_t count = FL_MIN((size_t)wanted, in->size - in->used);
    memcpy(out, in->bytes + in->used, count);
    in->used += count;
    in->ran_out |= count < (size_t)wanted;
    return (int)count;
}

static fl_status fail_for(int code, const input *in, fl_error *err)
{
    if (code == D_GIF_ERR_NOT_ENOUGH_MEM)
        return fl_fail_memory(err);
    if (in->ran_out)
        return fl_fail(err, FL_ERR_DATA,
                       "the GIF is truncated: it stops before its last pixel; fetch it again or remove it");
    const char *reason = giflib.GifErrorString(code);
    return fl_fail(err, FL_ERR_DATA, "the GIF cannot be decoded (%s); replace or remove it",
                   reason ? reason : "it has no image");
}

static bool read_extension(GifFileType *gif, int *transparent)
{
    int code;
    GifByteType *block;
    if (!giflib.DGifGetExtension(gif, &code, &block))
        return false;
    if (code == GRAPHICS_EXT_FUNC_CODE && block && *block >= CONTROL_SIZE &&
        block[FLAGS_AT] & HAS_TRANSPARENT_COLOUR)
        *transparent = block[TRANSPARENT_COLOUR_AT];
    while (block)
        if (!giflib.DGifGetExtensionNext(gif, &block))
            return false;
    return true;
}

/* Stray bytes between records are passed over, as Pillow and browsers do. */
static bool find_frame(GifFileType *gif, int *transparent)
{
    for (;;) {
        GifRecordType type = UNDEFINED_RECORD_TYPE;
        if (!giflib.DGifGetRecordType(gif, &type) && gif->Error != D_GIF_ERR_WRONG_RECORD)
            return false;
        gif->Error = 0;
        if (type == IMAGE_DESC_RECORD_TYPE || type == TERMINATE_RECORD_TYPE)
            return type == IMAGE_DESC_RECORD_TYPE;
        if (type == EXTENSION_RECORD_TYPE && !read_extension(gif, transparent))
            return false;
    }
}

/* A file with no colours of its own is gray. */
static void read_palette(const ColorMapObject *map, int transparent, fl_raster *raster)
{
    for (int i = 0; i < FL_PALETTE_SIZE; i++) {
        if (!map)
            memset(raster->palette[i], i, FL_RGB_CHANNELS);
        else if (i < map->ColorCount)
            memcpy(raster->palette[i], &map->Colors[i], FL_RGB_CHANNELS);
        raster->palette[i][FL_ALPHA] = i == transparent ? 0 : UINT8_MAX;
    }
}

static bool read_frame(GifFileType *gif, const fl_picture *canvas)
{
    static const struct {
        int first, step;
    } passes[] = { { 0, 1 }, { 0, 8 }, { 4, 8 }, { 2, 4 }, { 1, 2 } };
    const GifImageDesc *frame = &gif->Image;
    for (size_t i = frame->Interlace; i < (frame->Interlace ? FL_COUNT_OF(passes) : 1); i++)
        for (int y = passes[i].first; y < frame->Height; y += passes[i].step)
            if (!giflib.DGifGetLine(gif,
                                    canvas->pixels + (frame->Top + y) * canvas->extent.width + frame->Left,
                                    frame->Width))
                return false;
    return true;
}

static fl_status read_first_frame(GifFileType *gif, fl_decoding decoding, fl_arena *arena, fl_raster *raster,
                                  fl_error *err)
{
    int transparent = -1;
    if (!find_frame(gif, &transparent) || !giflib.DGifGetImageDesc(gif) || gif->Image.Width == 0)
        return fail_for(gif->Error, gif->UserData, err);
    const GifImageDesc *frame = &gif->Image;
    fl_picture *canvas = &raster->stored;
    *canvas = (fl_picture){ { FL_MAX(gif->SHeight, frame->Top + frame->Height),
                              FL_MAX(gif->SWidth, frame->Left + frame->Width) },
                            .channels = 1,
                            .dtype = FL_U8,
                            .traits = { 8, .has_transparency = transparent >= 0 } };
    raster->colours = FL_COLOURS_PALETTE;
    read_palette(frame->ColorMap ? frame->ColorMap : gif->SColorMap, transparent, raster);
    fl_status status = fl_raster_begin(raster, decoding, arena, err);
    if (status != FL_OK || !arena)
        return status;
    memset(canvas->pixels, FL_MAX(transparent, 0), (size_t)(canvas->extent.height * canvas->extent.width));
    if (!read_frame(gif, canvas))
        return fail_for(gif->Error, gif->UserData, err);
    canvas->traits.is_animated = find_frame(gif, &transparent);
    return FL_OK;
}

fl_status fl_gif_read(const uint8_t *bytes, size_t size, fl_decoding decoding, fl_arena *arena,
                      fl_raster *raster, fl_error *err)
{
    fl_status status = fl_late_library_load(&library, err);
    if (status != FL_OK)
        return status;
    input in = { bytes, size };
    int code = 0;
    errno = 0;
    GifFileType *gif = giflib.DGifOpen(&in, on_read, &code);
    if (!gif) /* It blames the header if it has no memory for the palette. */
        return errno == ENOMEM ? fl_fail_memory(err) : fail_for(code, &in, err);
    status = read_first_frame(gif, decoding, arena, raster, err);
    giflib.DGifCloseFile(gif, &code);
    return status;
}

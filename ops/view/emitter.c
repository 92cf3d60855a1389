#include "ops/view/emitter.h"

#include <string.h>

#include "ops/view/amend.h"

/* A batch of images this large has left the CPU's caches before anyone reads it. */
#define LEAST_STREAMED_BYTES (256 << 10)

static bool prepare_lookups(fl_emitter *emitter, fl_arena *arena)
{
    size_t count = (size_t)emitter->view->table_channels, size = FL_TABLE_LENGTH * emitter->item_size;
    emitter->lookups = fl_arena_alloc(arena, count * sizeof *emitter->lookups);
    uint8_t *byte_planes = fl_arena_alloc(arena, count * size);
    if (!emitter->lookups || !byte_planes)
        return false;
    fl_pixels bytes = { FL_TABLE_LENGTH, emitter->item_size, 1, FL_TABLE_LENGTH };
    for (size_t i = 0; i < count; i++) {
        const char *values = (const char *)emitter->view->table + i * size;
        emitter->kernels->split(byte_planes + i * size, values, &bytes);
        emitter->lookups[i] = (fl_lookup){ emitter->item_size, values, byte_planes + i * size };
    }
    return true;
}

bool fl_emitter_start(fl_emitter *emitter, const fl_view *view, const fl_tensor *out, bool is_slot,
                      fl_arena *arena)
{
    size_t items = (size_t)view->window.width * (size_t)view->channels;
    *emitter = (fl_emitter){
        .kernels = fl_kernels(),
        .view = view,
        .out = out->data,
        .width = (size_t)view->window.width,
        .height = (size_t)view->window.height,
        .channels = (size_t)view->channels,
        .source_item_size = fl_dtype_size(view->dtype),
        .item_size = fl_dtype_size(out->type.dtype),
        .channels_first = view->held & FL_AMENDS_LAYOUT || view->channels == 1,
        .streams = is_slot && view->table && out->size >= LEAST_STREAMED_BYTES,
        .mirrored = fl_arena_alloc(arena, items * fl_dtype_size(view->dtype)),
        .planes = fl_arena_alloc(arena, items),
        .values = fl_arena_alloc(arena, items * fl_dtype_size(out->type.dtype)),
    };
    fl_extent whole =
        view->held & FL_AMENDS_BORDER ? view->canvas : (fl_extent){ view->window.height, view->window.width };
    size_t pixel_size = emitter->item_size * (emitter->channels_first ? 1 : emitter->channels);
    emitter->row_stride = (size_t)whole.width * pixel_size;
    emitter->plane_stride = (size_t)whole.height * emitter->row_stride;
    emitter->out += (size_t)view->margins[FL_VERTICAL] * emitter->row_stride +
                    (size_t)view->margins[FL_HORIZONTAL] * pixel_size;
    return emitter->mirrored && emitter->planes && emitter->values &&
           (!view->table || prepare_lookups(emitter, arena));
}

/* In the first plane, if there are planes. */
static char *output_row(const fl_emitter *emitter, size_t y)
{
    size_t row = emitter->view->flipped[FL_VERTICAL] ? emitter->height - 1 - y : y;
    return emitter->out + row * emitter->row_stride;
}

void fl_emit_planes(const fl_emitter *emitter, size_t y, const uint8_t *planes, size_t stride)
{
    char *out = output_row(emitter, y);
    size_t row_size = emitter->width * emitter->item_size;
    fl_pixels pixels = { emitter->width, emitter->channels, emitter->item_size, stride };
    if (!emitter->lookups && !emitter->channels_first) {
        emitter->kernels->interleave(out, planes, &pixels);
        return;
    }
    char *values = emitter->channels_first ? out : emitter->values;
    pixels.plane_stride = emitter->channels_first ? emitter->plane_stride : row_size;
    for (size_t channel = 0; channel < emitter->channels; channel++, planes += stride) {
        char *plane = values + channel * pixels.plane_stride;
        if (emitter->lookups)
            emitter->kernels->look_up(plane, planes, emitter->width,
                                      &emitter->lookups[emitter->view->table_channels > 1 ? channel : 0],
                                      emitter->streams && emitter->channels_first);
        else
            memcpy(plane, planes, row_size);
    }
    if (!emitter->channels_first)
        emitter->kernels->interleave(out, values, &pixels);
}

void fl_emit_pixels(const fl_emitter *emitter, size_t y, const void *pixels)
{
    const fl_kernel_set *kernels = emitter->kernels;
    size_t width = emitter->width, channels = emitter->channels, item_size = emitter->source_item_size;
    char *out = output_row(emitter, y);
    bool keeps_order = !emitter->channels_first || channels == 1, copies = keeps_order && !emitter->lookups;
    if (emitter->view->flipped[FL_HORIZONTAL]) {
        kernels->mirror(copies ? out : emitter->mirrored, pixels, width, channels * item_size);
        if (copies)
            return;
        pixels = emitter->mirrored;
    }
    if (copies) {
        memcpy(out, pixels, width * channels * item_size);
    } else if (keeps_order && emitter->view->table_channels == 1) {
        kernels->look_up(out, pixels, width * channels, emitter->lookups, emitter->streams);
    } else if (!emitter->lookups) {
        kernels->split(out, pixels, &(fl_pixels){ width, channels, item_size, emitter->plane_stride });
    } else {
        kernels->split(emitter->planes, pixels, &(fl_pixels){ width, channels, 1, width });
        fl_emit_planes(emitter, y, emitter->planes, width);
    }
}

bool fl_emit_border(const fl_emitter *emitter, const fl_tensor *out, fl_arena *arena)
{
    /* One row of the fill takes the pixels' way, and is then copied. */
    const fl_view *view = emitter->view;
    fl_view line = *view;
    line.held &= ~(unsigned)FL_AMENDS_BORDER;
    line.window = (fl_box){ 0, 0, 1, view->canvas.width };
    line.margins[FL_VERTICAL] = line.margins[FL_HORIZONTAL] = 0;
    size_t stride = emitter->row_stride, planes = emitter->channels_first ? emitter->channels : 1;
    fl_tensor filled = { out->type, fl_arena_alloc(arena, planes * stride), planes * stride };
    fl_emitter filler;
    if (!filled.data || !fl_emitter_start(&filler, &line, &filled, false, arena))
        return false;
    fl_emit_pixels(&filler, 0, view->filled);

    size_t pixel_size = stride / (size_t)view->canvas.width, top = (size_t)view->margins[FL_VERTICAL];
    size_t left = (size_t)view->margins[FL_HORIZONTAL] * pixel_size,
           right = left + emitter->width * pixel_size;
    char *row = out->data;
    for (size_t plane = 0; plane < planes; plane++) {
        const char *fill = (const char *)filled.data + plane * stride;
        for (size_t y = 0; y < (size_t)view->canvas.height; y++, row += stride) {
            bool crosses_window = y >= top && y < top + emitter->height;
            memcpy(row, fill, crosses_window ? left : stride);
            if (crosses_window)
                memcpy(row + right, fill, stride - right);
        }
    }
    return true;
}

void fl_emitter_finish(const fl_emitter *emitter)
{
    if (emitter->streams)
        fl_finish_streaming();
}

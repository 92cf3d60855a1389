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
    return emitter->mirrored && emitter->planes && emitter->values &&
           (!view->table || prepare_lookups(emitter, arena));
}

/* In the first plane, if there are planes. */
static char *output_row(const fl_emitter *emitter, size_t y)
{
    size_t row = emitter->view->flipped[FL_VERTICAL] ? emitter->height - 1 - y : y;
    return emitter->out +
           row * emitter->width * emitter->item_size * (emitter->channels_first ? 1 : emitter->channels);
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
    pixels.plane_stride = emitter->channels_first ? emitter->height * row_size : row_size;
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
        kernels->split(out, pixels,
                       &(fl_pixels){ width, channels, item_size, emitter->height * width * item_size });
    } else {
        kernels->split(emitter->planes, pixels, &(fl_pixels){ width, channels, 1, width });
        fl_emit_planes(emitter, y, emitter->planes, width);
    }
}

void fl_emitter_finish(const fl_emitter *emitter)
{
    if (emitter->streams)
        fl_finish_streaming();
}

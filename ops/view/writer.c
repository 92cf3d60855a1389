#include "ops/view/writer.h"

#include <string.h>

#include "ops/view/amend.h"

/* A batch of images this large has left the CPU's caches before anyone reads it. */
#define LEAST_STREAMED_BYTES (256 << 10)

static bool prepare_lookups(fl_writer *writer, fl_arena *arena)
{
    size_t count = (size_t)writer->view->table_channels, size = FL_TABLE_LENGTH * writer->item_size;
    writer->lookups = fl_arena_alloc(arena, count * sizeof *writer->lookups);
    uint8_t *byte_planes = fl_arena_alloc(arena, count * size);
    if (!writer->lookups || !byte_planes)
        return false;
    fl_pixels bytes = { FL_TABLE_LENGTH, writer->item_size, 1, FL_TABLE_LENGTH };
    for (size_t i = 0; i < count; i++) {
        const char *values = (const char *)writer->view->table + i * size;
        writer->kernels->split(byte_planes + i * size, values, &bytes);
        writer->lookups[i] = (fl_lookup){ writer->item_size, values, byte_planes + i * size };
    }
    return true;
}

bool fl_writer_start(fl_writer *writer, const fl_view *view, const fl_tensor *out, bool is_slot,
                     fl_arena *arena)
{
    size_t items = (size_t)view->window.width * (size_t)view->channels;
    *writer = (fl_writer){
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
    return writer->mirrored && writer->planes && writer->values &&
           (!view->table || prepare_lookups(writer, arena));
}

/* In the first plane, if there are planes. */
static char *output_row(const fl_writer *writer, size_t y)
{
    size_t row = writer->view->flipped[FL_VERTICAL] ? writer->height - 1 - y : y;
    return writer->out +
           row * writer->width * writer->item_size * (writer->channels_first ? 1 : writer->channels);
}

void fl_write_planes(const fl_writer *writer, size_t y, const uint8_t *planes, size_t stride)
{
    char *out = output_row(writer, y);
    size_t row_size = writer->width * writer->item_size;
    fl_pixels pixels = { writer->width, writer->channels, writer->item_size, stride };
    if (!writer->lookups && !writer->channels_first) {
        writer->kernels->interleave(out, planes, &pixels);
        return;
    }
    char *values = writer->channels_first ? out : writer->values;
    pixels.plane_stride = writer->channels_first ? writer->height * row_size : row_size;
    for (size_t channel = 0; channel < writer->channels; channel++, planes += stride) {
        char *plane = values + channel * pixels.plane_stride;
        if (writer->lookups)
            writer->kernels->look_up(plane, planes, writer->width,
                                     &writer->lookups[writer->view->table_channels > 1 ? channel : 0],
                                     writer->streams && writer->channels_first);
        else
            memcpy(plane, planes, row_size);
    }
    if (!writer->channels_first)
        writer->kernels->interleave(out, values, &pixels);
}

void fl_write_pixels(const fl_writer *writer, size_t y, const void *pixels)
{
    const fl_kernel_set *kernels = writer->kernels;
    size_t width = writer->width, channels = writer->channels, item_size = writer->source_item_size;
    char *out = output_row(writer, y);
    bool keeps_order = !writer->channels_first || channels == 1, copies = keeps_order && !writer->lookups;
    if (writer->view->flipped[FL_HORIZONTAL]) {
        kernels->mirror(copies ? out : writer->mirrored, pixels, width, channels * item_size);
        if (copies)
            return;
        pixels = writer->mirrored;
    }
    if (copies) {
        memcpy(out, pixels, width * channels * item_size);
    } else if (keeps_order && writer->view->table_channels == 1) {
        kernels->look_up(out, pixels, width * channels, writer->lookups, writer->streams);
    } else if (!writer->lookups) {
        kernels->split(out, pixels,
                       &(fl_pixels){ width, channels, item_size, writer->height * width * item_size });
    } else {
        kernels->split(writer->planes, pixels, &(fl_pixels){ width, channels, 1, width });
        fl_write_planes(writer, y, writer->planes, width);
    }
}

void fl_writer_finish(const fl_writer *writer)
{
    if (writer->streams)
        fl_finish_streaming();
}

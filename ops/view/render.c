/* One pass over a view: each source row is decoded, resampled and written while it is in the CPU's cache. */
#include <string.h>

#include "base/numbers.h"
#include "formats/jpeg.h"
#include "ops/view/amend.h"
#include "ops/view/emitter.h"
#include "ops/view/fixed_point.h"
#include "ops/view/orient.h"

#define PREFETCH_ROWS 4

/* The rows of a region of the view's source, from top to bottom. */
typedef struct row_reader {
    fl_jpeg *jpeg;
    const uint8_t *first, *end;
    int64_t height;
    size_t stride, length, slack;
    uint8_t *spare; /* For a row whose slack would lie beyond the source. */

    /* In a profile. Decoding and resampling take turns by the row, and each is charged for its own. */
    fl_probe *probe;
    const fl_timed_stage *decoding;
    int64_t decoding_time;
} row_reader;

static fl_visit begin_decoding(const row_reader *reader)
{
    if (__builtin_expect(!reader->decoding, 1))
        return (fl_visit){ 0 };
    const fl_timed_stage *outer = reader->probe->current;
    return (fl_visit){ outer, fl_probe_switch(reader->probe, reader->decoding) };
}

static void end_decoding(row_reader *reader, fl_visit visit)
{
    if (__builtin_expect(reader->decoding != NULL, 0))
        reader->decoding_time += fl_probe_switch(reader->probe, visit.outer) - visit.start;
}

/* A cached image comes from main memory, and the CPU does not foresee the jumps between a crop's rows. */
static inline __attribute__((always_inline)) void prefetch_row(const row_reader *reader, int64_t y)
{
    const uint8_t *row = reader->first + (size_t)y * reader->stride;
    for (size_t at = 0; at < reader->length; at += FL_ALIGNMENT)
        __builtin_prefetch(row + at);
    __builtin_prefetch(row + reader->length - 1);
}

static fl_status open_pixels(row_reader *reader, const fl_view *view, fl_box region, size_t slack,
                             fl_context *context)
{
    size_t pixel_size = (size_t)view->channels * fl_dtype_size(view->dtype);
    reader->stride = (size_t)view->full_width * pixel_size;
    reader->first = view->data + (size_t)region.top * reader->stride + (size_t)region.left * pixel_size;
    reader->end = view->data + view->size;
    reader->length = (size_t)region.width * pixel_size;
    reader->height = region.height;
    reader->slack = slack;
    for (int64_t y = 0; y < FL_MIN(PREFETCH_ROWS, region.height); y++)
        prefetch_row(reader, y);
    reader->spare = fl_arena_alloc(&context->scratch, reader->length + slack);
    return reader->spare ? FL_OK : fl_fail_memory(&context->error);
}

static fl_jpeg_form jpeg_form(const fl_view *view)
{
    return (fl_jpeg_form){ view->channels, view->halvings };
}

/* A turned file's rows come in the wrong order, so all of the region is decoded first. */
static fl_status open_turned(row_reader *reader, const fl_view *view, fl_box region, size_t slack,
                             fl_context *context)
{
    fl_box part = fl_stored_region(region, view->stored, view->orientation);
    size_t channels = (size_t)view->channels, stride = (size_t)part.width * channels,
           size = (size_t)part.height * stride;
    uint8_t *stored = fl_arena_alloc(&context->scratch, size),
            *upright = fl_arena_alloc(&context->scratch, size);
    if (!stored || !upright)
        return fl_fail_memory(&context->error);
    fl_visit visit = begin_decoding(reader);
    fl_jpeg *jpeg;
    fl_status status = fl_jpeg_open(view->data, view->size, part, jpeg_form(view), 0, &context->scratch,
                                    &jpeg, &context->error);
    for (int64_t y = 0; y < part.height && status == FL_OK; y++) {
        const uint8_t *row;
        status = fl_jpeg_row(jpeg, y, &row);
        if (status == FL_OK)
            memcpy(stored + (size_t)y * stride, row, stride);
    }
    fl_jpeg_close(jpeg);
    end_decoding(reader, visit);
    if (status != FL_OK)
        return status;
    fl_orient(upright, stored, (fl_extent){ part.height, part.width }, channels, view->orientation);
    fl_view pixels = {
        .data = upright, .size = size, .dtype = FL_U8, .channels = view->channels, .full_width = region.width
    };
    return open_pixels(reader, &pixels, (fl_box){ 0, 0, region.height, region.width }, slack, context);
}

static fl_status open_reader(row_reader *reader, const fl_view *view, fl_box region, size_t slack,
                             fl_context *context)
{
    if (!fl_is_upright(view->orientation))
        return open_turned(reader, view, region, slack, context);
    if (!(view->held & FL_AMENDS_DECODE))
        return open_pixels(reader, view, region, slack, context);
    fl_visit visit = begin_decoding(reader);
    fl_status status = fl_jpeg_open(view->data, view->size, region, jpeg_form(view), slack, &context->scratch,
                                    &reader->jpeg, &context->error);
    end_decoding(reader, visit);
    return status;
}

static fl_status read_row(row_reader *reader, int64_t y, const uint8_t **row)
{
    if (reader->jpeg) {
        fl_visit visit = begin_decoding(reader);
        fl_status status = fl_jpeg_row(reader->jpeg, y, row);
        end_decoding(reader, visit);
        return status;
    }
    *row = reader->first + (size_t)y * reader->stride;
    if (y + PREFETCH_ROWS < reader->height)
        prefetch_row(reader, y + PREFETCH_ROWS);
    if ((size_t)(reader->end - *row) < reader->length + reader->slack)
        *row = memcpy(reader->spare, *row, reader->length);
    return FL_OK;
}

static fl_status copy_rows(const fl_view *view, row_reader *reader, const fl_emitter *emitter,
                           fl_context *context)
{
    fl_status status = open_reader(reader, view, view->window, 0, context);
    for (int64_t y = 0; y < view->window.height && status == FL_OK; y++) {
        const uint8_t *row;
        status = read_row(reader, y, &row);
        if (status == FL_OK)
            fl_emit_pixels(emitter, (size_t)y, row);
    }
    return status;
}

static fl_status blend_rows(const fl_fixed_filter *filter, row_reader *reader, const fl_emitter *emitter,
                            fl_context *context)
{
    const fl_axis *vertical = &filter->vertical;
    size_t stride = filter->across.weights.outputs, count = stride * emitter->channels;
    int taps = 2 * filter->down.pairs, ring_rows = 1;
    while (ring_rows < vertical->taps)
        ring_rows *= 2;
    /* The latest source rows, already resampled across. */
    int16_t *ring = fl_arena_alloc(&context->scratch, (size_t)ring_rows * count * sizeof *ring);
    const int16_t **rows = fl_arena_alloc(&context->scratch, (size_t)taps * sizeof *rows);
    uint8_t *planes = fl_arena_alloc(&context->scratch, count);
    if (!ring || !rows || !planes)
        return fl_fail_memory(&context->error);

    for (int y = 0, next = 0; y < vertical->count; y++) {
        int first = vertical->first[y], last = first + vertical->used[y] - 1;
        for (next = FL_MAX(next, first); next <= last; next++) {
            const uint8_t *row;
            fl_status status = read_row(reader, next, &row);
            if (status != FL_OK)
                return status;
            emitter->kernels->across(ring + (size_t)(next & (ring_rows - 1)) * count, row, &filter->across);
        }
        /* Only the pairs that this row uses; an odd tap out has no weight. */
        fl_weights weights = filter->down;
        weights.pairs = (vertical->used[y] + 1) / 2;
        for (int tap = 0; tap < 2 * weights.pairs; tap++)
            rows[tap] = ring + (size_t)(FL_MIN(first + tap, last) & (ring_rows - 1)) * count;
        emitter->kernels->down(planes, rows, count, &weights, (size_t)y);
        fl_emit_planes(emitter, (size_t)y, planes, stride);
    }
    return FL_OK;
}

static fl_status resample_rows(const fl_view *view, row_reader *reader, const fl_emitter *emitter,
                               fl_context *context)
{
    fl_fixed_filter filter;
    if (!fl_fixed_filter_build(&view->resampling, view->window, view->channels, view->flipped[FL_HORIZONTAL],
                               &context->scratch, &filter))
        return fl_fail_memory(&context->error);
    fl_box needed = { view->source_top + filter.vertical.start, view->source_left + filter.horizontal.start,
                      filter.vertical.length, filter.horizontal.length };
    /* The last outputs may have fewer taps than the kernel reads. */
    size_t slack = 2 * (size_t)filter.across.weights.pairs * (size_t)view->channels + FL_ROW_SLACK;
    fl_status status = open_reader(reader, view, needed, slack, context);
    return status == FL_OK ? blend_rows(&filter, reader, emitter, context) : status;
}

static fl_status render(const fl_tensor *pending, row_reader *reader, fl_tensor *out, fl_context *context)
{
    const fl_view *view = pending->view;
    const void *slot = out->data;
    fl_status status = fl_output(context, out, &pending->type);
    if (status != FL_OK)
        return status;
    fl_emitter emitter;
    if (!fl_emitter_start(&emitter, view, out, out->data == slot, &context->scratch) ||
        (view->held & FL_AMENDS_BORDER && !fl_emit_border(&emitter, out, &context->scratch)))
        return fl_fail_memory(&context->error);
    status = view->held & FL_AMENDS_RESAMPLE ? resample_rows(view, reader, &emitter, context)
                                             : copy_rows(view, reader, &emitter, context);
    fl_jpeg_close(reader->jpeg);
    fl_emitter_finish(&emitter);
    if (status == FL_ERR_DATA)
        fl_error_prefix(&context->error, "%s", fl_node_mention(view->decoder).message);
    return status;
}

static fl_status render_stack(const fl_tensor *pending, fl_tensor *out, fl_context *context)
{
    fl_status status = fl_output(context, out, &pending->type);
    for (int64_t i = 0; status == FL_OK && i < pending->type.shape[0]; i++) {
        const fl_tensor *plane = &pending->view->planes[i];
        fl_tensor slot = fl_tensor_item(out, i);
        if (plane->view)
            status = render(plane, &(row_reader){ 0 }, &slot, context);
        else
            memcpy(slot.data, plane->data, slot.size);
    }
    return status;
}

fl_status fl_view_render(const fl_tensor *pending, fl_tensor *out, fl_context *context)
{
    if (pending->view->held & FL_AMENDS_STACK)
        return render_stack(pending, out, context);
    fl_probe *probe = context->probe;
    row_reader reader = { .probe = probe };
    if (__builtin_expect(!probe, 1))
        return render(pending, &reader, out, context);
    if (pending->view->held & FL_AMENDS_DECODE)
        reader.decoding = fl_profile_stage_of(probe->profile, pending->view->decoder);
    fl_visit visit = fl_probe_enter(probe, probe->rendering ? probe->rendering : probe->current);
    fl_status status = render(pending, &reader, out, context);
    fl_probe_leave(probe, visit);
    if (reader.decoding)
        fl_probe_trace_sum(probe, reader.decoding, visit.start + 1, reader.decoding_time);
    return status;
}

fl_status fl_view_settle(fl_tensor *tensor, fl_context *context)
{
    if (!tensor->view)
        return FL_OK;
    fl_tensor pending = *tensor;
    *tensor = (fl_tensor){ 0 };
    return fl_view_render(&pending, tensor, context);
}

/* The end of rendering: rows go through the view's table and into the output's layout. */
#pragma once

#include "ops/kernels/kernels.h"
#include "ops/view/pending.h"

typedef struct fl_emitter {
    const fl_kernel_set *kernels;
    const fl_view *view;
    char *out;
    size_t width, height, channels;
    size_t source_item_size, item_size;
    size_t row_stride, plane_stride; /* In `out`, which is where the window starts. */
    bool channels_first, streams;
    fl_lookup *lookups;               /* One for each of the table's channels, or NULL. */
    void *mirrored, *planes, *values; /* A row at each step on its way. */
} fl_emitter;

/* `is_slot`: this thread will not read `out` again. False when memory runs out. */
FL_NODISCARD bool fl_emitter_start(fl_emitter *emitter, const fl_view *view, const fl_tensor *out,
                                   bool is_slot, fl_arena *arena);

/* Row `y` of the view's window, as the source holds it. */
void fl_emit_pixels(const fl_emitter *emitter, size_t y, const void *pixels);

/* The same as planes of bytes, `stride` apart, and already flipped left to right if the view is. */
void fl_emit_planes(const fl_emitter *emitter, size_t y, const uint8_t *planes, size_t stride);

/* All of the output that lies outside the window, for a view that has a border. False without memory. */
FL_NODISCARD bool fl_emit_border(const fl_emitter *emitter, const fl_tensor *out, fl_arena *arena);

void fl_emitter_finish(const fl_emitter *emitter);

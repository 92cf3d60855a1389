/*
 * An iterator takes its items from a stack of layers. The executor is at the bottom, and a layer above it
 * adds one thing, such as writing each item to the job's output. Layers run on the caller's thread, and may
 * wait.
 */
#pragma once

#include "pipeline/plan/plan.h"

typedef struct fl_layer {
    /*
     * Take the next item, waiting for `milliseconds`, or for ever if that is negative. FL_OK means that there
     * is an item, which may itself be an epoch's end or a failure. `err` may be NULL.
     */
    fl_status (*next)(struct fl_layer *layer, int64_t milliseconds, fl_item *item, fl_error *err);
    /*
     * Go on from `place`, or fail and change nothing. `finisher` is NULL, or a plan to run in place of the
     * usual one until that epoch ends; the layer owns it if the move succeeds.
     */
    fl_status (*move)(struct fl_layer *layer, const fl_resume *place, fl_plan *finisher, fl_error *err);
    /* Frees the layers beneath it too. The plan outlives them all. */
    void (*free)(struct fl_layer *layer);
    struct fl_layer *inner;
} fl_layer;

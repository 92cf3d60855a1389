/* The layer that makes an iterator a stream's producer: each item goes to the trainers, then the caller. */
#pragma once

#include "pipeline/run/layer.h"

typedef struct fl_serving fl_serving;

/*
 * Take the stream's name. Call it before planning, so that trainers know to wait through a long listing.
 * `out` is NULL if the job serves no stream, which the functions below accept. Whatever the result, it must
 * go to one of them.
 */
FL_NODISCARD fl_status fl_serving_open(const fl_job *job, fl_serving **out, fl_error *err);

/* Let trainers attach, and put the layer on top of `*top`. If this fails, abandon it. */
FL_NODISCARD fl_status fl_serving_wrap(fl_serving *self, fl_plan *plan, int64_t epochs,
                                       int64_t batches_per_epoch, fl_layer **top, fl_error *err);

/* Close a stream that could not be started, with the failure that its trainers are to see. */
void fl_serving_abandon(fl_serving *self, const fl_error *cause);

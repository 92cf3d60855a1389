/* The source behind a regroup stage whose bundles all have one size, such as `batch`. */
#pragma once

#include "base/block.h"
#include "model/regroup.h"
#include "pipeline/stages/ordered.h"

/*
 * Its get() fills a stack on one worker. For the last one in a segment the executor has all workers fill it,
 * and passes the result as the request's `upstream` item.
 */
typedef struct fl_bundled {
    fl_ordered ordered;
    const fl_regrouping *how;
    fl_pool *pool;
} fl_bundled;

/* Tells how many bundles there are. Its state is the fl_regrouping. */
extern const fl_order fl_bundled_order;

/* `inner` has no gaps. */
FL_NODISCARD fl_status fl_bundled_open(const fl_regrouping *how, fl_source *inner, fl_pool *pool,
                                       fl_bundled **out, fl_error *err);

/* How many inner rows make the one at `place`, and the first of them. */
int64_t fl_bundled_span(const fl_bundled *self, fl_place place, fl_place *first);

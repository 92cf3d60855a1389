/* The executor's side of model/regroup.h: bundles that own their rows, and turning one into a row. */
#pragma once

#include "model/regroup.h"
#include "model/row_allocator.h"

/* A zeroed one is empty, and needs `how`. */
typedef struct fl_bundling {
    fl_bundler bundler;
    const fl_regrouping *how;
    fl_row_allocator *allocator;
    fl_item *input; /* The item of `bundler.row`. */
    fl_item *open;  /* how->open_bundles of them, of which `filling` hold rows. */
    int filling;
    fl_queue made;   /* Closed bundles and finished rows. */
    size_t bytes;    /* Of the rows that have gone into them. */
    bool has_failed; /* Memory has run out, so rows are missing. */
} fl_bundling;

/* Add an item to a queue, or release it if memory runs out. */
void fl_bundling_queue(fl_bundling *self, fl_queue *queue, fl_item *item);

/* The same for the next row of `made`. It leaves the item zeroed. */
void fl_bundling_push(fl_bundling *self, fl_item *item);

/* Put the row of `from` in the bundle of `to`, along with its counts and effects. False without memory. */
bool fl_item_bundle(fl_item *to, fl_item *from, fl_row_span span, const fl_regrouping *how);

/*
 * Make `out`, which has no block, the row of a bundle. `placed` is optional: those of its columns that are
 * not empty are finished, and `out` only points to them.
 */
FL_NODISCARD fl_status fl_bundle_assemble(const fl_regrouping *how, const fl_bundle *bundle,
                                          const fl_row *placed, fl_row_allocator *allocator,
                                          fl_context *context, fl_item *out);

/* Turn an item that holds a bundle into its row, or into a failure. */
void fl_item_assemble(fl_item *item, fl_row_allocator *allocator, fl_context *context);

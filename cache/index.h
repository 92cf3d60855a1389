/* Claiming and publishing the index's entries. Nothing here is a lock: no process can block another. */
#pragma once

#include "cache/layout.h"

/* The acquire pairs with fl_index_publish(): whoever sees an entry also sees its record. */
static inline fl_entry fl_index_get(const fl_index *index, int64_t row)
{
    return atomic_load_explicit(&index->entries[row], memory_order_acquire);
}

/* A claim by `owner`, made now. */
fl_entry fl_claim_new(uint32_t owner);

/* Set the entry if it is still `seen`, keep the row counts, and wake those who wait for it. */
bool fl_index_replace(fl_index *index, int64_t row, fl_entry seen, fl_entry next);

/*
 * Wait a moment for the claim `seen` to end. False, at once, if it is another owner's and has been held too
 * long: that process is stopped or dead, and the claim may be taken over.
 */
bool fl_index_await(fl_index *index, int64_t row, fl_entry seen, uint32_t owner);

/* Store an entry unless the row is stored already. Any copy is as good as another, so no claim is needed. */
void fl_index_publish(fl_index *index, int64_t row, fl_entry entry);

/* Give up a claim, unless it has been taken over. */
void fl_index_release(fl_index *index, int64_t row, fl_entry claim);

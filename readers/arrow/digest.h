/* A hash of the memory that a leaf's values come from, which changes whenever any of them might. */
#pragma once

#include "readers/arrow/batches.h"
#include "storage/mappings.h"

/* What lies in one of `mappings` is not read. */
void fl_arrow_hash_leaf(const fl_arrow_batches *all, int leaf, const fl_mappings *mappings, fl_hash *hash);

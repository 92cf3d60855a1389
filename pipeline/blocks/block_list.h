/* All the blocks of a source. */
#pragma once

#include "model/source.h"

typedef struct fl_block_list {
    int64_t rows, count;
    fl_row_block *blocks;
    int64_t bytes;   /* 0 if the source has no blocks. */
    bool stay_whole; /* No two ranks are to share one. */
    /* If the source had scattered its rows, as a split does: their numbers, block by block. */
    const uint32_t *gathered;
} fl_block_list;

/* The source has been counted, and has so many rows. */
FL_NODISCARD fl_status fl_block_list_of(fl_source *source, int64_t rows, fl_arena *arena, fl_block_list *out,
                                        fl_error *err);

/* The number of the block that holds a row. */
int64_t fl_block_list_find(const fl_block_list *list, int64_t row);

/*
 * The shuffle by files. They are permuted, and several at once give their blocks in turn, to one window after
 * another. A file is counted only as far as it has been read.
 */
#pragma once

#include "pipeline/blocks/block_order.h"

/* Whether the source's rows are those of a reader of containers, in their order. */
static inline bool fl_source_has_files(fl_source *source)
{
    return fl_source_beneath_maps(source)->methods->files != NULL;
}

/* Gives a state for fl_file_order. */
FL_NODISCARD fl_status fl_file_order_create(fl_source *inner, fl_block_request request,
                                            fl_environment *environment, const void **state, fl_error *err);

/* Its locate() is only for rows that have all been counted. */
extern const fl_order fl_file_order;

/* The parts of an output that are still to be written, as an order over the job's positions. */
#pragma once

#include "model/order.h"
#include "writers/writer.h"

typedef struct fl_part_range {
    int64_t first, end;
    int64_t selected_before; /* How many positions the earlier ranges have. */
} fl_part_range;

typedef struct fl_selection {
    int64_t parts, positions; /* Of the whole job. */
    fl_part_range *ranges;
    int64_t range_count, selected_parts, selected_positions;
} fl_selection;

/* Select those of the parts [first, end) whose files the writer's ledger does not have. */
FL_NODISCARD fl_status fl_selection_make(fl_selection *selection, const fl_writer *writer, int64_t first,
                                         int64_t end, fl_arena *arena, fl_error *err);

/* The job's position for the selection's. */
int64_t fl_selection_locate(const fl_selection *selection, int64_t position);

/* Its state is an fl_selection. */
extern const fl_order fl_selection_order;

#include "pipeline/sink/selection.h"

static bool is_finished(const fl_writer *writer, int64_t part)
{
    for (int64_t i = 0; i < writer->files_per_part; i++)
        if (!fl_ledger_is_finished(writer->ledger, part * writer->files_per_part + i))
            return false;
    return true;
}

static int64_t start_of(const fl_selection *selection, int64_t part)
{
    return fl_part_start(part, selection->parts, selection->positions);
}

fl_status fl_selection_make(fl_selection *selection, const fl_writer *writer, int64_t first, int64_t end,
                            fl_arena *arena, fl_error *err)
{
    size_t count = 0;
    for (int64_t part = first; part < end; part++)
        count += !is_finished(writer, part) && (part == first || is_finished(writer, part - 1));
    fl_part_range *range = fl_arena_new(arena, count, sizeof *range);
    if (!range)
        return fl_fail_memory(err);
    *selection = (fl_selection){ writer->parts, writer->rows->positions, range, (int64_t)count };
    for (int64_t part = first; part < end; part++) {
        if (is_finished(writer, part))
            continue;
        *range = (fl_part_range){ part, part, selection->selected_positions };
        while (range->end < end && !is_finished(writer, range->end))
            range->end++;
        selection->selected_parts += range->end - range->first;
        selection->selected_positions += start_of(selection, range->end) - start_of(selection, range->first);
        part = range++->end;
    }
    return FL_OK;
}

int64_t fl_selection_locate(const fl_selection *selection, int64_t position)
{
    int64_t low = 0, high = selection->range_count;
    while (high - low > 1) {
        int64_t middle = (low + high) / 2;
        *(selection->ranges[middle].selected_before <= position ? &low : &high) = middle;
    }
    const fl_part_range *range = &selection->ranges[low];
    return start_of(selection, range->first) + position - range->selected_before;
}

static int64_t selection_length(const void *state, int64_t rows)
{
    return ((const fl_selection *)state)->selected_positions;
}

static fl_place selection_locate(const void *state, int64_t rows, fl_place position)
{
    return (fl_place){ position.epoch, fl_selection_locate(state, position.index) };
}

const fl_order fl_selection_order = { .length = selection_length, .locate = selection_locate };

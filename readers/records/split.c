#include "readers/records/split.h"

#include <inttypes.h>

fl_split fl_split_chunk(const fl_container *container, fl_window *window, uint32_t *starts)
{
    fl_split split = { .starts = starts };
    if (container->split)
        container->split(window, &split);
    else
        fl_split_with(container->measure, FL_MAX(container->shortest_record, 1), window, &split);
    split.is_last = starts[split.count] < FL_CHUNK_BYTES;
    uint32_t size = window->is_broken ? 0 : split.refused_size;
    if (size > 0 && (size < container->shortest_record || size > FL_LONGEST_RECORD))
        split.fault = fl_phrase_of("a record of %" PRIu32 " bytes is beyond the format's limits", size);
    else if (size > 0)
        split.fault =
            fl_phrase_of("the file is truncated: it ends after %" PRIu64 " of the record's %" PRIu32 " bytes",
                         window->size - window->start, size);
    return split;
}

#include "readers/records/boundaries.h"

#include <inttypes.h>

fl_boundaries fl_find_boundaries(const fl_container *container, fl_window *window, uint32_t *starts)
{
    fl_boundaries found = { 0 };
    found.starts = starts;
    if (container->find_boundaries)
        container->find_boundaries(window, &found);
    else
        fl_find_boundaries_with(container->measure, FL_MAX(container->shortest_record, 1), window, &found);
    found.is_last = starts[found.count] < FL_CHUNK_BYTES;
    uint32_t size = window->is_broken ? 0 : found.refused_size;
    if (size > 0 && (size < container->shortest_record || size > FL_LONGEST_RECORD))
        found.fault = fl_phrase_of("a record of %" PRIu32 " bytes is beyond the format's limits", size);
    else if (size > 0)
        found.fault =
            fl_phrase_of("the file is truncated: it ends after %" PRIu64 " of the record's %" PRIu32 " bytes",
                         window->size - window->start, size);
    return found;
}

#include "readers/records/split.h"

#include <inttypes.h>

/* Whether the content goes on for `size` bytes from the window's start. */
static bool has_bytes(fl_window *window, uint32_t size)
{
    if (window->start + size > window->size)
        window->fill(window, window->start, window->start + size);
    return window->start + size <= window->size;
}

fl_split fl_split_chunk(const fl_container *container, fl_window *window, uint32_t *starts)
{
    fl_split split = { .starts = starts };
    uint32_t end = 0, count = 0, most = fl_most_records(container);
    while (end < FL_CHUNK_BYTES && count < most && has_bytes(window, 1)) {
        uint32_t size = container->measure(window, &split.fault);
        if (size > FL_LONGEST_RECORD)
            split.fault = fl_phrase_of("the record is longer than the limit of %s",
                                       fl_size_text(FL_LONGEST_RECORD).text);
        else if (size > 0 && !has_bytes(window, size))
            split.fault = fl_phrase_of("the file is truncated: it ends after %" PRIu64
                                       " of the record's %" PRIu32 " bytes",
                                       window->size - window->start, size);
        if (size == 0 || split.fault.text[0] || window->is_broken)
            break;
        starts[count++] = end;
        end += size;
        window->start += size;
        window->is_first = false;
    }
    starts[count] = end;
    split.count = count;
    split.is_last = end < FL_CHUNK_BYTES;
    if (window->is_broken)
        split.fault.text[0] = '\0';
    else if (split.is_last && count == most)
        split.fault = fl_phrase_of("the records are shorter than their format allows");
    return split;
}

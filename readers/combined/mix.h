/* What a mix can tell of its parts. */
#pragma once

#include "base/value.h"
#include "model/source.h"

bool fl_source_is_mix(const fl_source *source);

/* So many passes over all the rows of a mix's epoch, and then so many of its first rows. */
typedef struct fl_mix_stretch {
    int64_t passes;
    fl_place end;
} fl_mix_stretch;

/* Add an entry for each part, with what `epochs` stretches like `whole` and then one `partial` have used of
 * it. */
void fl_mix_report(const fl_source *source, int64_t epochs, fl_mix_stretch whole, fl_mix_stretch partial,
                   fl_arena *arena, fl_value *list);

/* One image's annotations in Pascal VOC's XML, parsed by Expat. */
#pragma once

#include "formats/instances.h"
#include "formats/protobuf.h"

typedef struct fl_voc_object {
    const char *name;
    float corners[4]; /* xmin, ymin, xmax and ymax, as they are written. */
    bool is_difficult, is_truncated;
} fl_voc_object;

typedef struct fl_voc {
    fl_extent extent;       /* 0 where it is not given. */
    fl_voc_object *objects; /* Without their parts, such as a person's hands. */
    size_t count;
} fl_voc;

/* All of `out` is in `arena`. The message of FL_ERR_DATA gives only the cause. */
FL_NODISCARD fl_status fl_voc_parse(fl_span text, fl_arena *arena, fl_voc *out, fl_error *err);

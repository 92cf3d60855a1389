/* The leaves of an Arrow schema, each with the way from a record batch down to its values. */
#pragma once

#include <string.h>

#include "base/arena.h"
#include "formats/leaf.h"
#include "readers/arrow/abi.h"

typedef enum fl_arrow_layout {
    FL_ARROW_STRUCT,
    FL_ARROW_DICTIONARY,
    FL_ARROW_LIST,
    FL_ARROW_LIST_VIEW,
    FL_ARROW_FIXED_LIST,
    /* These end a route. */
    FL_ARROW_FIXED,
    FL_ARROW_BITS,
    FL_ARROW_STRINGS,
    FL_ARROW_STRING_VIEWS
} fl_arrow_layout;

/* One array on the way. */
typedef struct fl_arrow_step {
    fl_arrow_layout layout;
    fl_dtype index; /* Of its offsets, or of a dictionary's numbers. */
    int64_t number; /* The field of a struct, the length of a fixed list, or the bytes of a fixed value. */
} fl_arrow_step;

typedef struct fl_arrow_route {
    int count; /* 0 for a leaf with an obstacle. */
    const fl_arrow_step *steps;
} fl_arrow_route;

typedef struct fl_arrow_leaves {
    int count;
    fl_leaf *leaves;
    fl_arrow_route *routes;
} fl_arrow_leaves;

/* A schema that is no struct is one column. */
FL_NODISCARD fl_status fl_arrow_find_leaves(const struct ArrowSchema *schema, fl_arena *arena,
                                            fl_arrow_leaves *out, fl_error *err);

/* Whether each array on the route has the buffers and children that its type calls for. */
bool fl_arrow_route_suits(fl_arrow_route route, const struct ArrowArray *batch);

/* The array that follows one which does not end its route. */
static inline const struct ArrowArray *fl_arrow_descend(const fl_arrow_step *step,
                                                        const struct ArrowArray *array)
{
    return step->layout == FL_ARROW_DICTIONARY
               ? array->dictionary
               : array->children[step->layout == FL_ARROW_STRUCT ? step->number : 0];
}

/* The offset, size or dictionary number of an item, from one of its array's buffers. */
int64_t fl_arrow_index(const fl_arrow_step *step, const struct ArrowArray *array, int buffer, int64_t item);

static inline bool fl_arrow_may_have_nulls(const struct ArrowArray *array)
{
    return array->null_count != 0 && array->buffers[0];
}

/* What a string view is. Up to 12 bytes lie in the view itself, from `prefix` on. */
typedef struct fl_arrow_view {
    int32_t length, prefix, buffer, offset;
} fl_arrow_view;

#define FL_ARROW_VIEW_BUFFERS 3 /* Besides those of its data, which come after the second. */

/* The size of one of a view array's buffers of data. */
static inline int64_t fl_arrow_data_size(const struct ArrowArray *views, int64_t buffer)
{
    int64_t size;
    memcpy(&size, (const char *)views->buffers[views->n_buffers - 1] + buffer * (int64_t)sizeof size,
           sizeof size);
    return size;
}

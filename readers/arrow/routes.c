#include "readers/arrow/routes.h"

#include <stdlib.h>

#include "base/numbers.h"

enum {
    MOST_STEPS = 64
};

/* A route as far as it has come. */
typedef struct walk {
    fl_leaf leaf;
    int count;
    fl_arrow_step *steps; /* Room for MOST_STEPS, which the walks of one schema share. */
} walk;

static fl_dtype number_type(const char *format)
{
    static const char letters[] = "csilCSILefg";
    const char *found = format[0] && !format[1] ? strchr(letters, format[0]) : NULL;
    return found ? (fl_dtype)(FL_I8 + (found - letters)) : FL_ANY_DTYPE;
}

/* The N of "PREFIX:N", or -1. */
static int64_t size_after(const char *format, const char *prefix)
{
    size_t length = strlen(prefix);
    if (strncmp(format, prefix, length) != 0 || !format[length])
        return -1;
    char *end;
    long long size = strtoll(format + length, &end, 10);
    return *end || size > INT32_MAX ? -1 : size;
}

static const char *obstacle_of(const char *format)
{
    static const char *const names[][2] = {
        { "d:", "a decimal" },       { "td", "a date" },          { "tt", "a time" },
        { "ts", "a timestamp" },     { "tD", "a duration" },      { "ti", "an interval" },
        { "+m", "a map" },           { "+u", "a union" },         { "+r", "run-end encoded" },
        { "n", "of the type null" }, { "+s", "an empty struct" },
    };
    for (size_t i = 0; i < FL_COUNT_OF(names); i++)
        if (strncmp(format, names[i][0], strlen(names[i][0])) == 0)
            return names[i][1];
    return "of an unknown type";
}

/* False unless the format is that of values. */
static bool read_values(const char *format, fl_leaf *leaf, fl_arrow_step *step)
{
    bool is_view = format[0] == 'v';
    const char *string = format[is_view] && !format[is_view + 1] ? strchr("uzUZ", format[is_view]) : NULL;
    leaf->dtype = FL_U8;
    if (string) {
        leaf->kind = *string == 'u' || *string == 'U' ? FL_LEAF_TEXT : FL_LEAF_BYTES;
        *step = (fl_arrow_step){ is_view ? FL_ARROW_STRING_VIEWS : FL_ARROW_STRINGS,
                                 *string == 'u' || *string == 'z' ? FL_I32 : FL_I64 };
        return true;
    }
    leaf->length = FL_MAX(size_after(format, "w:"), 0);
    if (leaf->length == 0)
        leaf->dtype = strcmp(format, "b") == 0 ? FL_BOOL : number_type(format);
    *step = (fl_arrow_step){ leaf->dtype == FL_BOOL ? FL_ARROW_BITS : FL_ARROW_FIXED,
                             .number = (int64_t)fl_leaf_width(leaf) };
    return leaf->dtype != FL_ANY_DTYPE;
}

/* Likewise, of lists. */
static bool read_list(const char *format, fl_arrow_step *step)
{
    bool is_view = strncmp(format, "+v", 2) == 0;
    const char *letter = format + 1 + is_view;
    *step = (fl_arrow_step){ FL_ARROW_FIXED_LIST, .number = size_after(format, "+w:") };
    if (format[0] == '+' && (strcmp(letter, "l") == 0 || strcmp(letter, "L") == 0))
        *step =
            (fl_arrow_step){ is_view ? FL_ARROW_LIST_VIEW : FL_ARROW_LIST, *letter == 'l' ? FL_I32 : FL_I64 };
    return step->number >= 0;
}

static bool add_leaf(fl_arrow_leaves *out, walk at, const char *obstacle, fl_arena *arena)
{
    size_t count = (size_t)out->count;
    out->leaves = fl_arena_grow(arena, out->leaves, count, sizeof *out->leaves);
    out->routes = fl_arena_grow(arena, out->routes, count, sizeof *out->routes);
    fl_arrow_step *steps = fl_arena_new(arena, (size_t)at.count + 1, sizeof *steps);
    if (!out->leaves || !out->routes || !steps)
        return false;
    at.leaf.name = at.leaf.name ? at.leaf.name : "column_0";
    out->leaves[count] = obstacle ? (fl_leaf){ at.leaf.name, obstacle } : at.leaf;
    out->routes[out->count++] = (fl_arrow_route){ obstacle ? 0 : at.count,
                                                  memcpy(steps, at.steps, (size_t)at.count * sizeof *steps) };
    return true;
}

/* False without memory. */
static bool add_leaves(fl_arrow_leaves *out, const struct ArrowSchema *schema, walk at, fl_arena *arena)
{
    if (at.count == MOST_STEPS)
        return add_leaf(out, at, "nested more deeply than the limit of 64", arena);
    const char *format = schema->format ? schema->format : "";
    fl_arrow_step *step = &at.steps[at.count++];
    if (schema->dictionary && fl_dtype_is_integer(number_type(format))) {
        *step = (fl_arrow_step){ FL_ARROW_DICTIONARY, number_type(format) };
        return add_leaves(out, schema->dictionary, at, arena);
    }
    if (strcmp(format, "+s") == 0 && schema->n_children > 0) {
        for (int64_t i = 0; i < schema->n_children; i++) {
            const char *outer = at.leaf.name, *own = schema->children[i]->name;
            walk field = at;
            field.leaf.name =
                fl_arena_printf(arena, "%s%s%s", outer ? outer : "", outer ? "." : "", own ? own : "");
            *step = (fl_arrow_step){ FL_ARROW_STRUCT, .number = i };
            if (!field.leaf.name || !add_leaves(out, schema->children[i], field, arena))
                return false;
        }
        return true;
    }
    if (schema->n_children == 1 && read_list(format, step)) {
        if (at.leaf.depth == FL_MOST_LISTS)
            return add_leaf(out, at, "in more lists than the limit of 6", arena);
        at.leaf.lengths[at.leaf.depth++] = step->number;
        return add_leaves(out, schema->children[0], at, arena);
    }
    bool is_read = read_values(format, &at.leaf, step);
    return add_leaf(out, at, is_read ? NULL : obstacle_of(format), arena);
}

fl_status fl_arrow_find_leaves(const struct ArrowSchema *schema, fl_arena *arena, fl_arrow_leaves *out,
                               fl_error *err)
{
    *out = (fl_arrow_leaves){ 0 };
    bool is_table = schema->format && strcmp(schema->format, "+s") == 0;
    fl_arrow_step steps[MOST_STEPS];
    walk start = { { !is_table && schema->name && schema->name[0] ? schema->name : NULL }, .steps = steps };
    if (is_table && schema->n_children <= 0)
        return FL_OK;
    return add_leaves(out, schema, start, arena) ? FL_OK : fl_fail_memory(err);
}

static bool step_suits(const fl_arrow_step *step, const struct ArrowArray *array)
{
    static const int buffers[] = {
        [FL_ARROW_STRUCT] = 1,    [FL_ARROW_DICTIONARY] = 2, [FL_ARROW_LIST] = 2,
        [FL_ARROW_LIST_VIEW] = 3, [FL_ARROW_FIXED_LIST] = 1, [FL_ARROW_FIXED] = 2,
        [FL_ARROW_BITS] = 2,      [FL_ARROW_STRINGS] = 2,    [FL_ARROW_STRING_VIEWS] = 2,
    };
    /* The data of strings that are all empty may be missing. */
    int needed = buffers[step->layout], least = step->layout >= FL_ARROW_STRINGS ? needed + 1 : needed;
    if (!array || array->length < 0 || array->offset < 0 || array->length > INT64_C(1) << 46 ||
        array->offset > INT64_C(1) << 46 || array->n_buffers < least)
        return false;
    for (int i = 1; i < needed; i++)
        if (array->length > 0 && !array->buffers[i])
            return false;
    return step->layout == FL_ARROW_DICTIONARY || step->layout >= FL_ARROW_FIXED ||
           array->n_children > (step->layout == FL_ARROW_STRUCT ? step->number : 0);
}

bool fl_arrow_route_suits(fl_arrow_route route, const struct ArrowArray *array)
{
    for (int i = 0; i < route.count; i++) {
        if (!step_suits(&route.steps[i], array))
            return false;
        array = i + 1 < route.count ? fl_arrow_descend(&route.steps[i], array) : NULL;
    }
    return true;
}

/* Arrow advises alignment and does not promise it. */
int64_t fl_arrow_index(const fl_arrow_step *step, const struct ArrowArray *array, int buffer, int64_t item)
{
    size_t size = fl_dtype_size(step->index);
    const char *at = (const char *)array->buffers[buffer] + (size_t)(array->offset + item) * size;
    int32_t narrow;
    if (step->index == FL_I32)
        return *(int32_t *)memcpy(&narrow, at, sizeof narrow);
    int64_t stored = 0, wide;
    fl_cast(&wide, FL_I64, memcpy(&stored, at, size), step->index, 1);
    return wide;
}

/* What `feedline inspect` has found, and its two ways of printing that. */
#pragma once

#include "cli/dataset/summary.h"

typedef struct class_size {
    int64_t label, rows;
    const char *name; /* NULL if only the number is known. */
} class_size;

typedef struct inspection {
    const dataset *data;
    const summary *all;
    int64_t bytes;
    class_size *classes; /* By label. */
    size_t class_count;
    bool has_stats;
} inspection;

void print_inspection(const inspection *found);
fl_value *inspection_to_value(const inspection *found);

/* Each is an examination's `on_row`. The second adds the row to a list of values. */
void print_head_row(const examined_row *row, void *unused);
void add_head_row(const examined_row *row, void *list);

static inline int values_shown(const facts *one)
{
    return *one->format ? 0 : (int)FL_MIN(one->length, VALUES_SHOWN);
}

static inline bool holds_strings(const char *type)
{
    return strcmp(type, "bytes") == 0 || strcmp(type, "string") == 0;
}

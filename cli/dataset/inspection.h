/* What `feedline inspect` has found, and its two ways of printing that. */
#pragma once

#include <string.h>

#include "cli/dataset/census.h"

typedef struct class_size {
    int64_t label, rows;
    const char *name; /* NULL if only the number is known. */
} class_size;

typedef struct inspection {
    const dataset *data;
    census all;
    int64_t bytes;
    class_size *classes; /* By label. */
    size_t class_count;
    bool has_stats;
    const char *head; /* The first rows, already printed by the matching function below. */
} inspection;

void print_inspection(const inspection *found);
void print_inspection_json(const inspection *found);

/* Each is a scan's `on_row`, with a FILE to print to. */
void print_head_row(const scanned_row *row, void *file);
void print_head_row_json(const scanned_row *row, void *file);

static inline int values_shown(const facts *one)
{
    return *one->format ? 0 : one->length < VALUES_SHOWN ? (int)one->length : VALUES_SHOWN;
}

static inline bool holds_strings(const char *type)
{
    return strcmp(type, "bytes") == 0 || strcmp(type, "string") == 0;
}

/* One parallel pass over a dataset, as a job that ends in the op `examine`. Rows arrive in order. */
#pragma once

#include "cli/dataset/dataset.h"

enum {
    MOST_CHANNELS = 4,
    VALUES_SHOWN = 8
};

/* One line of the op's table; see docs/tools.md. */
typedef struct facts {
    const char *name, *type, *format, *problem, *remark;
    const char *values[VALUES_SHOWN];
    int64_t part, length, steps, bytes;
    const int64_t *shape;
    const double *range, *mean, *variance;
    const uint64_t *hash;
} facts;

typedef struct scanned_row {
    const char *origin;
    const facts *entries;
    size_t count;
} scanned_row;

typedef struct scan {
    bool check, moments, values;
    int64_t limit; /* Of rows; 0 for all. */
    bool is_shuffled;
    const char *output; /* Optional: a file that the command goes on to write. */
    const char *doing;  /* For the progress bar. Without it there is no bar, and no warning is passed on. */
    int64_t rows;       /* If known. */
    void (*on_row)(const scanned_row *row, void *user);
    fl_message_callback on_unreadable;
    void *user;
} scan;

fl_status scan_dataset(const dataset *data, const scan *how, fl_error *err);

typedef struct outline {
    int64_t rows;
    char **classes; /* By label; NULL for an unused one. */
    size_t class_count;
    char **columns;
    size_t column_count;
} outline;

/* What the source knows without reading rows. For TFRecord files it takes a pass to index them. */
fl_status outline_dataset(const dataset *data, outline *out, fl_error *err);
void outline_free(outline *known);

/* Whether the entry is of an image that could be read, or of pixels. */
static inline bool is_picture(const facts *one)
{
    return one->shape[0] > 0;
}

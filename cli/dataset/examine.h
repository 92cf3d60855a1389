/* One parallel pass over a dataset, as a job that ends in the op `examine`. Rows arrive in order. */
#pragma once

#include "cli/dataset/dataset.h"

enum {
    MOST_CHANNELS = 4,
    VALUES_SHOWN = 8
};

/* One entry of the op's table, with a field for each of its columns; see docs/tools.md. */
typedef struct facts {
    const char *name, *type, *format, *problem, *remark, *values[VALUES_SHOWN];
    int64_t part, length, steps, bytes, shape[3];
    double range[2], mean[MOST_CHANNELS], variance[MOST_CHANNELS];
    uint64_t hash[2];
    const char *depth;
    int64_t transparent, orientation;
} facts;

/* It lasts for one call of `on_row`. */
typedef struct examined_row {
    const char *origin;
    facts *entries;
    size_t count;
} examined_row;

typedef struct examination {
    bool check, moments, values; /* The op's parameters. */
    int64_t limit;               /* Of rows; 0 for all. */
    bool is_shuffled;
    const char *output; /* Optional: a file that the command goes on to write. */
    const char *doing;  /* For the progress bar. Without it there is no bar, and no warning is passed on. */
    int64_t rows;       /* If known. */
    void (*on_row)(const examined_row *row, void *user);
    fl_message_callback on_unreadable;
    void *user;
} examination;

fl_status examine_dataset(const dataset *data, const examination *how, fl_error *err);

/* Add 1 to counts[label] for each object in the column `labels` whose label is below `limit`. */
fl_status count_objects(const dataset *data, int64_t *counts, int64_t limit, fl_error *err);

/* The plan of a job with only the source: its columns, rows and classes. It may take a pass to count rows. */
fl_status describe_dataset(const dataset *data, fl_value **plan, fl_error *err);

/* Whether `decode` needs `mode: unchanged` to keep all of a sample. */
static inline bool is_deep(const char *depth)
{
    return *depth && !(strlen(depth) == strlen("8-bit") && *depth <= '8');
}

/* Whether the entry is of an image that could be read, or of pixels. */
static inline bool is_picture(const facts *one)
{
    return one->shape[0] > 0;
}

/* Totals over a dataset's rows: for each column or feature, its images, and the classes. */
#pragma once

#include "cli/dataset/examine.h"

enum {
    MOST_FEATURES = 4096,
    MOST_FORMATS = 32,
    MOST_FILE_CHANNELS = 1024,
    LONGEST_SIDE_COUNTED = 65535,
    MOST_LABELS = 1000000
};

typedef struct span {
    int64_t least, most;
} span;

typedef struct side {
    span range;
    int64_t counts[LONGEST_SIDE_COUNTED + 1];
} side;

/* A list of these ends at the first with no count. */
typedef struct tally {
    char name[16];
    int64_t count;
} tally;

typedef struct image_summary {
    int64_t count, good;
    tally formats[MOST_FORMATS], depths[MOST_FORMATS];
    int64_t transparent, turned;
    side height, width;
    int64_t by_channels[MOST_FILE_CHANNELS + 1];
    /* With `moments`. The squares are of distances from the mean. */
    int channels;
    double pixels, mean[MOST_CHANNELS], squares[MOST_CHANNELS];
} image_summary;

typedef struct feature {
    const char *name;
    bool has_steps;
    char type[16]; /* The first that came with values, or else the first that came at all. */
    int64_t present, with_values, other_type, bytes, last_row;
    span length, steps, size;
    double least, most;    /* Of its numbers; infinite if it has none. */
    image_summary *images; /* NULL if it holds none. */
} feature;

typedef struct summary {
    const dataset *data;
    int64_t rows, unreadable, malformed, bad_images;
    const char *first_fault;
    feature **features; /* Ends with NULL. */
    size_t feature_count;
    bool has_more_features;
    void *by_name; /* A tree for tsearch(). */
    int64_t *label_counts, label_count, unlabelled;
} summary;

#define EACH_FEATURE(one, all)                                                                               \
    for (const feature *(one), *const *one##_at = (const feature *const *)(all)->features;                   \
         one##_at && ((one) = *one##_at); one##_at++)

/* `how` needs no callbacks. An Example's features end up sorted. `*out` is set after a failure too. */
fl_status summarize(const dataset *data, examination how, const summary **out, fl_error *err);

/* Fails, with the first fault, if there were rows and none could be read. */
fl_status require_rows(const summary *all, fl_error *err);

/* NULL if there is none. */
const feature *find_feature(const summary *all, const char *name);

int64_t side_median(const side *sizes, int64_t count);
double channel_deviation(const image_summary *images, int channel);
bool holds_pixels(const feature *one);

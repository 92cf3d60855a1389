/* What `examine` finds out about one column or feature. Each field becomes a column of its output. */
#pragma once

#include "base/hash.h"
#include "formats/protobuf.h"
#include "model/context.h"
#include "model/param.h"

#define FL_EXAMINED_CHANNELS 4

typedef struct fl_examine_params {
    bool example, check, moments;
    fl_texts images;
    int64_t values;
} fl_examine_params;

/* One entry of the table. A text that is NULL comes out empty. */
typedef struct fl_facts {
    const char *name, *type, *format, *problem, *remark;
    const char **values; /* As many as the parameter says. */
    int64_t part, length, steps, bytes, shape[3];
    double range[2], mean[FL_EXAMINED_CHANNELS], variance[FL_EXAMINED_CHANNELS];
    fl_hash hash;
    const char *depth; /* Of an image file, like the next two: "8-bit", "float32". */
    int64_t transparent, orientation;
} fl_facts;

/* A row's entries so far. All of it is in the context's scratch, which notes if memory runs out. */
typedef struct fl_facts_table {
    const fl_examine_params *params;
    fl_context *context;
    fl_facts *items;
    size_t count;
} fl_facts_table;

/* These return FL_OK or FL_ERR_NO_MEMORY. What is wrong with the data goes into an entry. */
FL_NODISCARD fl_status fl_examine_column(fl_facts_table *entries, const fl_column *column,
                                         const fl_tensor *tensor);
FL_NODISCARD fl_status fl_examine_example(fl_facts_table *entries, const char *name, const fl_tensor *record);
FL_NODISCARD fl_status fl_examine_image(const fl_facts_table *entries, fl_span file, fl_facts *entry);

/* `pixels` are [H, W, C] with up to FL_EXAMINED_CHANNELS channels, as `entry->shape` says. */
void fl_examine_pixels(const fl_tensor *pixels, fl_facts *entry);

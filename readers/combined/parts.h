/* What the sources made of other jobs share. */
#pragma once

#include "model/node.h"
#include "model/source.h"

/* The start of each one's struct. */
typedef struct fl_parts {
    fl_source source;
    int count;
    fl_source *const *parts;
    int64_t *lengths;
    int64_t rows; /* Of the whole. */
} fl_parts;

#define FL_PARAM_JOBS(type)                                                                                  \
    FL_PARAM(JOBS, type, jobs, .required = true,                                                             \
             .help = "Jobs, each with its own `source` and, if wanted, `shuffle` and `stages`.")

/* The methods that are the same for all of them. */
#define FL_PARTS_METHODS                                                                                     \
    .reach = fl_parts_reach, .released_block_rows = fl_parts_released_rows, .identity = fl_parts_identity

/* Measure the parts, and take on their traits. */
FL_NODISCARD fl_status fl_parts_begin(fl_parts *self, const fl_source_methods *methods,
                                      fl_source *const *parts, int count, fl_arena *arena, fl_error *err);

/* For rows that come from any one part: the schema that fits them all. */
FL_NODISCARD fl_status fl_parts_unite_schemas(fl_parts *self, fl_environment *environment, fl_error *err);

/* Set `tokens_per_row`, for a whole that has so many rows of each part. */
void fl_parts_count_tokens(fl_parts *self, const int64_t *rows);

/* For parts that are read side by side: whether each is shuffled already, and some by blocks. */
bool fl_parts_are_mixed(const fl_parts *self);

FL_NODISCARD fl_status fl_parts_reach(fl_source *source, int64_t wanted, int64_t *count, fl_error *err);
int64_t fl_parts_released_rows(const fl_source *source);
void fl_parts_identity(const fl_source *source, fl_identity kind, fl_hash *hash);

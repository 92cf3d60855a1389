/*
 * A writer puts a job's rows into files, on one thread at a time and in order. It divides the job's positions
 * into equal parts, such as shards. A part is what a rank is dealt, and what a second run keeps.
 *
 * It writes through drafts (writers/draft.h), which give it ranks, resuming and safe replacement.
 */
#pragma once

#include <inttypes.h>

#include "model/group.h"
#include "model/node.h"
#include "model/source.h"
#include "writers/draft.h"

/* What is to be written. */
typedef struct fl_rows {
    fl_environment *environment;
    fl_schema schema; /* Of one row. */
    const char *const *classes;
    int class_count;
    int64_t positions;     /* FL_ENDLESS if they come in sequence, and are not counted beforehand. */
    bool is_batched;       /* A position holds several rows. */
    const bool *is_ragged; /* Then for each column: whether the batch had its rows end to end. */
} fl_rows;

typedef struct fl_writer fl_writer;

typedef struct fl_writer_methods {
    /* If `needs_sample`, before any write(): the job's first row, for types the schema leaves open. */
    void (*sample)(fl_writer *writer, const fl_row *row);

    /* Parts come in rising order. Rows in sequence all come as part 0, before any part is closed. */
    fl_status (*write)(fl_writer *writer, int64_t part, const fl_row *row, fl_error *err);

    /* The part has no more rows, and may have had none: commit its files. */
    fl_status (*close)(fl_writer *writer, int64_t part, fl_error *err);

    /* Optional, once every rank has finished: add companion files. `notes` is the OR of all files' notes. */
    fl_status (*finish)(fl_writer *writer, uint64_t notes, fl_error *err);

    /* The last call, also after a failure: discard its drafts, and free what it holds. */
    void (*stop)(fl_writer *writer);
} fl_writer_methods;

/* The first member of each writer's own struct, which lives in the environment's arena. */
struct fl_writer {
    const fl_writer_methods *methods;
    const fl_rows *rows;
    fl_output_location location;
    int64_t parts;
    int64_t files_per_part; /* File i of part p has the index p * files_per_part + i in the ledger. */
    bool needs_sample;
    bool
        needs_sequence; /* It cannot tell a position's files beforehand, so `positions` becomes FL_ENDLESS. */
    fl_ledger *ledger;  /* Set before the first call. Until then nothing on disk has been touched. */
};

/* Where one of `parts` equal shares of `count` things starts. */
static inline int64_t fl_part_start(int64_t part, int64_t parts, int64_t count)
{
    return (int64_t)(__extension__((__int128)part * count / parts));
}

/* For an output whose parts are shards. */
static inline void fl_warn_of_empty_shards(const fl_writer *writer)
{
    int64_t positions = writer->rows->positions;
    if (writer->parts > FL_MAX(positions, 1))
        fl_warn(writer->rows->environment, "%" PRId64 " of the %" PRId64 " shards will be empty; use fewer",
                writer->parts - positions, writer->parts);
}

/* A message about one row, with its file and record in front. */
#define fl_refuse_row(row, err, ...) (fl_error_set(err, __VA_ARGS__), fl_row_blame(row, err), FL_ERR_DATA)

/* One file of a set, with its index. */
#pragma once

#include "writers/mindrecord/set.h"

/* A zeroed one has no rows. It serves for one file after another. */
typedef struct fl_mind_file {
    fl_draft draft;
    fl_buffer groups;                 /* Of fl_mind_group. */
    fl_buffer blob_sizes;             /* A uint32_t for each row, for the index. */
    fl_buffer pending[FL_MIND_PARTS]; /* The last bytes of each open page. */
    int64_t pages, saved_bytes;
} fl_mind_file;

/* Add the set's `row`. */
FL_NODISCARD fl_status fl_mind_file_add(fl_mind_file *file, const fl_mind_set *set, int number,
                                        fl_error *err);

/* Write its header and its index, and commit both. It is zeroed either way. */
FL_NODISCARD fl_status fl_mind_file_commit(fl_mind_file *file, const fl_mind_set *set, int number,
                                           fl_error *err);

void fl_mind_file_discard(fl_mind_file *file);

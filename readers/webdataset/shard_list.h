/* What `files` may hold besides patterns: several joined by "::", wids' lists of shards, and Energon's. */
#pragma once

#include "readers/records/listing.h"

typedef struct fl_listed_shard {
    const char *path, *list;
    int64_t size; /* -1 if the list is silent. */
} fl_listed_shard;

typedef struct fl_shard_list {
    fl_texts patterns;
    size_t listed_count;
    fl_listed_shard *listed; /* Sorted by path. */
    const char *split;       /* Of Energon's, or NULL. */
    bool has_splits;
    fl_matches excluded; /* As fl_energon_split has them. */
} fl_shard_list;

/* The result lives in the environment's arena. */
FL_NODISCARD fl_status fl_shard_list_read(fl_texts files, const char *split, fl_environment *environment,
                                          fl_shard_list *out, fl_error *err);

/* FL_ERR_IO if a file does not have its listed size. */
FL_NODISCARD fl_status fl_shard_list_check(const fl_shard_list *list, const fl_record_files *files,
                                           fl_error *err);

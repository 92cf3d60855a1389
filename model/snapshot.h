/* What a source has listed, kept for the later plans of the same dataset. Once filled, it never changes. */
#pragma once

#include "model/environment.h"
#include "model/source.h"

/*
 * Fills `listing`, which starts zeroed. It takes its memory from this environment, and borrows nothing. What
 * it asks of storage should go through model/findings.h, so that other processes need not ask again.
 */
typedef fl_status (*fl_lister)(void *listing, const void *request, fl_environment *environment,
                               fl_error *err);

/*
 * For a source that is being opened: its listing of `size` bytes, which is made now unless an earlier plan
 * has made it. Then it `is_old`, and the files may have changed. Either way the plan gets its warnings.
 * `writing` is the plan's if the listing depends on that, and otherwise FL_WRITES_NOTHING.
 */
FL_NODISCARD fl_status fl_snapshot_list(fl_environment *environment, fl_writing writing, size_t size,
                                        fl_lister list, const void *request, const void **out, bool *is_old,
                                        fl_error *err);

/* For a reader that lists anew: FL_ERR_IO unless it has the rows that it had in the first plan. */
FL_NODISCARD fl_status fl_snapshot_check(fl_snapshot *snapshot, const fl_source *reader, fl_error *err);

/* A word, 0 at first, that the dataset's plans share under `key`. NULL if there are too many keys. */
atomic_uint *fl_snapshot_memo(fl_snapshot *snapshot, uint64_t key);

/* A zeroed list is empty. */
typedef struct fl_snapshots {
    fl_snapshot **items;
    int count;
} fl_snapshots;

/* The snapshot is held as long as the arena. */
FL_NODISCARD fl_status fl_snapshots_add(fl_snapshots *list, fl_snapshot *snapshot, fl_arena *arena,
                                        fl_error *err);

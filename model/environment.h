/* What all the sources, ops and orders of one plan share. It outlives them. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/hash.h"
#include "model/enclosure.h"

/* A function that the caller has added to the job. */
typedef struct fl_function {
    const struct fl_function *older;
    const char *name;
    fl_callback callback;
    void *user;
} fl_function;

/* Put a copy of `function`, and of its name, at the head of a list. */
FL_NODISCARD fl_status fl_function_add(const fl_function **list, const fl_function *function, fl_arena *arena,
                                       fl_error *err);

typedef struct fl_rank {
    int64_t id, count;
} fl_rank;

/* What a plan has asked of its stores. */
typedef struct fl_storage_use {
    _Atomic int64_t requests, bytes; /* Of remote stores: all requests, and the bodies of their replies. */
    _Atomic int64_t retries;         /* Calls that were made again, or raced. */
    _Atomic int64_t last_outage;     /* By fl_now(): when a store last failed for long. Or 0. */
    atomic_bool is_planned;          /* From now on, a warning soon reaches the user. */
    struct fl_store_note *_Atomic notes;
    struct fl_folder_memo *_Atomic folders; /* For storage/folder_memo.h. */
    void (*free_folders)(struct fl_folder_memo *);
} fl_storage_use;

typedef struct fl_environment {
    fl_arena arena;      /* Lives as long as the plan. Use it only while planning. */
    uint64_t seed;       /* Of ops and functions. */
    uint64_t order_seed; /* Of shuffles and samplers. It differs only by an engine's seed. */
    int64_t began;       /* By fl_wall_time(), before the plan read anything. */
    int workers;
    int rank, rank_count; /* The caller's. A count of 0 leaves them to pipeline/ranks/launcher.h. */
    int local_ranks;      /* If above 0: how many of those share a machine, which may be another. */
    fl_rank process;      /* Once it is planned: the launcher's rank, or else the shard's. */
    int random_ops;       /* Bound so far: the next one's number in its key. */
    int random_orders;    /* Likewise. */
    int calls;            /* Likewise, for the uses of these functions. */
    const fl_function *functions;
    fl_enclosure *enclosure;
    const struct fl_node *job;
    /* All definitions, and that of the reader being opened: to tell whose a foreign file is. */
    const struct fl_def *const *registry, *opening;
    fl_writing writing; /* Its own, or that of a job around it. */
    /* Of the losses refused so far, or zero. A cache's hits skip those checks, so its key holds this. */
    fl_hash refusals;
    bool goes_on;         /* It has been moved past the start, so an earlier dump is part of this run. */
    bool dropped_padding; /* A shard would have padded the rows, but for the output. */
    struct fl_snapshot *snapshot;     /* Of the source that is being opened. */
    struct fl_findings *findings;     /* Only in a lister's environment; see model/snapshot.h. */
    struct fl_profile *profile;       /* NULL unless the plan is profiled. */
    struct fl_read_ahead *read_ahead; /* NULL until a reader wants it. */
    struct fl_chunk_cache *chunks;    /* Likewise. */
    struct fl_fetcher *fetcher;       /* The part of `read_ahead` for remote objects. */
    atomic_bool reads_remotely;       /* A reader has met one. */
    _Atomic int64_t block_room;       /* The bytes of blocks that the plan's orders read from at once. */
    bool orders_as_released;          /* It finishes an epoch of compressed files that release 0.1 began. */
    bool mixes_as_released;           /* It finishes an epoch of a large `mix` that release 0.1 began. */
    bool has_large_mix;
    atomic_bool cancelled;  /* Long scans and waits check it, and return FL_ERR_CANCELLED. */
    atomic_int hint_demand; /* Above 0 while hints are of use: storage is slow, or a cache spills. */
    atomic_bool is_awaited; /* A stream's trainer is asking for an item, and not only prefetching. */
    struct fl_warning *_Atomic warnings;
    fl_storage_use storage;
} fl_environment;

/* For binding a plan's ops a second time, which must change no random key. Release it with
 * fl_environment_free(). */
fl_environment fl_environment_aside(const fl_environment *plans);

/* A key for one more shuffle or sampler, unrelated to any other order's or op's. */
uint64_t fl_next_order_key(fl_environment *environment);

/* Let `block_room` be at least this. From any thread. */
void fl_make_block_room(fl_environment *environment, int64_t bytes);

/*
 * What a store settles once for a plan, such as a branch's commit. From any thread, and `environment` may be
 * NULL. The newest note under a key counts, and lasts as long as the environment. False when memory runs out.
 */
bool fl_store_note_add(fl_environment *environment, const char *key, const void *value, size_t size);
const void *fl_store_note_find(const fl_environment *environment, const char *key);

/* Queue a warning, from any thread. Saying it only once is the caller's job. */
void fl_warn(fl_environment *environment, const char *format, ...) FL_PRINTF(2);

/* Of something that several plans may notice. It is dropped if, by its delivery, `*told` has reached `since`.
 */
typedef struct fl_news {
    atomic_uint *told;
    unsigned since, up_to; /* Delivering it sets `*told` to the latter. */
} fl_news;

void fl_warn_once(fl_environment *environment, fl_news news, const char *format, ...) FL_PRINTF(3);

/* Hand the queued warnings to `callback`, which may be NULL, oldest first. */
void fl_deliver_warnings(fl_environment *environment, fl_message_callback callback, void *user);

void fl_environment_free(fl_environment *environment);

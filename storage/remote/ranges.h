/* The ranges of remote objects that a plan wants or has. No two overlap. The caller holds a lock. */
#pragma once

#include <sys/queue.h>

#include "storage/object.h"
#include "storage/remote/buffers.h"

typedef enum fl_range_state {
    FL_RANGE_WANTED, /* It has no memory yet, and may still be merged with its neighbours. */
    FL_RANGE_QUEUED,
    FL_RANGE_READING,
    FL_RANGE_READY,
    FL_RANGE_FAILED
} fl_range_state;

typedef TAILQ_HEAD(fl_range_list, fl_range) fl_range_list;

/* Whoever decides how long some ranges stay. */
typedef struct fl_holder {
    fl_range_list all;    /* The next to go comes first. */
    fl_range_list wanted; /* The first to be needed comes first. */
    int64_t wanted_bytes, held_bytes;
} fl_holder;

typedef struct fl_range {
    fl_object object; /* Known by the addresses of its path and its root. */
    uint64_t from, to;
    fl_range_state state;
    char *bytes;
    fl_status failure;
    int users;         /* Threads that go on with it after letting go of the lock. */
    fl_holder *holder; /* NULL once it has been dropped. */
    TAILQ_ENTRY(fl_range) by_age, in_line;

    /* If it has been hinted: the first and the last item that need it, and how many bytes they do. */
    fl_place first_due, last_due;
    uint64_t hinted;

    /* If it was asked for without a hint: how long a sequence of reads had led up to it. */
    bool is_unhinted,
        is_foreseen; /* The latter by a caller who knows what it needs, so it starts no sequence. */
    uint64_t run;
} fl_range;

typedef struct fl_ranges {
    void *tree;
    fl_range_list queue;
    fl_buffers buffers;
} fl_ranges;

static inline int64_t fl_range_size(const fl_range *range)
{
    return (int64_t)(range->to - range->from);
}

void fl_holder_init(fl_holder *holder);

/* The first, or the last, range that has any of these bytes. NULL if none has. */
fl_range *fl_ranges_first(const fl_ranges *ranges, const fl_object *object, uint64_t from, uint64_t to);
fl_range *fl_ranges_last(const fl_ranges *ranges, const fl_object *object, uint64_t from, uint64_t to);

/* A wanted range, for bytes that no other has. NULL when memory runs out. */
fl_range *fl_ranges_add(fl_ranges *ranges, fl_holder *holder, const fl_object *object, uint64_t from,
                        uint64_t to);

/* Have a wanted range take in its holder's wanted neighbours, across short gaps, as far as one buffer holds.
 */
void fl_ranges_merge(fl_ranges *ranges, fl_range *range);

/* A wanted range gets its memory, and goes to the end of the queue. False when memory runs out. */
bool fl_ranges_queue(fl_ranges *ranges, fl_range *range);

/* Make it the last of a holder's to go. A wanted range stays with its own. */
void fl_range_hand_to(fl_range *range, fl_holder *holder);

/* It is freed once it has no users. */
void fl_ranges_drop(fl_ranges *ranges, fl_range *range);
void fl_ranges_leave(fl_ranges *ranges, fl_range *range);

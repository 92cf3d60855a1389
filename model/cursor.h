/* A cursor gives items in sequence. It is only for what depends on earlier rows, such as closing gaps. */
#pragma once

#include "base/block.h"
#include "model/context.h"

#define FL_MAX_CURSORS 8

/* How far each cursor of a plan is into its epoch, by depth. All zero at the start of an epoch. */
typedef struct fl_progress {
    int64_t counts[FL_MAX_CURSORS];
} fl_progress;

/* Something that an item owns, of a type that only its maker knows. */
typedef struct fl_held {
    void (*release)(struct fl_held *held);
} fl_held;

/* A row that has left its worker, an epoch's end, or a failure. It owns what it points to. */
typedef struct fl_item {
    fl_status status;
    bool closes_batch; /* A batch stage that reads it must not wait for more rows. */
    fl_row row;
    fl_block *block; /* Holds the row's tensors and their data. */
    fl_held *bundle; /* In place of a row that is still to be assembled; see model/bundler.h. */
    fl_error *error; /* Of a failure; NULL if there was no memory for it. */
    fl_effects effects;
    int64_t counters[FL_COUNTERS];
    fl_progress after; /* Restoring this continues with the next item. */
} fl_item;

/* A cursor that reads items again after a restore adds this to its count if one of those was a bad row. */
#define FL_HAD_BAD_ROWS (INT64_C(1) << 48)

/* Of such an item. To pass over a failure that the first reading did not have could change the rest. */
static inline bool fl_is_new_failure(const fl_item *item, bool had_bad_rows)
{
    return item->status < 0 && (item->status != FL_ERR_DATA || !had_bad_rows);
}

typedef struct fl_resume {
    int64_t epoch;
    int64_t end_epoch; /* The first that nobody will ask for. */
    fl_progress progress;
} fl_resume;

/* Go past an item. */
static inline void fl_resume_advance(fl_resume *position, const fl_item *item)
{
    position->epoch += item->status == FL_END;
    position->progress = item->status == FL_END ? (fl_progress){ 0 } : item->after;
}

/* Release what the item owns, and zero it. */
void fl_item_release(fl_item *item);

/* Move an item out of its place, which is left zeroed. */
static inline fl_item fl_item_take(fl_item *place)
{
    fl_item item = *place;
    *place = (fl_item){ 0 };
    return item;
}

/* Release `count` items and the array that holds them, which may be NULL. */
void fl_items_free(fl_item *items, int64_t count);

/* Move the counts and effects of `from` to the end of the item's. */
void fl_item_take_effects(fl_item *item, fl_item *from);

bool fl_item_has_effects(const fl_item *item);

/* Move the counts and effects of an item that will not be delivered to a later one, and release it. */
void fl_item_absorb(fl_item *item, fl_item *earlier);

/* Move what a worker has counted and deferred so far to the end of the item's. */
void fl_item_collect(fl_item *item, fl_context *context);

/* Give up the item's row and make it a failure. */
void fl_item_fail(fl_item *item, fl_status status, const fl_error *error);

/* Make it the failure of an endless repeat that pass after pass yields nothing. */
void fl_item_fail_barren(fl_item *item);

/* The item's status, with its message if it is a failure. */
fl_status fl_item_status(const fl_item *item, fl_error *err);

/* Items that a cursor holds back, first in and first out. A zeroed queue is empty. */
typedef struct fl_queue {
    fl_item *items;
    int64_t taken, count, capacity;
} fl_queue;

static inline int64_t fl_queue_length(const fl_queue *queue)
{
    return queue->count - queue->taken;
}

/* When memory runs out it returns false, and makes the item a failure that says so. */
bool fl_queue_push(fl_queue *queue, fl_item *item);

/* False if it is empty. */
bool fl_queue_pop(fl_queue *queue, fl_item *item);

/* Release what it holds, and leave it empty. */
void fl_queue_free(fl_queue *queue);

typedef struct fl_cursor fl_cursor;

/* These run under the executor's lock, so they are quick and never wait. */
typedef struct fl_cursor_kind {
    size_t size; /* Of its struct, which starts with an fl_cursor. */
    /* False if nothing is ready yet. Saving is part of it: it sets its own count in item->after. */
    bool (*next)(fl_cursor *cursor, fl_item *item);
    /* Optional: take up its own count. `inner` is restored next, to wherever this leaves `resume`. */
    void (*restore)(fl_cursor *cursor, fl_resume *resume);
    /* Optional: release the items that it keeps elsewhere than in `queue` and `held`. */
    void (*clear)(fl_cursor *cursor);
} fl_cursor_kind;

struct fl_cursor {
    const fl_cursor_kind *kind;
    fl_cursor *inner;  /* NULL in the first, and in one with several inputs. */
    int depth;         /* Its place in an fl_progress. */
    const void *state; /* Of its stage. */
    bool read_once;    /* Set in the innermost cursor if it can be restored only before its first item. */
    int64_t epoch, end_epoch; /* Set by each restore. */
    fl_queue queue;           /* These two are for whatever it holds back. A restore releases them. */
    fl_item held;
};

/* A cursor like `model`, with the rest of its struct zeroed. It is freed with the arena; NULL without memory.
 */
void *fl_cursor_create(fl_cursor model, fl_arena *arena);

static inline bool fl_cursor_next(fl_cursor *cursor, fl_item *item)
{
    return cursor->kind->next(cursor, item);
}

/* Drop what it and the cursors beneath it hold, and go on from there. */
void fl_cursor_restore(fl_cursor *cursor, fl_resume resume);

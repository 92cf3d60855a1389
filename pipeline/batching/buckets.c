/*
 * The cursor's state is the number of batches it has closed, plus FL_HAD_BAD_ROWS if any was a bad row. The
 * rows waiting in the buckets are found again by reading the epoch from its start.
 */
#include "pipeline/batching/buckets.h"

#include <inttypes.h>

static int bucket_of(const fl_buckets *buckets, const fl_row *row)
{
    const fl_tensor *tensor = &row->columns[buckets->slot];
    int64_t length = tensor->type.rank > 0 ? tensor->type.shape[0] : 0;
    if (tensor->type.rank == 0 && tensor->type.dtype != FL_STRING)
        fl_cast(&length, FL_I64, tensor->data, tensor->type.dtype, 1);
    int bucket = 0;
    while (bucket < buckets->boundaries.count && length >= buckets->boundaries.values[bucket])
        bucket++;
    return bucket;
}

fl_status fl_bucket_longest(const fl_buckets *buckets, const fl_row *row, int64_t *length, fl_error *err)
{
    int bucket = bucket_of(buckets, row);
    if (bucket < buckets->boundaries.count) {
        *length = buckets->boundaries.values[bucket] - 1;
        return FL_OK;
    }
    fl_error_set(err,
                 "its length is not below the last boundary, %" PRId64
                 "; add a boundary, or filter or slice long rows",
                 buckets->boundaries.values[bucket - 1]);
    fl_row_blame(row, err);
    return FL_ERR_DATA;
}

typedef struct bucket_cursor {
    fl_cursor cursor;
    const fl_buckets *buckets;
    fl_queue *queues;  /* One for each bucket. */
    fl_queue *leaving; /* The one whose batch is being given out. */
    fl_item ending;
    int64_t closed,
        replayed; /* Batches in this epoch, and how many of them were delivered before a restore. */
    bool had_bad_rows;
} bucket_cursor;

/* Gives the short batches, and then the end itself. */
static void flush(bucket_cursor *self, fl_item *item)
{
    for (fl_queue *queue = self->queues; queue < self->queues + self->buckets->sizes.count; queue++) {
        while (self->buckets->drop_remainder && fl_queue_pop(queue, item))
            fl_item_absorb(&self->ending, item);
        if (fl_queue_length(queue) > 0) {
            self->leaving = queue;
            return;
        }
    }
    *item = self->ending;
    self->ending = (fl_item){ 0 };
}

/* A failure is a batch of its own. */
static bool next_in_bucket_order(bucket_cursor *self, fl_item *item)
{
    while (!self->leaving) {
        if (self->ending.status == FL_END) {
            flush(self, item);
            if (!self->leaving)
                return true;
        } else if (!self->cursor.inner->next(self->cursor.inner, item)) {
            return false;
        } else if (item->status == FL_END) {
            self->ending = *item;
        } else {
            int bucket = item->status == FL_OK ? bucket_of(self->buckets, &item->row) : -1;
            item->closes_batch = true;
            if (bucket < 0 || !fl_queue_push(&self->queues[bucket], item))
                return true;
            if (fl_queue_length(&self->queues[bucket]) == self->buckets->sizes.values[bucket])
                self->leaving = &self->queues[bucket];
        }
    }
    fl_queue_pop(self->leaving, item);
    item->closes_batch = fl_queue_length(self->leaving) == 0;
    if (item->closes_batch)
        self->leaving = NULL;
    return true;
}

static bool bucket_next(fl_cursor *cursor, fl_item *item)
{
    bucket_cursor *self = (bucket_cursor *)cursor;
    while (next_in_bucket_order(self, item)) {
        if (item->status == FL_END) {
            self->closed = self->replayed = 0;
            self->had_bad_rows = false;
            return true;
        }
        bool is_new = self->closed >= self->replayed;
        bool is_surprise = !is_new && fl_is_new_failure(item, self->had_bad_rows);
        self->closed += item->closes_batch && !is_surprise;
        self->had_bad_rows |= is_new && item->status == FL_ERR_DATA;
        item->after = (fl_progress){ 0 };
        item->after.counts[cursor->depth] =
            FL_MAX(self->closed, self->replayed) + (self->had_bad_rows ? FL_HAD_BAD_ROWS : 0);
        if (is_new || is_surprise)
            return true;
        fl_item_release(item);
    }
    return false;
}

static void empty(void *object)
{
    bucket_cursor *self = object;
    for (int i = 0; i < self->buckets->sizes.count; i++)
        fl_queue_free(&self->queues[i]);
    fl_item_release(&self->ending);
    self->leaving = NULL;
}

static void bucket_restore(fl_cursor *cursor, const fl_resume *resume)
{
    bucket_cursor *self = (bucket_cursor *)cursor;
    empty(self);
    self->closed = 0;
    self->replayed = resume->progress.counts[cursor->depth] % FL_HAD_BAD_ROWS;
    self->had_bad_rows = resume->progress.counts[cursor->depth] >= FL_HAD_BAD_ROWS;
    cursor->inner->restore(cursor->inner, &(fl_resume){ resume->epoch, resume->end_epoch });
}

fl_status fl_bucket_cursor_create(const fl_buckets *buckets, fl_cursor *inner, fl_arena *arena,
                                  fl_cursor **out, fl_error *err)
{
    bucket_cursor *self = fl_arena_new(arena, 1, sizeof *self);
    fl_queue *queues = fl_arena_new(arena, (size_t)buckets->sizes.count, sizeof *queues);
    if (!self || !queues)
        return fl_fail_memory(err);
    *self = (bucket_cursor){ { bucket_next, bucket_restore, inner, inner->depth + 1 }, buckets, queues };
    *out = &self->cursor;
    return fl_arena_on_free(arena, empty, self, err);
}

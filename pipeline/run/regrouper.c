/*
 * A state names a restart point, from which deciding again gives the same rows, and how many rows have been
 * given in the epoch. A restore reads from that point and drops what was given. The counts are:
 *
 *   the input's, at the restart point
 *   the rows made before that point, only if the stage `restarts`; otherwise the point is the epoch's start
 *   the rows given, plus FL_HAD_BAD_ROWS if one since that point was a bad row
 */
#include "pipeline/run/regrouper.h"

#include "model/bundler.h"

/* Travels among the rows that a lane makes, and holds the input's progress at a restart point. */
#define RESTART ((fl_status)10)

enum {
    MOST_INPUTS = 256, /* For one spell of deciding. */
    MOST_READY = 64
};

/* Decides on a stretch of the input. While it runs, its thread has all but `ready` to itself. */
typedef struct lane {
    fl_bundling bundling;
    fl_queue inputs, ready;
    fl_progress before; /* The input's, before the first of `inputs`. */
    size_t ready_bytes;
    bool is_running;
    bool is_stale; /* A restore has overtaken it. */
} lane;

/* It holds the counts and effects of input that gave no row. */
typedef struct fl_regrouper {
    fl_active active;
    const fl_regrouping *how;
    const fl_active *awaited;
    lane *lanes; /* A ring, in the input's order. */
    int lane_count, first, used;
    fl_place read_at; /* The input's epoch, and the rows that were made before `read_up_to`. */
    fl_progress read_up_to;

    fl_progress restart;
    int64_t given, replayed; /* In this epoch, and how many of them were delivered before a restore. */
    bool had_bad_rows;
} fl_regrouper;

static void end_epoch(fl_bundling *bundling, fl_item *end)
{
    for (int i = 0; i < bundling->how->open_bundles; i++) {
        if (bundling->how->drop_remainder)
            fl_item_absorb(end, &bundling->open[i]);
        else
            fl_bundler_close(&bundling->bundler, i);
    }
    fl_bundling_push(bundling, end);
    bundling->filling = 0;
    bundling->bundler =
        (fl_bundler){ .next.epoch = bundling->bundler.next.epoch + 1, .lane = bundling->bundler.lane };
}

/* One call for the first of the lane's inputs. False after FL_AGAIN. */
static bool decide(lane *self, fl_context *context)
{
    fl_bundling *bundling = &self->bundling;
    const fl_regrouping *how = bundling->how;
    fl_item *input = bundling->input = &self->inputs.items[self->inputs.taken], done;
    fl_decide function = input->status == FL_OK ? how->decide : input->status == FL_END ? how->end : NULL;
    if (how->restarts && bundling->filling == 0 && bundling->bundler.turn == 0 && input->status != FL_END)
        fl_bundling_queue(bundling, &bundling->made, &(fl_item){ RESTART, .after = self->before });
    bundling->bundler.row = input->status == FL_OK ? &input->row : NULL;
    fl_arena_reset(&context->scratch);
    fl_status status = function ? function(how->state, &bundling->bundler, context) : FL_OK;
    bundling->bundler.turn = status == FL_AGAIN ? bundling->bundler.turn + 1 : 0;
    if (status == FL_AGAIN)
        return false;
    if (status < 0) {
        fl_item failure = { 0 };
        fl_node_blame(how->node, &context->error);
        fl_item_fail(&failure, status, &context->error);
        fl_bundling_push(bundling, &failure);
    }
    fl_queue_pop(&self->inputs, &done);
    self->before = done.status == FL_END ? (fl_progress){ 0 } : done.after;
    if (done.status == FL_END)
        end_epoch(bundling, &done);
    else if (done.status != FL_OK)
        fl_bundling_push(bundling, &done);
    else if (fl_item_has_effects(&done)) {
        done.status = FL_DROPPED;
        fl_bundling_queue(bundling, &bundling->made, &done);
    } else
        fl_item_release(&done);
    return true;
}

static void clear(lane *self)
{
    fl_bundling *bundling = &self->bundling;
    for (int i = 0; i < bundling->how->open_bundles; i++)
        fl_item_release(&bundling->open[i]);
    fl_queue_free(&bundling->made);
    fl_queue_free(&self->inputs);
    fl_queue_free(&self->ready);
    *self = (lane){ { { .lane = bundling->bundler.lane }, bundling->how, .open = bundling->open } };
}

static bool has_room(const fl_regrouper *self, int64_t items, size_t bytes)
{
    size_t most_bytes = self->active.executor->prefetch_bytes / (size_t)(2 * self->lane_count);
    return items == 0 || (items < MOST_READY && bytes < most_bytes);
}

static void run(fl_regrouper *self, lane *own, fl_worker *worker)
{
    fl_bundling *bundling = &own->bundling;
    own->is_running = true;
    bundling->allocator = &worker->allocator;
    fl_visit visit = fl_active_begin(&self->active, worker, self->how->stage);
    /* Before a turn that may wait for the trainer, the rows so far must be on their way. */
    int64_t deadline = self->awaited || self->how->may_block ? 0 : fl_now() + FL_RUN_TIME;
    for (bool goes_on = true; goes_on && fl_queue_length(&own->inputs) > 0;)
        goes_on = (decide(own, &worker->context) || fl_now() < deadline) &&
                  has_room(self, fl_queue_length(&bundling->made), bundling->bytes);
    fl_active_end(&self->active, worker, visit);
    own->is_running = false;
    self->active.executor->needs_wakeup = true;
    for (fl_item item; !own->is_stale && !bundling->has_failed && fl_queue_pop(&bundling->made, &item);)
        fl_bundling_queue(bundling, &own->ready, &item);
    own->ready_bytes += bundling->bytes;
    bundling->bytes = 0;
    if (own->is_stale)
        clear(own);
    else if (bundling->has_failed)
        fl_active_fail_memory(&self->active);
}

/* A single lane takes many rows at a time, and goes on from where it was. Each of several takes one. */
static lane *take_input(fl_regrouper *self)
{
    bool is_new = self->used == 0 || self->how->has_lanes;
    lane *own = &self->lanes[(self->first + self->used) % self->lane_count];
    if ((is_new && self->used == self->lane_count) || own->is_running || fl_queue_length(&own->inputs) > 0)
        return NULL;
    if (is_new) {
        own->bundling.bundler.next = self->read_at;
        own->before = self->read_up_to;
    }
    fl_cursor *inner = self->active.cursor.inner;
    int most = self->how->has_lanes ? 1 : MOST_INPUTS;
    for (fl_item item; fl_queue_length(&own->inputs) < most && fl_cursor_next(inner, &item);) {
        self->read_at.epoch += item.status == FL_END;
        self->read_up_to = item.status == FL_END ? (fl_progress){ 0 } : item.after;
        if (!fl_queue_push(&own->inputs, &item)) {
            fl_item_release(&item);
            fl_active_fail_memory(&self->active);
            return NULL;
        }
    }
    self->used += is_new && fl_queue_length(&own->inputs) > 0;
    return own;
}

static bool can_run(const fl_regrouper *self, const lane *own)
{
    if (!own || own->is_running || fl_queue_length(&own->inputs) == 0)
        return false;
    if (self->awaited && own->bundling.bundler.turn > 0)
        return fl_queue_length(&own->ready) == 0 && self->awaited->unfinished == 0;
    return has_room(self, fl_queue_length(&own->ready), own->ready_bytes);
}

static bool regrouper_work(fl_active *active, fl_worker *worker)
{
    fl_regrouper *self = (fl_regrouper *)active;
    for (int i = 0; i <= self->used && active->executor->failure == FL_OK; i++) {
        lane *own = i < self->used ? &self->lanes[(self->first + i) % self->lane_count] : take_input(self);
        if (can_run(self, own)) {
            run(self, own, worker);
            return true;
        }
    }
    return false;
}

static bool take_ready(fl_regrouper *self, fl_item *item)
{
    while (self->used > 0) {
        lane *own = &self->lanes[self->first];
        if (fl_queue_pop(&own->ready, item)) {
            if (fl_queue_length(&own->ready) == 0)
                own->ready_bytes = 0;
            self->active.executor->needs_wakeup |= fl_queue_length(&own->ready) % (MOST_READY / 2) == 0;
            return true;
        }
        if (!self->how->has_lanes || own->is_running || fl_queue_length(&own->inputs) > 0)
            return false;
        self->first = (self->first + 1) % self->lane_count;
        self->used--;
        self->active.executor->needs_wakeup = true;
    }
    return false;
}

static void start_at(fl_regrouper *self, fl_progress progress)
{
    int depth = self->active.cursor.depth;
    self->replayed = progress.counts[depth] % FL_HAD_BAD_ROWS;
    self->had_bad_rows = progress.counts[depth] >= FL_HAD_BAD_ROWS;
    self->given = self->how->restarts ? progress.counts[depth - 1] : 0;
    self->restart = (fl_progress){ 0 };
    for (int i = 0; self->how->restarts && i < depth; i++)
        self->restart.counts[i] = progress.counts[i];
}

static bool regrouper_next(fl_cursor *cursor, fl_item *item)
{
    fl_regrouper *self = (fl_regrouper *)cursor;
    while (take_ready(self, item)) {
        bool is_new = self->given >= self->replayed;
        if (item->status == RESTART) {
            self->restart = item->after;
            self->restart.counts[cursor->depth - 1] = self->given;
            self->had_bad_rows &= !is_new;
        } else if (item->status == FL_DROPPED && is_new) {
            fl_item_absorb(&cursor->held, item);
        } else if (item->status == FL_END) {
            start_at(self, (fl_progress){ 0 });
            fl_item_absorb(item, &cursor->held);
            return true;
        } else if (item->status != FL_DROPPED && (is_new || fl_is_new_failure(item, self->had_bad_rows))) {
            self->given += is_new;
            self->had_bad_rows |= is_new && item->status == FL_ERR_DATA;
            item->after = self->restart;
            item->after.counts[cursor->depth] =
                FL_MAX(self->given, self->replayed) + (self->had_bad_rows ? FL_HAD_BAD_ROWS : 0);
            fl_item_absorb(item, &cursor->held);
            return true;
        } else {
            self->given += item->status != FL_DROPPED;
            fl_item_release(item);
        }
    }
    return false;
}

static void regrouper_clear(fl_cursor *cursor)
{
    fl_regrouper *self = (fl_regrouper *)cursor;
    for (lane *own = self->lanes; own && own < self->lanes + self->lane_count; own++) {
        own->is_stale = own->is_running;
        if (!own->is_running)
            clear(own);
    }
    self->used = 0;
}

static void regrouper_restore(fl_cursor *cursor, fl_resume *resume)
{
    fl_regrouper *self = (fl_regrouper *)cursor;
    start_at(self, resume->progress);
    self->read_at = (fl_place){ resume->epoch, self->given };
    resume->progress = self->read_up_to = self->restart;
}

fl_cursor *fl_regrouper_create(const fl_regrouping *how, fl_cursor *inner, int depth, int own_thread,
                               fl_executor *executor)
{
    static const fl_cursor_kind kind = { sizeof(fl_regrouper), regrouper_next, regrouper_restore,
                                         regrouper_clear };
    fl_arena *arena = &how->environment->arena;
    int count = how->has_lanes ? how->environment->workers : 1;
    fl_regrouper *self =
        fl_active_create((fl_cursor){ &kind, inner, depth }, regrouper_work, own_thread, executor);
    lane *lanes = fl_arena_new(arena, (size_t)count, sizeof *lanes);
    fl_item *open = fl_arena_new(arena, (size_t)count * (size_t)how->open_bundles, sizeof *open);
    if (!self || !lanes || !open)
        return NULL;
    for (int i = 0; i < count; i++, open += how->open_bundles)
        lanes[i].bundling = (fl_bundling){ { .lane = i }, how, .open = open };
    *self = (fl_regrouper){ self->active, how, .lanes = lanes, .lane_count = count };
    return &self->active.cursor;
}

void fl_regrouper_await(fl_cursor *regrouper, const fl_active *segment)
{
    ((fl_regrouper *)regrouper)->awaited = segment;
}

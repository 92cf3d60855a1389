#include "pipeline/stages/kept.h"

#include <stdlib.h>

#include "base/threads.h"
#include "pipeline/stages/epoch_tables.h"

enum {
    ROWS_PER_CLAIM = 256,
    ROWS_TESTED_TWICE = 1000
};

typedef enum verdict {
    FAILED,
    DROPPED,
    KEPT
} verdict;

/* By a reader's own numbers, which no shuffle changes. */
typedef struct verdicts {
    struct verdicts *next;
    const fl_source *reader;
    uint8_t of_row[];
} verdicts;

typedef struct kept {
    fl_source *inner;
    int64_t rows, count;
    int64_t *positions; /* Of those kept, if they are the same in every epoch. */
    verdicts *readers;  /* Otherwise these two. */
    fl_epoch_tables *tables;
} kept;

static fl_status run_test(const fl_row_test *test, fl_place place, fl_context *context)
{
    fl_row row;
    fl_arena_reset(&context->scratch);
    fl_status status =
        fl_source_get(test->rows, &(fl_request){ place, .wanted = test->wanted }, context, &row);
    return status == FL_OK ? test->judge(test->argument, &row, context) : status;
}

static verdict verdict_of(fl_status status)
{
    return status == FL_OK ? KEPT : status == FL_DROPPED ? DROPPED : FAILED;
}

typedef struct trial {
    const fl_row_test *test;
    int64_t rows;
    _Atomic int64_t next;
    uint8_t *verdicts; /* By position in epoch 0. */
} trial;

static void test_rows(void *argument, int64_t worker)
{
    trial *self = argument;
    fl_context context = { 0 };
    for (int64_t first; (first = atomic_fetch_add(&self->next, ROWS_PER_CLAIM)) < self->rows;) {
        for (int64_t i = first; i < FL_MIN(first + ROWS_PER_CLAIM, self->rows); i++) {
            fl_status status = run_test(self->test, (fl_place){ 0, i }, &context);
            self->verdicts[i] = verdict_of(status);
            /* The rest count as failed, and the first of those will end the planning. */
            if (status < 0 && (status != FL_ERR_DATA || !self->test->on_bad_row))
                self->next = self->rows;
        }
    }
    fl_context_free(&context);
}

/* Failures are tried again here, so that their messages come in order and on the caller's thread. */
static fl_status count_kept(kept *self, const trial *first, fl_context *context)
{
    for (int64_t i = 0; i < self->rows; i++) {
        if (first->verdicts[i] == FAILED) {
            fl_status status = run_test(first->test, (fl_place){ 0, i }, context);
            if (status < 0 && (status != FL_ERR_DATA || !first->test->on_bad_row))
                return status;
            if (status < 0)
                fl_listener_tell(first->test->on_bad_row, context->error.message);
            first->verdicts[i] = verdict_of(status);
        }
        self->count += first->verdicts[i] == KEPT;
    }
    return FL_OK;
}

static verdicts *verdicts_of(const kept *self, const fl_source *reader)
{
    verdicts *found = self->readers;
    while (found && found->reader != reader)
        found = found->next;
    return found;
}

static verdict verdict_at(const kept *self, fl_place place)
{
    const verdicts *known = verdicts_of(self, fl_source_resolve(self->inner, &place));
    return known->of_row[place.index];
}

static void list_epoch(const void *state, int64_t epoch, int64_t *positions)
{
    const kept *self = state;
    for (int64_t i = 0, count = 0; i < self->rows && count < self->count; i++)
        if (verdict_at(self, (fl_place){ epoch, i }) == KEPT)
            positions[count++] = i;
}

static fl_status keep_by_reader(kept *self, const uint8_t *by_position, fl_arena *arena, fl_error *err)
{
    for (int64_t i = 0; i < self->rows; i++) {
        fl_place place = { 0, i };
        fl_source *reader = fl_source_resolve(self->inner, &place);
        verdicts *known = verdicts_of(self, reader);
        if (!known) {
            int64_t rows;
            fl_status status = fl_source_reach(reader, FL_ENDLESS, &rows, err);
            if (status != FL_OK)
                return status;
            if (!(known = fl_arena_new(arena, 1, sizeof *known + (size_t)rows)))
                return fl_fail_memory(err);
            *known = (verdicts){ self->readers, reader };
            self->readers = known;
        }
        known->of_row[place.index] = by_position[i];
    }
    self->tables = fl_epoch_tables_create(self->count, list_epoch, self, arena);
    return self->tables ? FL_OK : fl_fail_memory(err);
}

static fl_status keep_by_position(kept *self, const uint8_t *by_position, fl_arena *arena, fl_error *err)
{
    self->positions = fl_arena_alloc(arena, (size_t)self->count * sizeof *self->positions);
    for (int64_t i = 0, count = 0; self->positions && i < self->rows; i++)
        if (by_position[i] == KEPT)
            self->positions[count++] = i;
    return self->positions ? FL_OK : fl_fail_memory(err);
}

/* A program's function does not say whether it is random, so some rows are tested in another epoch too. */
static bool is_repeatable(const kept *self, const trial *first, fl_context *context)
{
    int64_t count = FL_MIN(self->rows, ROWS_TESTED_TWICE);
    for (int64_t i = 0; i < count; i++) {
        fl_place place = { 1, self->inner->in_blocks ? i : fl_permute(0, self->rows, i) };
        verdict earlier = self->tables ? verdict_at(self, place) : first->verdicts[place.index];
        if (verdict_of(run_test(first->test, place, context)) != earlier)
            return false;
    }
    int64_t kept_again = 0;
    for (int64_t i = 0; self->tables && i < self->rows; i++)
        kept_again += verdict_at(self, (fl_place){ 0, i }) == KEPT;
    return !self->tables || kept_again == self->count;
}

fl_status fl_kept_create(fl_source *inner, const fl_row_test *test, fl_environment *environment,
                         const void **state, fl_error *err)
{
    *state = NULL;
    kept *self = fl_arena_new(&environment->arena, 1, sizeof *self);
    fl_status status = self ? fl_source_reach(inner, FL_ENDLESS, &self->rows, err) : fl_fail_memory(err);
    if (status != FL_OK)
        return status;
    self->inner = inner;
    trial first = { test, self->rows, .verdicts = calloc((size_t)self->rows + 1, 1) };
    if (!first.verdicts)
        return fl_fail_memory(err);
    int workers = (int)FL_MIN(environment->workers, fl_divide_up(self->rows, ROWS_PER_CLAIM));
    fl_parallel_for(workers, workers, test_rows, &first);
    fl_context context = { 0 };
    status = count_kept(self, &first, &context);
    if (status != FL_OK)
        fl_fail_with(err, status, &context.error);
    else
        status = (inner->varies ? keep_by_reader : keep_by_position)(self, first.verdicts,
                                                                     &environment->arena, err);
    if (status == FL_OK && is_repeatable(self, &first, &context))
        *state = self;
    fl_context_free(&context);
    free(first.verdicts);
    return status;
}

static int64_t kept_length(const void *state, int64_t rows)
{
    return ((const kept *)state)->count;
}

static fl_place kept_locate(const void *state, int64_t rows, fl_place position)
{
    const kept *self = state;
    return self->tables ? fl_epoch_tables_locate(self->tables, position)
                        : (fl_place){ position.epoch, self->positions[position.index] };
}

const fl_order fl_kept_order = {
    .length = kept_length, .locate = kept_locate, .counts_rows = true, .keeps_all = true
};

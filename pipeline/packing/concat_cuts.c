/* Row r starts r * length tokens into an epoch's documents. Running sums of their lengths tell where that is.
 */
#include <pthread.h>
#include <stdlib.h>

#include "base/threads.h"
#include "pipeline/packing/cuts.h"
#include "pipeline/stages/epoch_tables.h"

enum {
    DOCUMENTS_PER_SUM = 16,
    SUMS_PER_TASK = 4096,
    /* A small part of a mix makes many passes at once, so as many epochs are kept as fit. */
    SUMS_KEPT = 1 << 22,
    MOST_EPOCHS = 64
};

typedef struct table {
    int64_t epoch;
    int64_t *sums; /* The tokens before each run of documents, and last of all the total. */
} table;

typedef struct concat_cuts {
    fl_cuts cuts;
    const fl_lengths *lengths;
    int64_t row_length, runs;
    int workers, table_count;
    pthread_mutex_t lock;
    const table *filling;
    table tables[];
} concat_cuts;

static void free_tables(void *argument)
{
    const concat_cuts *self = argument;
    for (int i = 0; i < self->table_count; i++)
        free(self->tables[i].sums);
}

/* Gives how many there are. */
static int64_t lengths_of_run(const concat_cuts *self, int64_t epoch, int64_t run, int64_t *out)
{
    int64_t first = run * DOCUMENTS_PER_SUM, count = FL_MIN(self->lengths->count - first, DOCUMENTS_PER_SUM);
    fl_lengths_get(self->lengths, (fl_place){ epoch, first }, count, out);
    return count;
}

static void sum_runs(void *argument, int64_t task)
{
    const concat_cuts *self = argument;
    for (int64_t run = task * SUMS_PER_TASK; run < FL_MIN((task + 1) * SUMS_PER_TASK, self->runs); run++) {
        int64_t lengths[DOCUMENTS_PER_SUM], sum = 0;
        for (int64_t i = lengths_of_run(self, self->filling->epoch, run, lengths); i > 0; i--)
            sum = fl_count_add(sum, lengths[i - 1]);
        self->filling->sums[run + 1] = sum;
    }
}

/* Call with the lock. NULL when memory runs out. */
static const int64_t *sums_of(concat_cuts *self, int64_t epoch)
{
    table *own = &self->tables[epoch % self->table_count];
    if (own->sums && (own->epoch == epoch || !self->lengths->documents->varies))
        return own->sums;
    if (!own->sums && !(own->sums = calloc((size_t)self->runs + 1, sizeof *own->sums)))
        return NULL;
    own->epoch = epoch;
    self->filling = own;
    fl_parallel_for(self->workers, fl_divide_up(self->runs, SUMS_PER_TASK), sum_runs, self);
    for (int64_t run = 1; run <= self->runs; run++)
        own->sums[run] = fl_count_add(own->sums[run], own->sums[run - 1]);
    return own->sums;
}

static bool find_pieces(fl_cuts *cuts, fl_place row, fl_arena *scratch, fl_pieces *out)
{
    concat_cuts *self = (concat_cuts *)cuts;
    int64_t first = row.index * self->row_length, end = FL_MIN(first + self->row_length, cuts->tokens),
            run = 0;
    pthread_mutex_lock(&self->lock);
    const int64_t *sums = sums_of(self, row.epoch);
    for (int64_t count = self->runs, half; sums && (half = count / 2) > 0; count -= half)
        run += sums[run + half] <= first ? half : 0;
    int64_t start = sums ? sums[run] : 0;
    pthread_mutex_unlock(&self->lock);
    bool has_memory = sums != NULL;
    out->epoch = row.epoch;
    for (; has_memory && start < end && run < self->runs; run++) {
        int64_t lengths[DOCUMENTS_PER_SUM], count = lengths_of_run(self, row.epoch, run, lengths);
        for (int64_t i = 0; i < count && has_memory; start += lengths[i++]) {
            fl_row_span span = { FL_MAX(first - start, 0), FL_MIN(end - start, lengths[i]) };
            has_memory = span.end <= span.start ||
                         fl_pieces_add(out, run * DOCUMENTS_PER_SUM + i, lengths[i], span, scratch);
        }
    }
    return has_memory;
}

fl_status fl_concat_cuts_create(const fl_lengths *lengths, const fl_pack_params *params,
                                fl_environment *environment, fl_cuts **out, fl_error *err)
{
    int64_t runs = fl_divide_up(lengths->count, DOCUMENTS_PER_SUM),
            fitting = FL_MAX(SUMS_KEPT / (runs + 1), FL_EPOCHS_KEPT);
    int count = lengths->documents->varies ? (int)FL_MIN(fitting, MOST_EPOCHS) : 1;
    concat_cuts *self = fl_arena_new(&environment->arena, 1, sizeof *self + (size_t)count * sizeof(table));
    if (!self)
        return fl_fail_memory(err);
    *self = (concat_cuts){ { .find = find_pieces }, lengths, params->length,           runs,
                           environment->workers,    count,   PTHREAD_MUTEX_INITIALIZER };
    *out = &self->cuts;
    fl_status status = fl_arena_on_free(&environment->arena, free_tables, self, err);
    const int64_t *sums = status == FL_OK ? sums_of(self, 0) : NULL;
    if (!sums)
        return fl_fail_memory(err);
    int64_t tokens = sums[runs];
    self->cuts.rows = params->drop_remainder ? tokens / params->length : fl_divide_up(tokens, params->length);
    self->cuts.tokens = params->drop_remainder ? tokens - tokens % params->length : tokens;
    return FL_OK;
}

/* Arrow streams that a C program makes, sound and otherwise. Every buffer is exactly as large as it must be.
 */
#include <criterion/criterion.h>
#include <errno.h>
#include <stdlib.h>

#include "base/random.h"
#include "readers/arrow/cells.h"
#include "readers/arrow/digest.h"

static int held; /* Schemas, batches and streams that have not been released. */
static int batches_left, failure;
static struct ArrowSchema values_type = { "i" }, *values_types[] = { &values_type };
static struct ArrowSchema list_type = { "+l", "x", .n_children = 1, .children = values_types };
static struct ArrowSchema *column_types[] = { &list_type };
static int32_t offsets[] = { 0, 2, 2, 3 };
static struct ArrowArray values = { 3, .n_buffers = 2,
                                    .buffers = (const void *[]){ NULL, (int32_t[]){ 7, 8, 9 } } };
static struct ArrowArray lists = { 3, .n_buffers = 2, 1, (const void *[]){ NULL, offsets },
                                   (struct ArrowArray *[]){ &values } };
static const struct ArrowArray batch = { 3, .n_buffers = 1, 1, (const void *[]){ NULL },
                                         (struct ArrowArray *[]){ &lists } };

static void release_schema(struct ArrowSchema *schema)
{
    held--;
    schema->release = NULL;
}

static void release_array(struct ArrowArray *array)
{
    held--;
    array->release = NULL;
}

static void release_stream(struct ArrowArrayStream *stream)
{
    held--;
    stream->release = NULL;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out)
{
    held++;
    *out = (struct ArrowSchema){ "+s", .n_children = 1, .children = column_types, .release = release_schema };
    return 0;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out)
{
    if (batches_left-- == 0)
        return failure;
    held++;
    *out = batch;
    out->release = release_array;
    return 0;
}

static fl_status snapshot_of(const int64_t *rows, int64_t count, fl_snapshot **out, fl_error *err)
{
    held++;
    batches_left = 2;
    return fl_snapshot_from_arrow(
        &(struct ArrowArrayStream){ get_schema, get_next, .release = release_stream }, rows, count, out, err);
}

Test(arrow_streams, picked_rows_outlive_the_job_and_are_then_released)
{
    fl_snapshot *snapshot;
    fl_job *job;
    fl_iterator *iterator;
    fl_batch *rows;
    cr_assert(snapshot_of((const int64_t[]){ 5, 1, 3 }, 3, &snapshot, NULL) == FL_OK);
    cr_assert(fl_job_parse("{source: arrow, stages: [batch: {batch_size: 3, ragged: x}]}", &job, NULL) ==
              FL_OK);
    cr_assert(fl_job_add_snapshot(job, snapshot, NULL) == FL_OK &&
              fl_iterator_create(job, &iterator, NULL) == FL_OK);
    fl_snapshot_free(snapshot);
    fl_job_free(job);
    cr_assert(held == 3 && fl_iterator_next(iterator, &rows, NULL) == FL_OK);
    fl_iterator_free(iterator);
    cr_expect(held == 0);
    cr_expect_arr_eq(fl_batch_column(rows, "x")->data, ((int32_t[]){ 9, 7, 8 }), 3 * sizeof(int32_t));
    cr_expect_arr_eq(fl_batch_column(rows, "x_offsets")->data, ((int64_t[]){ 0, 1, 1, 3 }),
                     4 * sizeof(int64_t));
    fl_batch_release(rows);
}

static void expect_refusal(const int64_t *row, const char *words)
{
    fl_snapshot *snapshot;
    fl_error err;
    cr_assert(snapshot_of(row, 1, &snapshot, &err) < 0);
    cr_expect(!snapshot && held == 0 && strstr(err.message, words), "%s", err.message);
}

Test(arrow_streams, a_refusal_releases_everything)
{
    expect_refusal(&(int64_t){ 6 }, "row 6 is picked, and the Arrow table has 6");
    failure = EIO;
    expect_refusal(NULL, "cannot read the Arrow stream: Input/output error");
    lists.n_children = 0;
    expect_refusal(NULL, "column 'x' of the Arrow stream is not laid out as its type says");
}

Test(arrow_streams, no_format_or_offset_leads_outside_the_buffers)
{
    static const char letters[] = "+lLsvwuzib:0129-";
    fl_random random = { 1 };
    int read = 0, refused = 0;
    for (int round = 0; round < 5000; round++) {
        char *format = calloc(5, 1);
        for (int64_t i = fl_random_below(&random, 5); i > 0; i--)
            format[i - 1] = letters[fl_random_below(&random, sizeof letters - 1)];
        fl_arena arena = { 0 };
        fl_arrow_batches all = { .count = 1, .batches = &(fl_arrow_batch){ batch } };
        struct ArrowSchema schema = { "+s", .n_children = 1, .children = column_types };
        list_type.format = format;
        cr_assert(fl_arrow_find_leaves(&schema, &arena, &all.leaves, NULL) == FL_OK && all.leaves.count == 1);
        /* Only these are types that the buffers are large enough for. */
        list_type.format = round % 2 ? "+l" : "+w:2";
        offsets[round % 4] = (int32_t)fl_random_below(&random, 7) - 2;
        cr_assert(fl_arrow_find_leaves(&schema, &arena, &all.leaves, NULL) == FL_OK);
        fl_arrow_hash_leaf(&all, 0, &(fl_mappings){ 0 }, &(fl_hash){ 0 });
        fl_cell cell;
        bool is_read =
            fl_arrow_read_cell(all.leaves.routes[0], &batch, round % 3, true, &arena, &cell, NULL) == FL_OK;
        for (int64_t i = 0; is_read && i < cell.counts[1]; i++)
            cr_assert(((const int32_t *)cell.values)[i] - 7U < 3);
        *(is_read ? &read : &refused) += 1;
        fl_arena_free(&arena);
        free(format);
    }
    cr_expect(read > 500 && refused > 500);
}

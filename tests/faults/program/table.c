#include "tests/faults/program/table.h"

#include <stdlib.h>

#include "readers/arrow/abi.h"

static struct ArrowSchema number = { "i" }, *numbers[] = { &number };
static struct ArrowSchema list = { "+l", "x", .n_children = 1, .children = numbers }, text = { "u", "name" };
static struct ArrowSchema *fields[] = { &list, &text };

static const int32_t offsets[] = { 0, 2, 2, 3 };
static struct ArrowArray values = { 3, .n_buffers = 2,
                                    .buffers = (const void *[]){ NULL, (const int32_t[]){ 7, 8, 9 } } };
static struct ArrowArray lists = { 3, .n_buffers = 2, 1, (const void *[]){ NULL, offsets },
                                   (struct ArrowArray *[]){ &values } };
static struct ArrowArray names = { 3, 1, .n_buffers = 3,
                                   .buffers = (const void *[]){ "\5", offsets, "abc" } };
static const struct ArrowArray batch = { 3, .n_buffers = 1, 2, (const void *[]){ NULL },
                                         (struct ArrowArray *[]){ &lists, &names } };

static int batches_left = 2, held;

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
    *out = (struct ArrowSchema){ "+s", .n_children = 2, .children = fields, .release = release_schema };
    return 0;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out)
{
    *out = batch;
    out->release = batches_left-- > 0 ? release_array : NULL;
    held += out->release != NULL;
    return 0;
}

__attribute__((destructor)) static void check_released(void)
{
    if (held != 0)
        abort();
}

fl_status add_table(fl_job *job, fl_error *err)
{
    struct ArrowArrayStream stream = { get_schema, get_next, .release = release_stream };
    fl_snapshot *snapshot = NULL;
    held++;
    fl_status status = fl_snapshot_from_arrow(&stream, (const int64_t[]){ 5, 0, 1, 3, 2 }, 5, &snapshot, err);
    if (status == FL_OK)
        status = fl_job_add_snapshot(job, snapshot, err);
    fl_snapshot_free(snapshot);
    return status;
}

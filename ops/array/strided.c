#include "ops/array/strided.h"

#include <string.h>

#include "base/numbers.h"

enum {
    SHORT_RUN = 8 /* Elements. Such a run costs more to start than to copy. */
};

typedef struct loop {
    int64_t count, to, from;
} loop;

fl_strided fl_strided_of(const fl_tensor *tensor)
{
    fl_strided array = { tensor->data, tensor->type.rank, fl_type_item_size(&tensor->type) };
    /* An empty tensor has nowhere to step to. */
    int64_t stride = tensor->size ? (int64_t)array.item_size : 0;
    for (int i = array.rank - 1; i >= 0; i--) {
        array.shape[i] = tensor->type.shape[i];
        array.strides[i] = stride;
        stride *= array.shape[i];
    }
    return array;
}

char *fl_strided_at(const fl_strided *array, int64_t number)
{
    char *place = array->data;
    for (int i = array->rank - 1; i >= 0; i--) {
        place += number % array->shape[i] * array->strides[i];
        number /= array->shape[i];
    }
    return place;
}

static inline __attribute__((always_inline)) void step_through(char *to, const char *from, loop run,
                                                               size_t size)
{
    for (int64_t i = 0; i < run.count; i++)
        memcpy(to + i * run.to, from + i * run.from, size);
}

static void copy_run(char *to, const char *from, loop run, size_t size)
{
    if (run.to == (int64_t)size && run.from == run.to) {
        memcpy(to, from, (size_t)run.count * size);
    } else if (run.to == (int64_t)size && run.from == 0 && run.count > SHORT_RUN) {
        memcpy(to, from, size);
        for (size_t done = size, total = (size_t)run.count * size; done < total; done *= 2)
            memcpy(to + done, to, FL_MIN(done, total - done));
    } else if (size == 1) {
        step_through(to, from, run, 1);
    } else if (size == 2) {
        step_through(to, from, run, 2);
    } else if (size == 4) {
        step_through(to, from, run, 4);
    } else if (size == 8) {
        step_through(to, from, run, 8);
    } else {
        step_through(to, from, run, size);
    }
}

static void copy_loops(char *to, const char *from, const loop *loops, int depth, size_t size)
{
    if (depth == 1) {
        copy_run(to, from, *loops, size);
        return;
    }
    for (int64_t i = 0; i < loops->count; i++)
        copy_loops(to + i * loops->to, from + i * loops->from, loops + 1, depth - 1, size);
}

void fl_strided_copy(fl_strided to, fl_strided from)
{
    /* Axes that follow on from each other on both sides become one loop. */
    loop loops[FL_MAX_RANK] = { { .count = 1 } };
    int depth = 0;
    for (int i = 0; i < to.rank; i++) {
        loop next = { to.shape[i], to.strides[i], from.strides[i] };
        if (next.count == 0)
            return;
        if (next.count == 1)
            continue;
        if (depth > 0 && loops[depth - 1].to == next.to * next.count &&
            loops[depth - 1].from == next.from * next.count)
            next.count *= loops[--depth].count;
        loops[depth++] = next;
    }
    if (depth > 1 && loops[depth - 1].count < FL_MIN(SHORT_RUN, loops[depth - 2].count)) {
        loop channels = loops[depth - 1];
        loops[depth - 1] = loops[depth - 2];
        loops[depth - 2] = channels;
    }
    if (from.item_size > 0)
        copy_loops(to.data, from.data, loops, FL_MAX(depth, 1), from.item_size);

    if (to.item_size > from.item_size) {
        int64_t count = 1;
        for (int i = 0; i < to.rank; i++)
            count *= to.shape[i];
        for (int64_t i = 0; i < count; i++)
            memset(fl_strided_at(&to, i) + from.item_size, 0, to.item_size - from.item_size);
    }
}

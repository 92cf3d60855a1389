#include "pipeline/samplers/sampler.h"

#include <inttypes.h>

void *fl_sampler_begin(const void **state, size_t size, fl_source *inner, fl_environment *environment,
                       fl_status *status, fl_error *err)
{
    fl_sampler *sampler = fl_arena_new(&environment->arena, 1, size);
    *status = sampler ? fl_source_reach(inner, FL_ENDLESS, &sampler->rows, err) : fl_fail_memory(err);
    if (*status == FL_OK && sampler->rows == FL_ENDLESS)
        *status = fl_fail(err, FL_ERR_JOB, "it cannot pick from endless rows; move it before repeat");
    if (*status != FL_OK)
        return NULL;
    sampler->params = *state;
    sampler->key = fl_next_order_key(environment);
    sampler->count = sampler->rows;
    *state = sampler;
    return sampler;
}

void fl_sampler_limit(fl_sampler *sampler, int64_t available, int64_t num_samples)
{
    sampler->count = num_samples > 0 ? FL_MIN(num_samples, available) : available;
}

fl_status fl_sampler_check_indices(const fl_sampler *sampler, fl_ints indices, fl_error *err)
{
    for (int i = 0; i < indices.count; i++)
        if (indices.values[i] >= sampler->rows)
            return fl_fail(err, FL_ERR_JOB,
                           "there is no row %" PRId64 " among %" PRId64 "; they count from 0",
                           indices.values[i], sampler->rows);
    return FL_OK;
}

int64_t fl_sampler_length(const void *state, int64_t rows)
{
    return ((const fl_sampler *)state)->count;
}

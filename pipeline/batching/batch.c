#include "pipeline/batching/options.h"

typedef struct batch_params {
    int64_t batch_size;
    bool drop_remainder;
    fl_texts ragged;
} batch_params;

static fl_status batch(const void *params, fl_batcher *batcher, fl_arena *arena, fl_error *err)
{
    const batch_params *p = params;
    batcher->size = p->batch_size;
    batcher->drop_remainder = p->drop_remainder;
    return fl_batcher_set_ragged(batcher, p->ragged, err);
}

const fl_def fl_stage_batch = {
    .role = FL_ROLE_BATCH,
    .name = "batch",
    .summary = "Stack rows along a new first dimension. Their shapes must agree.",
    .version = 1,
    .params_size = sizeof(batch_params),
    .params =
        (const fl_param[]){
            FL_PARAM_BATCH_SIZE(batch_params),
            FL_PARAM_DROP_REMAINDER(batch_params),
            FL_PARAM_RAGGED(batch_params),
            { 0 },
        },
    .batch = batch,
};

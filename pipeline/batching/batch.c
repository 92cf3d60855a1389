#include "pipeline/batching/options.h"

typedef struct batch_params {
    int64_t batch_size;
    bool drop_remainder;
    fl_texts ragged;
} batch_params;

static fl_status batch(const void *params, fl_regrouping *how, fl_error *err)
{
    const batch_params *p = params;
    fl_batcher *batcher = fl_batcher_create(&how->in, &how->environment->arena);
    if (!batcher)
        return fl_fail_memory(err);
    how->size = p->batch_size;
    how->drop_remainder = p->drop_remainder;
    fl_status status = fl_batcher_set_ragged(batcher, p->ragged, err);
    return status == FL_OK ? fl_batcher_bind(batcher, how, err) : status;
}

const fl_def fl_stage_batch = {
    .role = FL_ROLE_REGROUP,
    .name = "batch",
    .summary = "Stack rows along a new first dimension. Their shapes must agree.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM_BATCH_SIZE(batch_params),
            FL_PARAM_DROP_REMAINDER(batch_params),
            FL_PARAM_RAGGED(batch_params),
            { 0 },
        },
    .regroup = batch,
};

#include "pipeline/batching/options.h"

typedef struct padded_params {
    int64_t batch_size, pad_to_multiple_of;
    bool drop_remainder;
    fl_nodes pad_info;
    fl_texts ragged;
} padded_params;

static fl_status padded_batch(const void *params, fl_regrouping *how, fl_error *err)
{
    const padded_params *p = params;
    fl_batcher *batcher = fl_batcher_create(&how->in, &how->environment->arena);
    if (!batcher)
        return fl_fail_memory(err);
    how->size = p->batch_size;
    how->drop_remainder = p->drop_remainder;
    batcher->multiple = p->pad_to_multiple_of;
    fl_status status = fl_batcher_set_ragged(batcher, p->ragged, err);
    if (status == FL_OK)
        status = fl_batcher_set_padding(batcher, p->pad_info, err);
    return status == FL_OK ? fl_batcher_bind(batcher, how, err) : status;
}

const fl_def fl_stage_padded_batch = {
    .role = FL_ROLE_REGROUP,
    .name = "padded_batch",
    .summary = "Pad rows at the end of each dimension until they agree, and stack them.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM_BATCH_SIZE(padded_params),
            FL_PARAM_DROP_REMAINDER(padded_params),
            FL_PARAM_PAD_INFO(padded_params),
            FL_PARAM_PAD_MULTIPLE(padded_params),
            FL_PARAM_RAGGED(padded_params),
            { 0 },
        },
    .regroup = padded_batch,
};

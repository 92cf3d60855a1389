/* `batch` and `padded_batch`: bundles of one size. */
#include "pipeline/batching/batcher.h"

typedef struct batch_params {
    int64_t batch_size;
    bool drop_remainder;
    fl_texts ragged;
    fl_nodes pad_info;
    int64_t pad_to_multiple_of; /* 0 if the stage does not pad. */
} batch_params;

static fl_status batch(const void *params, fl_regrouping *how, fl_error *err)
{
    const batch_params *p = params;
    fl_arena *arena = &how->environment->arena;
    how->size = p->batch_size;
    how->drop_remainder = p->drop_remainder;
    fl_batcher *batcher = fl_arena_new(arena, 1, sizeof *batcher);
    fl_status status =
        batcher ? fl_batcher_init(batcher, &how->in, p->ragged, arena, err) : fl_fail_memory(err);
    if (status == FL_OK && p->pad_to_multiple_of > 0) {
        batcher->multiple = p->pad_to_multiple_of;
        status = fl_batcher_set_padding(batcher, p->pad_info, err);
    }
    return status == FL_OK ? fl_batcher_bind(batcher, how, err) : status;
}

#define FL_PARAM_BATCH_SIZE(type)                                                                            \
    FL_PARAM(INT, type, batch_size, .required = true, .min = 1, .max = INT32_MAX, .help = "Rows in a batch.")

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

const fl_def fl_stage_padded_batch = {
    .role = FL_ROLE_REGROUP,
    .name = "padded_batch",
    .summary = "Pad rows at the end of each dimension until they agree, and stack them.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM_BATCH_SIZE(batch_params),
            FL_PARAM_DROP_REMAINDER(batch_params),
            FL_PARAM_PAD_INFO(batch_params),
            FL_PARAM_PAD_MULTIPLE(batch_params),
            FL_PARAM_RAGGED(batch_params),
            { 0 },
        },
    .regroup = batch,
};

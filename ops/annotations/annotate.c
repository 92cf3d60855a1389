#include <inttypes.h>
#include <string.h>

#include "ops/annotations/followers.h"

typedef struct annotate_params {
    fl_targets targets;
    fl_texts plain;
} annotate_params;

static fl_status check_pairs(const fl_targets *targets, fl_error *err)
{
    fl_ints pairs = targets->flip_pairs;
    if (pairs.count > 0 && targets->keypoints.count == 0)
        return fl_fail(err, FL_ERR_JOB, "`flip_pairs` needs `keypoints`; name their column too");
    if (pairs.count % 2 != 0)
        return fl_fail(err, FL_ERR_JOB, "`flip_pairs` has %d numbers; give pairs, as in [[1, 2], [3, 4]]",
                       pairs.count);
    for (int i = 0; i < pairs.count; i++)
        for (int earlier = 0; earlier < i; earlier++)
            if (pairs.values[earlier] == pairs.values[i])
                return fl_fail(err, FL_ERR_JOB,
                               "`flip_pairs` has keypoint %" PRId64 " twice; list each pair once",
                               pairs.values[i]);
    return FL_OK;
}

static fl_status annotate_bind(const void *state, fl_binding *binding, fl_error *err)
{
    const annotate_params *params = state;
    if (fl_targets_count(&params->targets) + params->plain.count == 0)
        return fl_fail(err, FL_ERR_JOB,
                       "it names no column; give `masks`, `boxes`, `instance_masks` or `keypoints`");
    binding->state = &binding->in;
    fl_status status = check_pairs(&params->targets, err);
    if (status == FL_OK)
        status = fl_bind_named(binding, true, err);
    for (int i = 0; i < params->plain.count && status == FL_OK; i++) {
        const char *name = params->plain.values[i];
        bool is_first = strcmp(name, binding->in.columns->name) == 0;
        status = is_first ? FL_OK : fl_bind_input(binding, name, err);
        binding->out.columns[is_first ? 0 : binding->out.count - 1].annotation = (fl_annotation){ 0 };
    }
    return status;
}

static fl_status annotate_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    memcpy(out, in, (size_t)((const fl_schema *)state)->count * sizeof *in);
    return FL_OK;
}

static const fl_param annotate_table[] = {
    FL_TARGET_PARAMS(annotate_params),
    FL_TARGET_PARAM(TEXTS, annotate_params, instance_masks, .names_columns = true,
                    .help = "Columns of [N, H, W], with a mask for each box. They are padded with 0."),
    FL_TARGET_PARAM(
        TEXTS, annotate_params, keypoints, .names_columns = true,
        .help = "Columns of x, y and perhaps a visibility: [N, K, 2 or 3] with K points for each box, "
                "or [K, 2 or 3] for the whole image."),
    FL_TARGET_PARAM(
        INTS, annotate_params, flip_pairs, .in_pairs = true, .max = INT32_MAX, .max_count = 4096,
        .help = "The keypoints that swap places in a mirror image, such as the left eye and the right, "
                "as in [[1, 2], [3, 4]]."),
    FL_PARAM(TEXTS, annotate_params, plain, .names_columns = true,
             .help = "Columns that are no longer annotations, and stay as they are from here on."),
    { 0 },
};

const fl_def fl_op_annotate = {
    .name = "annotate",
    .summary =
        "Say which columns are an image's masks, boxes and keypoints. Every later op that moves the image "
        "moves them too.",
    .version = 1,
    .params = annotate_table,
    .bind = annotate_bind,
    .apply = annotate_apply,
    .moves_only = true,
};

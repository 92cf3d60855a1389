#include "ops/frames.h"

#include <string.h>

#include "ops/view/view.h"

enum {
    IMAGE_RANK = 3
};

static fl_type one_of(const fl_type *whole)
{
    fl_type frame = { whole->dtype, IMAGE_RANK };
    memcpy(frame.shape, whole->shape + whole->rank - IMAGE_RANK, IMAGE_RANK * sizeof *frame.shape);
    return frame;
}

/* `frame` with the leading dimensions of `whole`. */
static fl_type many_of(const fl_type *frame, const fl_type *whole)
{
    fl_type many = *whole;
    many.dtype = frame->dtype;
    memcpy(many.shape + whole->rank - IMAGE_RANK, frame->shape, IMAGE_RANK * sizeof *frame->shape);
    return many;
}

fl_frames fl_frames_hide(fl_binding *binding)
{
    if (!binding->node->def->takes_frames || binding->in.count != 1)
        return (fl_frames){ 0 };
    fl_frames frames = { true, binding->in.batch_rank, binding->in.columns->type };
    int rank = frames.whole.rank;
    if (rank != FL_ANY_RANK && (rank <= IMAGE_RANK || rank < frames.batch_rank + IMAGE_RANK))
        return (fl_frames){ 0 };
    if (rank != FL_ANY_RANK)
        binding->in.columns->type = binding->out.columns->type = one_of(&frames.whole);
    binding->in.batch_rank = binding->out.batch_rank = 0;
    return frames;
}

fl_status fl_frames_restore(fl_frames *frames, fl_binding *binding, fl_status status, fl_error *err)
{
    if (!frames->is_allowed)
        return status;
    bool is_known = frames->whole.rank != FL_ANY_RANK, are_many = is_known || frames->batch_rank > 0;
    frames->is_allowed = binding->in.count == 1;
    if (are_many && !frames->is_allowed)
        return fl_fail(err, FL_ERR_JOB, "annotations follow one image, and this is %s; move it before batch",
                       fl_type_text(&frames->whole).text);
    if (status != FL_OK)
        return status;
    fl_type *out = &binding->out.columns->type;
    binding->in.batch_rank = binding->out.batch_rank = frames->batch_rank;
    binding->in.columns->type = frames->whole;
    if (are_many) {
        *out = is_known ? many_of(out, &frames->whole) : (fl_type){ out->dtype, FL_ANY_RANK };
        binding->amends = 0;
    } else if (out->rank != FL_ANY_RANK) {
        frames->is_allowed = false; /* The op has promised one image. */
    }
    return FL_OK;
}

static fl_status apply_to_one(const fl_binding *binding, const fl_tensor *in, fl_tensor *out,
                              fl_context *context)
{
    fl_status status = binding->check ? binding->check(&in->type, &context->error) : FL_OK;
    if (status == FL_OK)
        status = binding->node->def->apply(binding->state, in, out, context);
    return status == FL_OK ? fl_view_settle(out, context) : status;
}

static int64_t product_of(const fl_type *type, int first, int end)
{
    int64_t product = 1;
    for (int axis = first; axis < end; axis++)
        product *= type->shape[axis];
    return product;
}

fl_status fl_frames_apply(const fl_frames *frames, const fl_binding *binding, const fl_tensor *in,
                          fl_tensor *out, fl_context *context)
{
    int leading = in->type.rank - IMAGE_RANK;
    if (leading < frames->batch_rank)
        return fl_fail(&context->error, FL_ERR_JOB,
                       "the images of the batch %s have no channels; move it before batch",
                       fl_type_text(&in->type).text);
    if (fl_type_elements(&in->type) == 0)
        return fl_fail(&context->error, FL_ERR_DATA, "expected images, got the empty %s",
                       fl_type_text(&in->type).text);
    fl_tensor whole = *in;
    fl_status settled = fl_view_settle(&whole, context);
    if (settled != FL_OK)
        return settled;
    int64_t count = product_of(&in->type, 0, leading);
    int64_t in_a_row = product_of(&in->type, frames->batch_rank, leading);
    uint64_t key = context->random.counter;
    fl_tensor frame = { .type = one_of(&in->type), .size = whole.size / (size_t)count };
    for (int64_t i = 0; i < count; i++) {
        fl_tensor made = { 0 };
        frame.data = (char *)whole.data + (size_t)i * frame.size;
        context->random.counter = frames->batch_rank ? fl_key(key, (uint64_t)(i / in_a_row)) : key;
        fl_status status = apply_to_one(binding, &frame, &made, context);
        if (status != FL_OK)
            return status;
        const fl_type type = many_of(&made.type, &in->type);
        if (i == 0 && (status = fl_output(context, out, &type)) != FL_OK)
            return status;
        if (!fl_type_equal(&type, &out->type))
            return fl_fail(&context->error, FL_ERR_JOB,
                           "it gives the images of a batch different sizes; move it before batch");
        memcpy((char *)out->data + (size_t)i * made.size, made.data, made.size);
    }
    return FL_OK;
}

#include "ops/batch/mixing.h"

#include <math.h>

#include "base/numbers.h"
#include "ops/elementary.h"

static fl_status check_batch(const fl_type *images, const fl_type *labels, fl_error *err)
{
    if (images->dtype == FL_STRING || (images->rank != FL_ANY_RANK && images->rank < 3))
        return fl_fail(err, FL_ERR_DATA,
                       "expected a batch of images, got %s; add decode before batch, or set "
                       "`columns: [IMAGES, LABELS]`",
                       fl_type_text(images).text);
    /* Integers of unknown length are how TFRecord gives a plain label. */
    int64_t classes = labels->rank >= 2 ? labels->shape[labels->rank - 1] : 0;
    bool is_plain = classes == FL_ANY_SIZE ? fl_dtype_is_integer(labels->dtype) : classes < 2;
    if (labels->dtype == FL_STRING || (labels->rank != FL_ANY_RANK && is_plain))
        return fl_fail(err, FL_ERR_DATA,
                       "expected one-hot labels, got %s; add one_hot before it, or set "
                       "`columns: [IMAGES, LABELS]`",
                       fl_type_text(labels).text);
    if (images->rank > 0 && labels->rank > 0 && images->shape[0] != labels->shape[0] &&
        images->shape[0] != FL_ANY_SIZE && labels->shape[0] != FL_ANY_SIZE)
        return fl_fail(err, FL_ERR_DATA,
                       "the images are %s and the labels %s; keep the batch as the first dimension of both",
                       fl_type_text(images).text, fl_type_text(labels).text);
    return FL_OK;
}

fl_status fl_mixing_bind(fl_binding *binding, fl_error *err)
{
    if (binding->in.batch_rank == 0)
        return fl_fail(err, FL_ERR_JOB, "it mixes the rows of a batch; move it after batch");
    if (binding->in.batch_rank > 1)
        return fl_fail(err, FL_ERR_JOB, "it mixes the rows of one batch; move it before the second batch");
    binding->moves_pixels = true;
    binding->out.columns[1].type.dtype = FL_F32;
    return fl_at_planning(check_batch(&binding->in.columns[0].type, &binding->in.columns[1].type, err));
}

fl_status fl_mixing_start(fl_mixing *mixing, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    fl_type label_type = in[1].type;
    label_type.dtype = FL_F32;
    fl_tensor labels = { 0 };
    fl_status status = check_batch(&in[0].type, &in[1].type, &context->error);
    if (status == FL_OK)
        status = fl_output(context, &out[0], &in[0].type);
    if (status == FL_OK)
        status = fl_output(context, &out[1], &label_type);
    if (status == FL_OK)
        status = fl_output(context, &labels, &label_type);
    if (status != FL_OK)
        return status;
    size_t elements = fl_type_elements(&label_type), rows = (size_t)FL_MAX(label_type.shape[0], 1);
    fl_cast(labels.data, FL_F32, in[1].data, in[1].type.dtype, elements);
    *mixing = (fl_mixing){ .count = label_type.shape[0],
                           .image_length = fl_type_elements(&in[0].type) / rows,
                           .label_length = elements / rows,
                           .ring_key = fl_random_bits(&context->random),
                           .labels = labels.data,
                           .mixed_labels = out[1].data };
    return FL_OK;
}

fl_pair fl_mixing_pair(const fl_mixing *mixing, int64_t number)
{
    return (fl_pair){ (size_t)fl_permute(mixing->ring_key, mixing->count, number),
                      (size_t)fl_permute(mixing->ring_key, mixing->count, (number + 1) % mixing->count) };
}

void fl_mix_labels(const fl_mixing *mixing, fl_pair pair, double own_share)
{
    size_t length = mixing->label_length;
    fl_blend(mixing->mixed_labels + pair.own * length, mixing->labels + pair.own * length,
             mixing->labels + pair.partner * length, own_share, FL_F32, length);
}

/* These loops are written for the compiler to vectorise. Memory, not arithmetic, bounds them. */
static void blend_bytes(uint8_t *restrict out, const uint8_t *own, const uint8_t *partner, double share,
                        size_t count)
{
    uint16_t weight = (uint16_t)lrint(share * (1 << 15)), rest = (uint16_t)((1 << 15) - weight);
    for (size_t i = 0; i < count; i++)
        out[i] = (uint8_t)(((uint32_t)own[i] * weight + (uint32_t)partner[i] * rest + (1 << 14)) >> 15);
}

#define DEFINE_BLEND(name, Real)                                                                             \
    static void name(void *restrict out, const void *own, const void *partner, double share, size_t count)   \
    {                                                                                                        \
        typedef Real real;                                                                                   \
        real weight = (real)share, rest = (real)(1 - share);                                                 \
        for (size_t i = 0; i < count; i++)                                                                   \
            ((real *)out)[i] = ((const real *)own)[i] * weight + ((const real *)partner)[i] * rest;          \
    }

DEFINE_BLEND(blend_floats, float)
DEFINE_BLEND(blend_doubles, double)

static void blend_halves(uint16_t *out, const uint16_t *own, const uint16_t *partner, double share,
                         fl_dtype dtype, size_t count)
{
    float first[1024], second[FL_COUNT_OF(first)], blended[FL_COUNT_OF(first)];
    for (size_t done = 0; done < count; done += FL_COUNT_OF(first)) {
        size_t length = FL_MIN(count - done, FL_COUNT_OF(first));
        fl_cast(first, FL_F32, own + done, dtype, length);
        fl_cast(second, FL_F32, partner + done, dtype, length);
        blend_floats(blended, first, second, share, length);
        fl_cast(out + done, dtype, blended, FL_F32, length);
    }
}

void fl_blend(void *out, const void *own, const void *partner, double own_share, fl_dtype dtype, size_t count)
{
    if (dtype == FL_U8)
        blend_bytes(out, own, partner, own_share, count);
    else if (dtype == FL_F32)
        blend_floats(out, own, partner, own_share, count);
    else if (dtype == FL_F64)
        blend_doubles(out, own, partner, own_share, count);
    else
        blend_halves(out, own, partner, own_share, dtype, count);
}

/* Never 0 or 1, so that its logarithm and that of its complement are finite. */
static double open_unit(fl_random *random)
{
    return ((double)(fl_random_bits(random) >> 12) + 0.5) * 0x1p-52;
}

/*
 * Cheng's rejection method, which draws the log-odds from a logistic distribution and takes at most four
 * tries on average. It stays in logarithms, since a small alpha gives odds beyond a double's range.
 */
double fl_random_beta(fl_random *random, double alpha)
{
    double sharpness = alpha < 1 ? alpha : sqrt(alpha);
    for (;;) {
        double u = open_unit(random), log_odds = fl_log(u / (1 - u)) / sharpness;
        double lesser_odds = fl_exp(-FL_MIN(fabs(log_odds), 700));
        double log_total = FL_MAX(log_odds, 0) + fl_log(1 + lesser_odds);
        double log_chance = 2 * alpha * (M_LN2 - log_total) + (alpha + sharpness) * log_odds - 2 * M_LN2;
        if (log_chance >= fl_log(u * u * open_unit(random)))
            return (log_odds < 0 ? lesser_odds : 1) / (1 + lesser_odds);
    }
}

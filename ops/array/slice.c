#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "ops/annotations/keeping.h"
#include "ops/array/shapes.h"
#include "ops/array/strided.h"

typedef struct slice_params {
    fl_texts slices;
} slice_params;

typedef enum term_kind {
    INDEX,
    RANGE,
    ELLIPSIS,
    NEW_AXIS,
    TERM_KINDS
} term_kind;

enum {
    MOST_TERMS = 2 * FL_MAX_RANK + 1
};

/* Beyond any size, yet safe to add to one. */
#define FAR ((int64_t)1 << 61)

typedef struct term {
    term_kind kind;
    int64_t start, stop, step;
} term;

typedef struct slice {
    int count, of_kind[TERM_KINDS];
    term terms[MOST_TERMS];
} slice;

static bool take(const char **text, const char *word)
{
    *text += strspn(*text, " ");
    bool found = strncmp(*text, word, strlen(word)) == 0;
    *text += found ? strlen(word) : 0;
    return found;
}

static bool take_number(const char **text, int64_t *out)
{
    char *end;
    int64_t number = strtoll(*text, &end, 10);
    bool found = end != *text;
    *out = FL_MAX(FL_MIN(number, FAR), -FAR);
    *text = end;
    return found;
}

static bool take_term(const char **text, term *out)
{
    *out = (term){ .kind = take(text, "...") ? ELLIPSIS : take(text, "None") ? NEW_AXIS : INDEX };
    if (out->kind != INDEX)
        return true;
    bool has_start = take_number(text, &out->start);
    if (!take(text, ":"))
        return has_start;
    out->kind = RANGE;
    bool has_stop = take_number(text, &out->stop);
    if (!take(text, ":") || !take_number(text, &out->step))
        out->step = 1;
    if (!has_start)
        out->start = out->step > 0 ? 0 : FAR;
    if (!has_stop)
        out->stop = out->step > 0 ? FAR : -FAR;
    return out->step != 0;
}

static fl_status read_terms(slice *self, const char *text, fl_error *err)
{
    const char *next = text;
    bool is_sound;
    do {
        if (self->count == MOST_TERMS)
            return fl_fail(err, FL_ERR_JOB, "`slices` has more than %d terms; give one for each dimension",
                           MOST_TERMS);
        term *added = &self->terms[self->count++];
        is_sound = take_term(&next, added);
        self->of_kind[added->kind]++;
    } while (is_sound && take(&next, ","));
    if (!is_sound || *next)
        return fl_fail(
            err, FL_ERR_JOB,
            "cannot read '%s'; write an index, 'start:stop:step' with a step that is not 0, '...' or 'None'",
            text);
    return FL_OK;
}

static int64_t clamp_bound(int64_t bound, int64_t size, int64_t step)
{
    int64_t least = step < 0 ? -1 : 0;
    return FL_MAX(FL_MIN(bound < 0 ? bound + size : bound, size + least), least);
}

static int64_t range_length(const term *range, int64_t size)
{
    if (size == FL_ANY_SIZE)
        return size;
    int64_t span = clamp_bound(range->stop, size, range->step) - clamp_bound(range->start, size, range->step);
    return fl_divide_up(FL_MAX(range->step > 0 ? span : -span, 0), llabs(range->step));
}

/* Gives the result's shape, and turns `part` from the whole input into the result. It may be zeroed. */
static fl_status select_part(const slice *self, const fl_type *in, fl_type *out, fl_strided *part,
                             fl_error *err)
{
    if (in->rank == FL_ANY_RANK)
        return FL_OK;
    int named = self->of_kind[INDEX] + self->of_kind[RANGE];
    if (named > in->rank)
        return fl_fail(err, FL_ERR_DATA, "`slices` names %d dimensions of %s; give fewer", named,
                       fl_type_text(in).text);
    fl_status status = fl_set_rank(out, in->rank - self->of_kind[INDEX] + self->of_kind[NEW_AXIS], err);
    const fl_strided whole = *part;
    int64_t offset = 0;
    for (int i = 0, axis = 0, made = 0; i < self->count + !self->of_kind[ELLIPSIS] && status == FL_OK; i++) {
        term next = i < self->count ? self->terms[i] : (term){ ELLIPSIS };
        if (next.kind == NEW_AXIS) {
            out->shape[made++] = 1;
        } else if (next.kind == ELLIPSIS) {
            for (int left = in->rank - named; left > 0; left--) {
                part->strides[made] = whole.strides[axis];
                out->shape[made++] = in->shape[axis++];
            }
        } else {
            int64_t size = in->shape[axis], stride = whole.strides[axis++];
            if (next.kind == INDEX && size != FL_ANY_SIZE && (next.start < -size || next.start >= size))
                return fl_fail(err, FL_ERR_DATA,
                               "there is no index %" PRId64 " on axis %d of %s; choose a smaller one",
                               next.start, axis - 1, fl_type_text(in).text);
            offset += clamp_bound(next.start, size, next.step) * stride;
            if (next.kind == RANGE) {
                out->shape[made] = range_length(&next, size);
                part->strides[made] = out->shape[made] > 1 ? next.step * stride : 0;
                made++;
            }
        }
    }
    if (part->data)
        part->data += offset;
    return status;
}

static fl_status slice_type(const void *state, const fl_type *in, fl_type *out, fl_error *err)
{
    fl_strided unused = { 0 };
    return select_part(state, in, out, &unused, err);
}

static bool is_whole(const term *range)
{
    return range->kind == RANGE && range->start == 0 && range->stop == FAR && range->step == 1;
}

/* Where the rank is unknown, an image is taken to have channels. */
static bool cuts_picture(const slice *self, const fl_binding *binding)
{
    int rows = fl_row_axis(binding), rank = binding->in.columns->type.rank;
    int skipped = (rank == FL_ANY_RANK ? binding->in.batch_rank + 3 : rank) - self->of_kind[INDEX] -
                  self->of_kind[RANGE];
    bool cuts = false;
    for (int i = 0, axis = 0; i < self->count; i++) {
        const term *next = &self->terms[i];
        cuts |= next->kind <= RANGE && (axis == rows || axis == rows + 1) && !is_whole(next);
        axis += next->kind == ELLIPSIS ? skipped : next->kind != NEW_AXIS;
    }
    return cuts;
}

static fl_status slice_bind(const void *params, fl_binding *binding, fl_error *err)
{
    fl_texts texts = ((const slice_params *)params)->slices;
    slice *self = binding->own;
    fl_status status = FL_OK;
    for (int i = 0; i < texts.count && status == FL_OK; i++)
        status = read_terms(self, texts.values[i], err);
    if (status == FL_OK && self->of_kind[ELLIPSIS] > 1)
        return fl_fail(err, FL_ERR_JOB, "'...' may stand only once; write ':' for the other dimensions");
    binding->moves_pixels = cuts_picture(self, binding);
    return status;
}

static fl_status slice_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    if (out->size == 0)
        return FL_OK;
    fl_type type;
    fl_strided from = fl_strided_of(in);
    fl_status status = select_part(state, &in->type, &type, &from, &context->error);
    if (status == FL_OK)
        fl_strided_copy(fl_strided_of(out), from);
    return status;
}

const fl_def fl_op_slice = {
    .name = "slice",
    .summary = "Take part of an array, as NumPy's array[...] does. An index removes its dimension, which "
               "MindSpore keeps.",
    .matches = "NumPy's basic indexing, exactly",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(TEXTS, slice_params, slices, .required = true,
                     .help = "For each dimension an index, 'start:stop:step', '...' or 'None': in a list, or "
                             "as one quoted text such as '..., ::-1'."),
            { 0 },
        },
    .state_size = sizeof(slice),
    .bind = slice_bind,
    .type_rule = slice_type,
    .apply = slice_apply,
    .general = true,
};

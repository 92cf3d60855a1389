#include "ops/checks.h"

#include "base/numbers.h"
#include "ops/view/amend.h"

enum {
    MOST_COLOURS = 4,
    MOST_BANDS = 16,
    LEAST_SIDE_PER_BAND = 2
};

static bool may_be_bytes(const fl_type *type)
{
    return type->dtype == FL_U8 || type->dtype == FL_I8 || type->dtype == FL_ANY_DTYPE;
}

bool fl_type_looks_encoded(const fl_type *type)
{
    return type->dtype == FL_U8 && type->rank == 1 && type->shape[0] == FL_ANY_SIZE;
}

fl_status fl_check_numbers(const fl_type *type, fl_error *err)
{
    if (type->dtype == FL_STRING)
        return fl_fail(err, FL_ERR_DATA,
                       "expected numbers, got %s; add decode before it, or choose another `column`",
                       fl_type_text(type).text);
    return FL_OK;
}

fl_status fl_check_uint8(const fl_type *type, fl_error *err)
{
    if (type->dtype != FL_U8 && type->dtype != FL_ANY_DTYPE)
        return fl_fail(
            err, FL_ERR_DATA,
            "expected uint8, got %s; move it before the op that changes the type, such as normalize",
            fl_type_text(type).text);
    return FL_OK;
}

fl_status fl_check_images(const fl_type *type, fl_error *err)
{
    if (type->rank == 0 || type->rank == 1)
        return fl_fail(err, FL_ERR_DATA, "expected an image, got %s; %s", fl_type_text(type).text,
                       fl_advice(may_be_bytes(type) || type->dtype == FL_STRING
                                     ? "add decode before it"
                                     : "choose the image with `column`")
                           .message);
    return fl_check_numbers(type, err);
}

bool fl_looks_like_channels(int64_t size, int64_t middle, int64_t other_end)
{
    if (size == FL_ANY_SIZE || size > MOST_BANDS)
        return false;
    middle = middle == FL_ANY_SIZE ? FL_MAX_IMAGE_SIDE : middle;
    if (other_end == FL_ANY_SIZE && middle < FL_MAX_IMAGE_SIDE)
        return false;
    other_end = other_end == FL_ANY_SIZE ? FL_MAX_IMAGE_SIDE : other_end;
    if (size == 1 || size == FL_RGB_CHANNELS)
        return other_end > MOST_COLOURS;
    return FL_MIN(middle, other_end) > FL_MAX(MOST_COLOURS, LEAST_SIDE_PER_BAND * size);
}

static fl_status fail_channels_first(const fl_type *type, fl_error *err)
{
    return fl_fail(
        err, FL_ERR_JOB,
        "expected [H, W, C], got %s, whose channels come first; move it before hwc2chw or to_tensor, "
        "or whatever else gave that layout, or add `transpose: [1, 2, 0]` before it",
        fl_type_text(type).text);
}

static fl_status check_channels_last(const fl_type *type, fl_error *err)
{
    const int64_t *sizes = type->shape + FL_MAX(type->rank - 3, 0);
    return type->rank >= 3 && fl_looks_like_channels(sizes[0], sizes[1], sizes[2])
               ? fail_channels_first(type, err)
               : FL_OK;
}

fl_status fl_check_column_channels_last(const fl_column *column, fl_error *err)
{
    return column->pixels.is_channels_first ? fail_channels_first(&column->type, err)
                                            : check_channels_last(&column->type, err);
}

fl_status fl_check_image(const fl_type *type, fl_error *err)
{
    fl_status status = fl_check_image_any_layout(type, err);
    return status == FL_OK ? check_channels_last(type, err) : status;
}

fl_status fl_check_image_any_layout(const fl_type *type, fl_error *err)
{
    fl_status status = fl_check_images(type, err);
    if (status != FL_OK)
        return status;
    if (type->rank > 3)
        return fl_fail(err, FL_ERR_DATA,
                       "expected one image, as [H, W] or [H, W, C], got %s; move it before batch",
                       fl_type_text(type).text);
    if (!fl_type_is_known(type) || fl_view_can_hold(type))
        return FL_OK;
    status = fl_image_check_extent(fl_extent_of(type), err);
    return status != FL_OK ? status
                           : fl_fail(err, FL_ERR_DATA, "expected [H, W, C] with 1 to %d channels, got %s",
                                     FL_MAX_IMAGE_CHANNELS, fl_type_text(type).text);
}

fl_status fl_check_encoded(const fl_type *type, fl_error *err)
{
    bool is_one =
        type->rank <= 0 || (type->rank == 1 && (type->shape[0] == 1 || type->shape[0] == FL_ANY_SIZE));
    if (type->dtype == FL_STRING ? is_one : may_be_bytes(type) && type->rank <= 1)
        return FL_OK;
    const char *fix = type->rank == 3 ? "the image is already decoded, so decode it only once"
                      : type->rank == 2 && may_be_bytes(type) ? "move it before batch"
                                                              : "choose the encoded image with `column`";
    return fl_fail(err, FL_ERR_DATA, "expected the bytes of an image file, got %s; %s",
                   fl_type_text(type).text, fl_advice(fix).message);
}

fl_status fl_check_unbatched(const fl_binding *binding, fl_error *err)
{
    if (binding->in.batch_rank == 0)
        return FL_OK;
    return fl_fail(err, FL_ERR_JOB, "expected one image, got the batch %s; move it before batch",
                   fl_type_text(&binding->in.columns[0].type).text);
}

static fl_status check_images_channels_last(const fl_type *type, fl_error *err)
{
    fl_status status = fl_check_images(type, err);
    return status == FL_OK ? check_channels_last(type, err) : status;
}

fl_status fl_bind_channels_first(fl_binding *binding, fl_error *err)
{
    binding->check = check_images_channels_last;
    const fl_column *in = binding->in.columns;
    fl_status status = fl_check_images(&in->type, err);
    if (status == FL_OK && binding->in.batch_rank > 0 && in->type.rank >= 0 &&
        in->type.rank - binding->in.batch_rank < 3)
        return fl_fail(err, FL_ERR_JOB, "the images of the batch %s have no channels; move it before batch",
                       fl_type_text(&in->type).text);
    if (status == FL_OK)
        status = fl_check_column_channels_last(in, err);
    binding->out.columns->type = fl_type_channels_first(&in->type);
    binding->out.columns->pixels.is_channels_first = in->type.rank >= 2;
    return fl_at_planning(status);
}

fl_status fl_bind_image(fl_binding *binding, fl_extent size, fl_error *err)
{
    fl_type *type = &binding->out.columns[0].type;
    binding->check = fl_check_image;
    fl_status status = fl_check_image_any_layout(type, err);
    if (status == FL_OK)
        status = fl_check_unbatched(binding, err);
    if (status == FL_OK)
        status = fl_check_column_channels_last(binding->out.columns, err);
    if (status == FL_OK && size.height != FL_ANY_SIZE && size.width != FL_ANY_SIZE)
        status = fl_image_check_made(size, fl_bound_extent(binding), err);
    if (type->rank >= 2) {
        type->shape[0] = size.height;
        type->shape[1] = size.width;
    }
    return fl_at_planning(status);
}

fl_status fl_bind_same_image(const void *params, fl_binding *binding, fl_error *err)
{
    return fl_bind_image(binding, fl_bound_extent(binding), err);
}

static fl_status check_channels(const fl_type *type, fl_error *err)
{
    int64_t channels = fl_channels_of(type);
    if (channels == 1 || channels == FL_RGB_CHANNELS || channels == FL_ANY_SIZE)
        return FL_OK;
    return fl_fail(err, FL_ERR_DATA,
                   "expected [H, W, C] with 1 or 3 channels, got %s; decode it as RGB or grey",
                   fl_type_text(type).text);
}

static fl_status check_colour_image(const fl_type *type, fl_error *err)
{
    fl_status status = fl_check_image(type, err);
    if (status == FL_OK)
        status = fl_check_uint8(type, err);
    return status == FL_OK ? check_channels(type, err) : status;
}

static fl_status check_adjustable(const fl_type *type, fl_error *err)
{
    fl_status status = fl_check_image(type, err);
    if (status != FL_OK || type->dtype == FL_U8 || type->dtype == FL_F32 || type->dtype == FL_ANY_DTYPE)
        return status == FL_OK ? check_channels(type, err) : status;
    return fl_fail(err, FL_ERR_DATA, "expected uint8 or float32, got %s; add type_cast before it",
                   fl_type_text(type).text);
}

fl_status fl_bind_adjustment(const void *params, fl_binding *binding, fl_error *err)
{
    fl_status status = fl_bind_same_image(params, binding, err);
    return status == FL_OK ? fl_require(binding, check_adjustable, err) : status;
}

fl_status fl_bind_colour_image(const void *params, fl_binding *binding, fl_error *err)
{
    fl_status status = fl_bind_same_image(params, binding, err);
    if (status == FL_OK)
        status = fl_require(binding, check_colour_image, err);
    binding->out.columns[0].type.dtype = FL_U8;
    return status;
}

void fl_bind_elements(fl_binding *binding, fl_dtype dtype)
{
    int rank = binding->in.columns[0].type.rank;
    if (rank != FL_ANY_RANK && rank != 2 && rank != 3)
        binding->amends = 0;
    binding->out.columns[0].type.dtype = dtype;
}

fl_extent fl_bound_extent(const fl_binding *binding)
{
    const fl_type *type = &binding->in.columns[0].type;
    return type->rank >= 2 ? fl_extent_of(type) : (fl_extent){ FL_ANY_SIZE, FL_ANY_SIZE };
}

const char *fl_advise_on_images(const fl_schema *schema, int slot, fl_arena *arena)
{
    const char *names = NULL;
    for (int i = 0; i < schema->count && !schema->columns[slot].holds_images; i++) {
        const fl_column *column = &schema->columns[i];
        /* The mark stays on a column that has been decoded since. */
        if (column->holds_images && fl_check_encoded(&column->type, NULL) == FL_OK)
            names = fl_arena_printf(arena, "%s%s'%s'", names ? names : "", names ? ", " : "", column->name);
    }
    return names ? fl_arena_printf(arena, "its column is '%s', but the images are in %s, so set %s",
                                   schema->columns[slot].name, names, fl_advice("`column`").message)
                 : NULL;
}

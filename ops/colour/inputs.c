#include "ops/colour/inputs.h"

#include "ops/view/amend.h"

static fl_status check_colour_image(const fl_type *type, fl_error *err)
{
    fl_status status = fl_check_image(type, err);
    if (status == FL_OK)
        status = fl_check_uint8(type, err);
    int64_t channels = fl_channels_of(type);
    if (status != FL_OK || channels == 1 || channels == FL_RGB_CHANNELS || channels == FL_ANY_SIZE)
        return status;
    return fl_fail(err, FL_ERR_DATA,
                   "expected [H, W, C] with 1 or 3 channels, got %s; decode it as RGB or grey",
                   fl_type_text(type).text);
}

fl_status fl_bind_colour_image(const void *params, fl_binding *binding, fl_error *err)
{
    fl_status status = fl_bind_same_image(params, binding, err);
    if (status == FL_OK)
        status = fl_require(binding, check_colour_image, err);
    binding->out.columns[0].type.dtype = FL_U8;
    return status;
}

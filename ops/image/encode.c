#include "ops/image/encode.h"

#include "ops/checks.h"
#include "ops/view/amend.h"

static fl_status check_input(const fl_type *type, fl_encoding_check check, fl_error *err)
{
    fl_status status = fl_check_image(type, err);
    return status == FL_OK && type->rank != FL_ANY_RANK ? check(type, err) : status;
}

fl_status fl_bind_encoding(fl_binding *binding, fl_encoding_check check, fl_error *err)
{
    binding->out.columns[0].type = (fl_type){ FL_U8, 1, { FL_ANY_SIZE } };
    binding->out.columns[0].holds_images = true;
    return fl_at_planning(check_input(&binding->in.columns[0].type, check, err));
}

fl_status fl_picture_to_encode(const fl_tensor *image, fl_encoding_check check, fl_picture *out,
                               fl_error *err)
{
    fl_status status = check_input(&image->type, check, err);
    if (status != FL_OK)
        return status;
    *out = (fl_picture){ .extent = fl_extent_of(&image->type),
                         .channels = (int)fl_channels_of(&image->type),
                         .is_16_bit = image->type.dtype == FL_U16,
                         .pixels = image->data };
    return fl_image_check_extent(out->extent, err);
}

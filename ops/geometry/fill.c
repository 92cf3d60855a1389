#include "ops/geometry/fill.h"

#include <string.h>

#include "base/numbers.h"
#include "ops/view/amend.h"

fl_status fl_check_fill(fl_ints fill, const fl_type *image, fl_error *err)
{
    int64_t channels = image->rank < 2 ? FL_ANY_SIZE : fl_channels_of(image);
    bool is_grey = true;
    for (int i = 1; i < fill.count; i++)
        is_grey &= fill.values[i] == fill.values[0];
    if (fill.count > 1 && channels != FL_ANY_SIZE && channels != fill.count && !(channels == 1 && is_grey))
        return fl_fail(err, FL_ERR_DATA,
                       "`fill_value` has %d values, but the image is %s; give one, or one for each channel",
                       fill.count, fl_type_text(image).text);
    return FL_OK;
}

fl_status fl_bind_fill(const fl_binding *binding, fl_ints fill, fl_error *err)
{
    return fl_at_planning(fl_check_fill(fill, &binding->in.columns[0].type, err));
}

void *fl_filled_row(fl_ints fill, const fl_type *image, fl_arena *arena)
{
    size_t item_size = fl_dtype_size(image->dtype), channels = (size_t)fl_channels_of(image);
    size_t size = (size_t)image->shape[1] * channels * item_size;
    char *row = fl_arena_alloc(arena, size);
    if (!row)
        return NULL;
    for (size_t channel = 0; channel < channels; channel++) {
        int64_t value = fill.count ? fill.values[fill.count > 1 ? channel : 0] : 0;
        fl_cast(row + channel * item_size, image->dtype, &value, FL_I64, 1);
    }
    for (size_t done = channels * item_size; done < size; done *= 2)
        memcpy(row + done, row, FL_MIN(done, size - done));
    return row;
}

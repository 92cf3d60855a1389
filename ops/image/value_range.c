#include "ops/image/value_range.h"

#include <math.h>

#include "base/numbers.h"

enum {
    CHUNK_ITEMS = 256,
    SAMPLED_ITEMS = 251
};

fl_value_range fl_range_of(const fl_column *column)
{
    return column->type.dtype == FL_U8 ? FL_RANGE_BYTES : column->pixels.range;
}

fl_extremes fl_extremes_of(const fl_tensor *tensor, double enough)
{
    fl_dtype dtype = tensor->type.dtype;
    size_t count = fl_type_elements(&tensor->type);
    fl_extremes found = { INFINITY, -INFINITY };
    double values[CHUNK_ITEMS];
    for (size_t done = 0; done < count && found.most < enough; done += CHUNK_ITEMS) {
        size_t chunk = FL_MIN(count - done, CHUNK_ITEMS);
        fl_cast(values, FL_F64, (const char *)tensor->data + done * fl_dtype_size(dtype), dtype, chunk);
        for (size_t i = 0; i < chunk; i++) {
            found.least = values[i] < found.least ? values[i] : found.least;
            found.most = values[i] > found.most ? values[i] : found.most;
            found.has_fractions |= values[i] > 0 && values[i] < 1;
        }
    }
    return found.least <= found.most ? found : (fl_extremes){ 0 };
}

bool fl_is_often_above(const fl_tensor *tensor, double limit)
{
    fl_dtype dtype = tensor->type.dtype;
    size_t count = fl_type_elements(&tensor->type), sampled = FL_MIN(count, SAMPLED_ITEMS), above = 0;
    for (size_t i = 0; i < sampled; i++) {
        double value;
        fl_cast(&value, FL_F64, (const char *)tensor->data + i * count / sampled * fl_dtype_size(dtype),
                dtype, 1);
        above += value > limit;
    }
    return 10 * above > sampled;
}

#include "ops/geometry/ranges.h"

const char *const fl_resample_names[] = { FL_BASIC_INTERPOLATIONS, NULL };

fl_interpolation fl_resample_chosen(int resample)
{
    fl_interpolation interpolation = fl_filter_chosen(resample, false).interpolation;
    return interpolation == FL_AREA ? FL_LINEAR : interpolation;
}

fl_status fl_check_ranges(const char *name, fl_floats ranges, fl_error *err)
{
    const double *bounds = ranges.values;
    if (ranges.count == 1 && bounds[0] < 0)
        return fl_fail(err, FL_ERR_JOB, "`%s` is %g; one number must be at least 0, so give [least, most]",
                       name, bounds[0]);
    if (ranges.count == 3)
        return fl_fail(err, FL_ERR_JOB,
                       "`%s` has 3 values; give [least x, most x] or [least x, most x, least y, most y]",
                       name);
    return FL_OK;
}

double fl_draw_in_range(fl_random *random, fl_floats ranges, int which, double otherwise)
{
    int first = 2 * which;
    if (first >= ranges.count)
        return otherwise;
    return ranges.count == 1 ? fl_random_between(random, -ranges.values[0], ranges.values[0])
                             : fl_random_between(random, ranges.values[first], ranges.values[first + 1]);
}

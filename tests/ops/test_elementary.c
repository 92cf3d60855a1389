#include <criterion/criterion.h>
#include <math.h>

#include "ops/elementary.h"

Test(elementary, exp_and_log_agree_with_libm)
{
    for (int step = -400; step <= 400; step++) {
        double x = step / 19.0, power = exp(x);
        cr_assert(fabs(fl_exp(x) / power - 1) < 1e-14, "exp(%g)", x);
        cr_assert(fabs(fl_log(power) - log(power)) < 1e-14, "log(%g)", power);
    }
}

#include "ops/elementary.h"

#include <math.h>

/* exp(x) = 2^k exp(r), with r small enough for a short Taylor series. */
double fl_exp(double x)
{
    int k = (int)(x / M_LN2 + (x < 0 ? -0.5 : 0.5));
    double r = x - k * M_LN2, sum = 1;
    for (int n = 13; n > 0; n--)
        sum = 1 + sum * (r / n);
    return ldexp(sum, k);
}

/* log(2^k m) = k log 2 + 2 atanh((m - 1) / (m + 1)), with m near 1. */
double fl_log(double x)
{
    int k;
    double m = frexp(x, &k);
    if (m < M_SQRT1_2) {
        m *= 2;
        k--;
    }
    double z = (m - 1) / (m + 1), sum = 0;
    for (int n = 21; n > 0; n -= 2)
        sum = 1.0 / n + sum * z * z;
    return k * M_LN2 + 2 * z * sum;
}

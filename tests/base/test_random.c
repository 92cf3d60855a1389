#include <criterion/criterion.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/random.h"

Test(permutation, every_index_comes_exactly_once)
{
    static const int64_t counts[] = { 1, 2, 3, 255, 256, 257, 1000, 4096, 70001 };
    for (size_t c = 0; c < FL_COUNT_OF(counts); c++) {
        char *seen = calloc((size_t)counts[c], 1);
        int64_t distinct = 0;
        for (int64_t i = 0; i < counts[c]; i++)
            distinct += !seen[fl_permute(fl_key(7, c), counts[c], i)]++;
        cr_expect_eq(distinct, counts[c]);
        free(seen);
    }
}

static double chi_square(const int *counts, int cells, double expected)
{
    double sum = 0;
    for (int i = 0; i < cells; i++)
        sum += (counts[i] - expected) * (counts[i] - expected) / expected;
    return sum;
}

/* Each bound is the chi-square distribution's 99.99th percentile. */
Test(permutation, all_orders_of_a_short_list_are_equally_likely)
{
    int counts[24] = { 0 };
    for (uint64_t epoch = 0; epoch < 24000; epoch++) {
        int64_t order[4], rank = 0;
        for (int i = 0; i < 4; i++) {
            order[i] = fl_permute(fl_key(0, epoch), 4, i);
            int smaller = 0;
            for (int j = 0; j < i; j++)
                smaller += order[j] < order[i];
            rank = rank * (i + 1) + smaller;
        }
        counts[rank]++;
    }
    cr_expect_lt(chi_square(counts, 24, 1000), 57.1);
}

Test(permutation, a_row_says_nothing_about_the_next)
{
    enum {
        ROWS = 1281167
    };
    int counts[100] = { 0 };
    for (int64_t i = 0; i < 100000; i++)
        counts[fl_permute(fl_key(0, 0), ROWS, 2 * i) * 10 / ROWS * 10 +
               fl_permute(fl_key(0, 0), ROWS, 2 * i + 1) * 10 / ROWS]++;
    cr_expect_lt(chi_square(counts, 100, 1000), 160.1);
}

/* A sampled profile's counts, with no clock to decide how many rows a run has. */
#include <criterion/criterion.h>
#include <inttypes.h>
#include <stdlib.h>

#include "model/profile.h"

Test(sampling, the_runs_that_are_timed_stand_for_all_whatever_a_batchs_rhythm)
{
    fl_arena arena = { 0 };
    fl_profile *profile;
    cr_assert_eq(fl_profile_create(FL_PROFILE_SAMPLED, &arena, &profile, NULL), FL_OK);
    const fl_timed_stage *stage = fl_profile_add_stage(profile, FL_STAGE_RENDERING, NULL);
    cr_assert_eq(fl_profile_start(profile, 1, NULL), FL_OK);
    int64_t rows = 0, timed_runs = 0;
    for (int run = 1; run <= 64000; run++) {
        int length = run % 4 == 0 ? 1 : 5;
        fl_probe *probe = fl_probe_for_run(profile->probes, false);
        for (int row = 0; row < length; row++)
            fl_visit_end(probe, FL_VISIT_BEGIN(probe, stage));
        rows += length;
        timed_runs += probe != NULL;
        int64_t calls = profile->probes->stages[stage->number].calls;
        if (run <= 64 || run % 8000 == 0)
            cr_expect(llabs(calls - rows) <= (run <= 64 ? 0 : rows / 30), "%" PRId64 " for %" PRId64, calls,
                      rows);
    }
    cr_expect_lt(timed_runs, 64000 / 40);
    fl_arena_free(&arena);
}

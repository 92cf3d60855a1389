/* Lets the planner link in a build that has no cache stage. */
#include "pipeline/stages/cache.h"

__attribute__((weak)) fl_status fl_cache_stage_open(const void *params, fl_source *inner,
                                                    const fl_cache_identity *identity,
                                                    fl_environment *environment, fl_source **out,
                                                    fl_error *err)
{
    return fl_fail(err, FL_ERR_CACHE, "this build has no cache");
}

__attribute__((weak)) uint64_t fl_cache_stage_capacity(const void *params)
{
    return 0;
}

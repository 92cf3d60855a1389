/* Monotonic time in nanoseconds. */
#pragma once

#include <stdint.h>
#include <time.h>

#define FL_MICROSECOND INT64_C(1000)
#define FL_MILLISECOND INT64_C(1000000)
#define FL_SECOND INT64_C(1000000000)

static inline int64_t fl_nanoseconds(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * FL_SECOND + (uint64_t)time.tv_nsec);
}

static inline struct timespec fl_timespec(int64_t nanoseconds)
{
    return (struct timespec){ nanoseconds / FL_SECOND, nanoseconds % FL_SECOND };
}

/* Since 1970, as files' times are. It may jump. */
static inline int64_t fl_wall_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return fl_nanoseconds(now);
}

static inline int64_t fl_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return fl_nanoseconds(now);
}

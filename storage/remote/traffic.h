/* What a plan has asked of remote stores. */
#pragma once

#include "model/environment.h"

typedef struct fl_traffic {
    int64_t requests, bytes, retries;
    int64_t waited;  /* Nanoseconds, added up over the workers. */
    int64_t starved; /* The part of that in which they had no rows to work on, and so seemed idle. */
} fl_traffic;

/* Without what has been fetched ahead for epochs after this one. */
fl_traffic fl_traffic_of(const fl_environment *environment, int64_t epoch);

/* Move all that one plan has counted to another, which reports for both. */
void fl_traffic_hand_over(fl_environment *from, fl_environment *to);

/*
 * A scout is a thread that goes through a segment's items far ahead of its workers, and hints at their rows,
 * so that remote bytes are there in time. It also counts files that have no index. The segment queues only
 * the items that it has cleared.
 */
#pragma once

#include "pipeline/run/active.h"

struct fl_segment;

/* Under the executor's lock, for a segment whose input is a counter. It can do without one. */
void fl_scout_start(struct fl_segment *segment);

/* The executor has been cancelled, and its workers have ended. */
void fl_scouts_stop(fl_executor *executor);

/* A sequential reader as a cursor. A thread of its own reads ahead, since the reader may block. */
#pragma once

#include "model/sequential.h"
#include "pipeline/run/active.h"

/* NULL when memory runs out. */
fl_cursor *fl_feed_create(fl_source *reader, int own_thread, fl_executor *executor);

/*
 * The threads that own the connections. Each drives many transfers, and ends when it has long had none. A
 * request in flight therefore costs one descriptor, and any thread's request finds a warm connection.
 */
#pragma once

#include "storage/http/transfer.h"

typedef struct fl_loop fl_loop;

/* Set a prepared transfer going. When it is done, its semaphore is posted. */
FL_NODISCARD fl_status fl_loop_add(fl_transfer *transfer, fl_loop **loop, fl_error *err);

/* Take it back, done or not. Nothing is written to it or its destination afterwards. */
void fl_loop_remove(fl_loop *loop, fl_transfer *transfer);

/* A thread for calls that may take seconds: flushing a file, or closing the last descriptor of a huge one. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "base/error.h"

typedef struct chores {
    bool running, flushes;
    atomic_int pending;
    int queue[2];
    pthread_t thread;
} chores;

FL_NODISCARD fl_status chores_start(chores *worker, bool flushes, fl_error *err);

/* Close `fd`, after flushing it if this thread flushes. -1 is ignored. */
void chores_add(chores *worker, int fd);

/* Waits for what is pending. */
void chores_finish(chores *worker);

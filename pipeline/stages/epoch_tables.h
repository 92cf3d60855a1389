/* For an order that cannot be computed one position at a time: its rows, listed for the epochs in use. */
#pragma once

#include <pthread.h>

#include "base/arena.h"
#include "model/row.h"

/* Prefetch and `repeat` keep neighbouring epochs in use at once. */
#define FL_EPOCHS_KEPT 3

typedef void (*fl_table_filler)(const void *owner, int64_t epoch, int64_t *rows);

typedef struct fl_epoch_tables {
    pthread_mutex_t lock;
    fl_table_filler fill; /* Runs under the lock. */
    const void *owner;
    int64_t epochs[FL_EPOCHS_KEPT];
    int64_t *rows[FL_EPOCHS_KEPT];
} fl_epoch_tables;

/* Each table has `count` rows. NULL when memory runs out. */
fl_epoch_tables *fl_epoch_tables_create(int64_t count, fl_table_filler fill, const void *owner,
                                        fl_arena *arena);

/* From any thread. */
fl_place fl_epoch_tables_locate(fl_epoch_tables *self, fl_place position);

/*
 * Ranks all read the same bytes while they count files that have no index. Those on one machine pass them to
 * each other through a ring in shared memory, so that only the first to want a range fetches it. Nothing
 * depends on it: what is taken from the ring must match a checksum, and what is not there is fetched.
 */
#pragma once

#include "storage/object.h"

/* The most that one range may have. */
#define FL_EXTENT_BYTES (UINT64_C(1) << 20)

typedef struct fl_exchange fl_exchange;

/* Meet this user's processes that read from the object's folder. NULL if that cannot be done. */
fl_exchange *fl_exchange_join(const fl_object *object);

/* The ring's memory is freed when the last process has left. Accepts NULL. */
void fl_exchange_leave(fl_exchange *exchange);

/* Whether another process has provided the bytes. If not, fetch them and call fl_exchange_give(). */
bool fl_exchange_take(fl_exchange *exchange, const fl_object *object, const fl_read *read,
                      const atomic_bool *cancelled);

void fl_exchange_give(fl_exchange *exchange, const fl_object *object, const fl_read *read, bool is_sound);

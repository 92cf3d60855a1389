/* Reading from a remote object through the plan's ranges, whether or not the bytes were hinted. */
#pragma once

#include "storage/remote/fetcher.h"

/* Begin to fetch these bytes of an object that is kept open, as loose ranges. */
void fl_remote_prefetch(fl_fetcher *fetcher, const fl_object *object, uint64_t offset, uint64_t size);

/*
 * As fl_object_read(). In an object that is kept open, a read that was not hinted leaves a loose range. Reads
 * that follow each other closely are taken for a sequence, which is fetched ahead, as it is for a user with a
 * `lead`.
 */
FL_NODISCARD fl_status fl_remote_read(fl_fetcher *fetcher, fl_object_user *user, const fl_object *object,
                                      fl_read *read, bool checks, fl_error *err);

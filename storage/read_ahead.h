/*
 * Reading from storage that makes a worker wait, such as NFS or a cold disk. While reads are slow, threads
 * that do nothing else fetch the ranges that are hinted. Otherwise there are no threads, nothing is locked,
 * and no hints are given. Hints and reads for remote objects are passed on to storage/remote/.
 */
#pragma once

#include "storage/object.h"

/* A plan's readers share one. Each joins after it has opened its root or had its objects kept open. */
FL_NODISCARD fl_status fl_read_ahead_join(fl_environment *environment, fl_error *err);

/* For a few small requests to each of many objects, as at planning. */
#define FL_REMOTE_THREADS 96

bool fl_object_is_remote(const fl_object *object);

/* At planning: rows will come from this object, so a remote one is read ahead from the first row on. */
void fl_read_ahead_expect(fl_environment *environment, const fl_object *object);

/* Whether this thread's hints are a scout's, which come far ahead and are only for remote objects. */
bool fl_is_scouting(void);

/*
 * These bytes will soon be read. In an object that is kept open, hints that follow each other closely are
 * taken for a sequence, which is fetched in larger pieces and further ahead.
 */
void fl_read_ahead_hint(fl_environment *environment, const fl_object *object, uint64_t offset, uint64_t size);

/* For bytes that planning is about to read, in an object that is kept open: if it is remote, fetch them now.
 */
void fl_read_ahead_fetch(fl_environment *environment, const fl_object *object, uint64_t offset,
                         uint64_t size);

/* The part of fl_read_ahead_get() that looks among the fetches, and times what it does not find. */
FL_NODISCARD fl_status fl_read_ahead_take(fl_object_user *user, const fl_object *object, fl_read *read,
                                          bool checks, fl_error *err);

/* As fl_object_read(), whether or not the range was hinted. While reads are fast, few are timed. */
FL_NODISCARD static inline fl_status fl_read_ahead_get(fl_object_user *user, const fl_object *object,
                                                       fl_read *read, bool checks, fl_error *err)
{
    if (user->untimed_reads == 0 || user->environment->hint_demand > 0 || user->environment->reads_remotely)
        return fl_read_ahead_take(user, object, read, checks, err);
    user->untimed_reads--;
    return fl_object_read(user, object, read, checks, err);
}

/* The worker's own, for all the sources of the plan. NULL when memory runs out. */
fl_object_user *fl_worker_object_user(fl_context *context, fl_environment *environment);

/* Read the whole object into a column, as uint8[-1], and mark the row if the object has changed. */
FL_NODISCARD fl_status fl_read_whole_object(const fl_object *object, fl_environment *environment,
                                            fl_context *context, fl_row *row, int slot);

/* An object as the input of a decoder, which need only be told whether a read went well. */
typedef struct fl_object_input {
    fl_object_user *user;
    const fl_object *object;
    bool checks, is_in_order;
    bool saw_change;
    fl_status status; /* Of the last read, with its cause. */
    fl_error cause;
} fl_object_input;

/* Takes an fl_object_input. */
bool fl_object_input_read(void *input, void *bytes, size_t size, uint64_t offset, size_t *got);

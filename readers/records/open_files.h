/*
 * The pool of open files. Files stay open until the process has used its allowance, and beyond it each user
 * holds one more at a time. Nothing is evicted, so nothing is locked; under a shuffle no policy does better.
 */
#pragma once

#include "readers/records/listing.h"

typedef struct fl_open_files {
    int file_count, allowance;
    /* Threads that share a descriptor contend for it in the kernel, so each has its own if there is room. */
    int lanes;
    atomic_uint next_lane;
    atomic_int *descriptors; /* By lane and file; -1 if not open. */
} fl_open_files;

/* One thread's access to the pool. */
typedef struct fl_file_user {
    fl_open_files *pool;
    atomic_int *lane;
    const fl_record_file *own_file;
    int own_fd;
} fl_file_user;

/* The files are closed with the environment's arena. */
FL_NODISCARD fl_status fl_open_files_init(fl_open_files *pool, int file_count, fl_environment *environment,
                                          fl_error *err);

fl_file_user fl_file_user_start(fl_open_files *pool);

/* Gives 0 or an errno value. The descriptor lasts until this user's next call. */
int fl_file_user_open(fl_file_user *user, const fl_record_file *file, int *fd);

/* Close what only this user holds. It may go on afterwards. */
void fl_file_user_rest(fl_file_user *user);

/* A job as its user wrote it. It is checked when it is planned, since until then it may be edited. */
#pragma once

#include "model/node.h"
#include "model/snapshot.h"

#define FL_MAX_WORKERS 1024

typedef struct fl_listener {
    fl_message_callback callback;
    void *user;
} fl_listener;

static inline void fl_listener_tell(const fl_listener *listener, const char *message)
{
    if (listener->callback)
        listener->callback(message, listener->user);
}

/* What fl_job_add_array() was given. */
typedef struct fl_job_array {
    const struct fl_job_array *older;
    const char *name;
    fl_param_kind kind; /* FL_KIND_INTS or FL_KIND_FLOATS. */
    int count;
    const void *values;
} fl_job_array;

/* What fl_job_serve() was given. */
typedef struct fl_job_stream {
    const char *name; /* NULL if the job serves none. */
    int consumers, timeout;
} fl_job_stream;

typedef struct fl_path_list {
    const struct fl_path_list *next;
    const char *path;
} fl_path_list;

/* Put a copy of the path at the head of a list. */
FL_NODISCARD fl_status fl_path_list_add(const fl_path_list **list, const char *path, fl_arena *arena,
                                        fl_error *err);

struct fl_job {
    fl_arena arena;
    const char *name; /* For messages. NULL if a program made the text, so that its lines mean nothing. */
    fl_value *root;
    const fl_def *const *defs; /* fl_registry, unless a test has more. */
    const fl_function *functions;
    const fl_job_array *arrays;
    const fl_path_list *inputs, *outputs; /* The caller's. */
    fl_snapshots snapshots;
    int workers, more_workers;
    int rank, rank_count; /* A count of 0 leaves them to the launcher. */
    int64_t epochs;
    fl_profiling profiling;
    fl_job_stream stream;
    const struct fl_assignment *part; /* Of its output, if it is to write only that. */
    bool uses_helpers;
    const struct fl_brief *brief; /* If it is a helper itself. */
    fl_listener on_warning, on_bad_row;
};

/* NULL if no definition has that name. */
const fl_def *fl_job_find_def(const fl_job *job, const char *name);

/* NULL if the job has no array of that name. */
const fl_job_array *fl_job_find_array(const fl_job *job, const char *name);

/* As fl_job_find_def(), among the outputs, each of which has the name of the source that reads it. */
const fl_def *fl_find_output(const char *name);

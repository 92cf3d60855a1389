/*
 * A job's function may run a job of its own, as Python's flat_map does. The inner job's rows become the outer
 * one's, so what the outer one must not do holds for both. An enclosure carries that inwards, by thread.
 */
#pragma once

#include <stdatomic.h>

#include "model/overwrites.h"

/* What is written is kept for good, so sources and ops then refuse losses that training can live with. */
typedef enum fl_writing {
    FL_WRITES_NOTHING,
    FL_WRITES_ROWS,
    FL_WRITES_IMAGES /* The job also encodes images, or its output is a folder of them. */
} fl_writing;

typedef struct fl_enclosure {
    atomic_int holders;
    atomic_bool is_over; /* Its plan has been freed. */
    struct fl_enclosure *_Atomic outer;

    /* Set while its plan is made. */
    fl_writing writing;
    bool gathers_ranks;   /* Ranks share its output, which one of them writes from all the rows. */
    bool has_engine_seed; /* A saved state has chosen this one. */
    int64_t engine_seed;
    fl_overwrites overwrites;

    fl_error *_Atomic refusal; /* Set once an inner job or a function has read one of those files. */
} fl_enclosure;

/* That of a new plan, inside this thread's. It is over when the arena is freed. NULL when memory runs out. */
fl_enclosure *fl_enclosure_create(fl_arena *arena);

/* That of the function which this thread is in; otherwise NULL. */
fl_enclosure *fl_enclosure_current(void);

/* Make it this thread's, and return the one to put back afterwards. */
fl_enclosure *fl_enclosure_swap(fl_enclosure *enclosure);

/* The next one outwards whose plan still lives, or NULL. */
fl_enclosure *fl_enclosure_outer(const fl_enclosure *enclosure);

/* Put an older plan's inside this thread's, which is then held as long as the arena. */
FL_NODISCARD fl_status fl_enclosure_adopt(fl_enclosure *enclosure, fl_arena *arena, fl_error *err);

/* FL_ERR_JOB if this one or one around it would overwrite the file; it then never will. Accepts NULL. */
FL_NODISCARD fl_status fl_enclosure_check_input(fl_enclosure *enclosure, const fl_input *input,
                                                fl_error *err);

/* The same for a path from the current directory. */
FL_NODISCARD fl_status fl_enclosure_check_path(fl_enclosure *enclosure, const char *path, fl_error *err);

/* That refusal again, in case a function has swallowed it. */
FL_NODISCARD fl_status fl_enclosure_status(const fl_enclosure *enclosure, fl_error *err);

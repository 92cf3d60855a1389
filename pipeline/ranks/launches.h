/* What each launcher's variables say of this process. One may start another, so several may be set. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/hash.h"

typedef struct fl_ranks {
    const char *launcher; /* Its name, for messages; NULL if there is none. */
    int64_t rank, count;
    int64_t local_rank;  /* Among the ranks on this machine; -1 if the launcher does not say. */
    int64_t local_count; /* 0 if it does not say. */
    int64_t machines;    /* Likewise. */
    /* Equal in a launch's ranks on one machine, and unlike any other launch's there; zero if unknown. */
    fl_hash run;
} fl_ranks;

typedef enum fl_launch_kind {
    FL_LAUNCH_STARTS, /* It starts its ranks within each process of a launcher around it, like torchrun. */
    FL_LAUNCH_NAMES,  /* Variables that any script may set, perhaps for another launcher's processes. */
    FL_LAUNCH_SPANS   /* Ranks that meet, and so are spread over all processes of the launcher around them. */
} fl_launch_kind;

typedef struct fl_launch {
    fl_ranks ranks; /* The rank or the count is -1 if its variable holds none. */
    fl_launch_kind kind;
    const char *rank_variable;  /* NULL for the program's own ranks. */
    const char *count_variable; /* NULL also if the launcher has none. */
    int64_t cpus;               /* Allocated to its ranks on this machine; 0 if it does not say. */
} fl_launch;

#define FL_MOST_LAUNCHES 20

/* The launches whose variables are set, innermost first as a rule. Returns how many there are. */
int fl_launches_find(fl_launch launches[static FL_MOST_LAUNCHES]);

/* Of ranks that the program has numbered itself. */
fl_launch fl_launch_of_program(int64_t rank, int64_t count);

/* Whether msrun has started several workers and left their ranks to be settled later. */
bool fl_launch_awaits_rank(void);

/* Whether `process` was started with this rank and count. */
bool fl_launch_includes(const fl_launch *launch, pid_t process);

/* The nearest ancestor that it does not include, which is the launcher's own process; 0 if there is none. */
pid_t fl_launch_starter(const fl_launch *launch);

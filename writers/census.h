/* The files at an output's location, held against its ledger. */
#pragma once

#include "writers/ledger.h"

/* All but the first also remove leftover drafts. */
typedef enum fl_census_purpose {
    FL_CENSUS_LIST, /* Add them to `overwrites`. */
    FL_CENSUS_COUNT,
    FL_CENSUS_REMOVE_UNFINISHED, /* The files recorded in its slots, but for those that `is_finished` marks.
                                  */
    FL_CENSUS_REMOVE_ALL /* Those recorded, those whose names the location claims, and an earlier job's empty
                            folders. */
} fl_census_purpose;

typedef struct fl_census {
    const fl_ledger *ledger;
    fl_ledger_content found;
    fl_overwrites *overwrites;
    const char *writer; /* For those. */
    int64_t first, end; /* Its slots, which the caller has locked. */

    /* Results. */
    bool *is_finished; /* Optional, for each entry: the file is there, with its size. */
    int64_t recorded, strangers;
    char example[PATH_MAX]; /* One of those files; a recorded one if possible. */
} fl_census;

/* Gives 0 or an errno value. */
int fl_census_take(fl_census *census, fl_census_purpose purpose);

/* Remove its slots' unfinished files, and then their entries. Gives 0 or an errno value. */
int fl_census_forget(fl_census *census);

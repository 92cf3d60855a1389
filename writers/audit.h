/* An audit walks the files at an output's location, and looks each up in the ledger. */
#pragma once

#include "writers/ledger.h"

/* A file is recorded if the ledger has its name, and otherwise a stranger if the location owns it. */
typedef enum fl_audit_purpose {
    FL_AUDIT_LIST,  /* Add both kinds to `overwrites`. Every other purpose also removes leftover drafts. */
    FL_AUDIT_COUNT, /* Fill in the results. */
    FL_AUDIT_REMOVE_UNFINISHED, /* The recorded files that `is_finished` does not mark. */
    /* Both kinds. Where the output is the whole folder, strangers stay and empty folders go. */
    FL_AUDIT_REMOVE_ALL
} fl_audit_purpose;

typedef struct fl_audit {
    const fl_ledger *ledger;
    fl_ledger_content found;
    fl_overwrites *overwrites;
    const char *writer; /* How `overwrites` is to name this output. */
    int64_t first, end; /* The entries that it goes by. The caller has locked them. */

    /* Results. */
    bool *is_finished; /* Optional, for each entry: the file is there, with its size. */
    int64_t recorded, strangers;
    char example[PATH_MAX]; /* One of those files; a recorded one if possible. */
} fl_audit;

/* Gives 0 or an errno value. */
int fl_audit_run(fl_audit *audit, fl_audit_purpose purpose);

/* Remove the unfinished files, and then clear their entries. Gives 0 or an errno value. */
int fl_audit_forget(fl_audit *audit);

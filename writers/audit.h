/* An audit walks the files at an output's location, and looks each up in the ledger. */
#pragma once

#include "writers/site.h"

/* A file is recorded if the ledger has its name, and otherwise a stranger if the location owns it. */
typedef enum fl_audit_purpose {
    FL_AUDIT_LIST,              /* Add both kinds to `overwrites`. */
    FL_AUDIT_VERIFY,            /* Fill in the results. Each purpose below also removes leftover drafts. */
    FL_AUDIT_COUNT,             /* The same. */
    FL_AUDIT_REMOVE_UNFINISHED, /* The recorded files that `is_finished` does not mark. */
    FL_AUDIT_REMOVE_FOLDERS,    /* The empty ones, where the output is the whole folder. */
    FL_AUDIT_REMOVE_ALL /* Those, and both kinds. Where the output is the whole folder, strangers stay. */
} fl_audit_purpose;

typedef struct fl_audit {
    fl_ledger *ledger;
    fl_ledger_content found;
    fl_overwrites *overwrites;
    const char *writer; /* How `overwrites` is to name this output. */
    int64_t first, end; /* The entries that it goes by. To remove files, the caller has claimed them. */

    /* Results. */
    bool *is_finished; /* Optional, for each entry: the file is there, with its size. */
    int64_t recorded, strangers;
    char example[PATH_MAX]; /* One of those files; a recorded one if possible. */
} fl_audit;

FL_NODISCARD fl_status fl_audit_run(fl_audit *audit, fl_audit_purpose purpose, fl_error *err);

/* Remove the unfinished files, and then clear their entries. */
FL_NODISCARD fl_status fl_audit_forget(fl_audit *audit, fl_error *err);

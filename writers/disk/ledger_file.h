/* A ledger as a local file, with its locks. These are the methods of fl_site_disk. */
#pragma once

#include "writers/ledger.h"

typedef struct fl_ledger_file {
    fl_ledger ledger;
    int fd;                /* Or -1. */
    char parent[PATH_MAX]; /* The subfolder of the last file committed, with a slash after it, or "". */
    int parent_fd;         /* Open unless that is "". */
    struct fl_ledger_file *older; /* Among all that this process has open. */
} fl_ledger_file;

static inline int fl_ledger_fd(const fl_ledger *ledger)
{
    return ((const fl_ledger_file *)ledger)->fd;
}

fl_status fl_ledger_file_open(const fl_ledger *model, bool writes, fl_arena *arena, fl_ledger **out,
                              fl_error *err);
fl_status fl_ledger_file_lock(fl_ledger *ledger, fl_error *err);
void fl_ledger_file_lock_shared(fl_ledger *ledger);
void fl_ledger_file_unlock(fl_ledger *ledger);
fl_status fl_ledger_file_load(fl_ledger *ledger, fl_ledger_content *out, fl_error *err);
fl_status fl_ledger_file_record(fl_ledger *ledger, int64_t index, const fl_ledger_entry *entry,
                                fl_error *err);
fl_status fl_ledger_file_replace(fl_ledger *ledger, const fl_ledger_content *content, fl_error *err);
fl_status fl_ledger_file_claim(fl_ledger *ledger, int64_t first, int64_t end, fl_error *err);
void fl_ledger_file_release(fl_ledger *ledger);

/* If so, it holds all the entries from then on. A file system without locks always says so. */
bool fl_ledger_file_is_alone(fl_ledger *ledger);

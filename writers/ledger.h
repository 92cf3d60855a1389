/*
 * A hidden file beside an output, which says which job made it and which files are finished. After a header
 * it has one entry for each numbered slot, so it is the same whatever the ranks and the interruptions.
 * A process locks the entries of the files that it writes, and the header while it starts or finishes.
 */
#pragma once

#include "core/environment.h"
#include "writers/site.h"

typedef struct fl_ledger_entry {
    uint64_t name; /* A hash of its path from the folder; 0 until the file is whole. */
    uint64_t size;
    uint64_t notes; /* The writer's. */
} fl_ledger_entry;

typedef struct fl_ledger_request {
    fl_hash job, source;
    int64_t first, end; /* This process's slots. `end` may be FL_ENDLESS. */
    bool force;
    bool is_repeatable; /* The hashes cover all that shapes the files. */
    bool resumes;       /* Otherwise this process's files are written again. */
} fl_ledger_request;

typedef struct fl_ledger {
    const fl_site *site;
    fl_ledger_request request;
    int folder_fd, fd;
    bool *is_finished; /* For the slots below `known`. */
    int64_t known;
    void *new_names; /* A search tree of the names written over other files with `force`. */
} fl_ledger;

/*
 * Create the folder and take this process's slots. Files from another job are refused, or with `force`
 * removed. The ledger lives as long as the environment.
 */
FL_NODISCARD fl_status fl_ledger_open(const fl_site *site, const fl_ledger_request *request,
                                      fl_environment *environment, fl_ledger **out, fl_error *err);

/* Whether an earlier run left this slot's file, as it wrote it. */
static inline bool fl_ledger_is_finished(const fl_ledger *ledger, int64_t slot)
{
    return slot < ledger->known && ledger->is_finished[slot];
}

uint64_t fl_ledger_name_of(const char *path);

/* These give 0 or an errno value. A slot that was never written reads as zeros. */
int fl_ledger_read(const fl_ledger *ledger, int64_t slot, fl_ledger_entry *entry);
int fl_ledger_write(const fl_ledger *ledger, int64_t slot, const fl_ledger_entry *entry);

/* Wait for the header, and tell whether the first `slots` files are all whole, with the OR of their notes. */
FL_NODISCARD fl_status fl_ledger_tally(const fl_ledger *ledger, int64_t slots, bool *is_whole,
                                       uint64_t *notes, fl_error *err);

/* Let go of the header and the slots. */
void fl_ledger_release(const fl_ledger *ledger);

/* The name of a slot's file until it is whole. Slot -1 serves whoever holds the header. */
fl_phrase fl_ledger_draft_name(const fl_ledger *ledger, int64_t slot);

/* FL_ERR_IO for an errno value met while writing `path`, which starts at the folder. */
fl_status fl_ledger_fail(const fl_ledger *ledger, const char *path, int number, fl_error *err);

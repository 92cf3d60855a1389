/*
 * A ledger in a bucket. An object cannot be changed in part, so each process adds its entries as records of
 * its own, in a hidden folder beside the ledger. Whoever finishes the output folds them in, which leaves the
 * very file that a disk would have.
 *
 * The ledger itself is only ever replaced on condition that it is unchanged. Its header names the generation
 * of records that count, so replacing it voids all the others at once, and nothing need be removed in a race.
 * Before it names a file, a process looks whether the header is still the one that it writes under.
 *
 * One thread uses a journal at a time.
 */
#pragma once

#include "writers/bucket/objects.h"
#include "writers/site.h"

/* In the folder of work. */
#define FL_RECORDS_FOLDER "entries/"
#define FL_CLAIMS_FOLDER "claims/"
#define FL_UPLOADS_FOLDER "uploads/"
#define FL_STASHES_FOLDER "rows/"

/* After the ledger's name. */
#define FL_WORK_SUFFIX ".work/"

typedef struct fl_change {
    int64_t index;
    fl_ledger_entry entry;
} fl_change;

typedef struct fl_journal {
    fl_ledger *ledger;
    const char *folder, *work; /* Each ends in a slash. */
    const char *url;           /* Of the ledger. */
    uint64_t token;            /* Tells this process's objects from others'. Never 0. */

    /* As last loaded, with this process's changes since. */
    struct iovec stored;
    fl_ledger_header header;
    fl_buffer entries;
    uint64_t last_generation, last_sequence;

    fl_buffer own;     /* An fl_change for each settled entry, to be added again under a twin's header. */
    bool is_overtaken; /* Another process swaps these staged files in, or has, so this one has nothing to add.
                        */
} fl_journal;

/* The same for all the ranks and runs of a job on one source. */
uint64_t fl_job_number(const fl_ledger_header *header);

/* Once the ledger has been joined, these fail if another job or run has taken it over. */
FL_NODISCARD fl_status fl_journal_load(fl_journal *journal, fl_error *err);
FL_NODISCARD fl_status fl_journal_add(fl_journal *journal, const fl_change *changes, size_t count,
                                      fl_error *err);

/* Whether the stored header is still the one that was loaded. */
FL_NODISCARD fl_status fl_journal_is_current(const fl_journal *journal, bool *is_current, fl_error *err);

/* Store this header with the entries, or give FL_OUTDATED. */
FL_NODISCARD fl_status fl_journal_store(fl_journal *journal, fl_ledger_header header, fl_error *err);

/* The same under a new generation. */
FL_NODISCARD fl_status fl_journal_begin(fl_journal *journal, fl_ledger_header header, fl_error *err);

fl_status fl_journal_refuse_taken(const fl_journal *journal, fl_error *err);

void fl_journal_free(fl_journal *journal);

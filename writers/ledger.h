/*
 * A hidden file beside an output, which says which job made it and which files are finished. After a header
 * it has one entry for each file, at an index that depends neither on the ranks nor on interruptions. A
 * process locks the entries of the files that it writes, and the header while it starts or finishes.
 */
#pragma once

#include "base/hash.h"
#include "model/environment.h"
#include "writers/location.h"

typedef struct fl_ledger_entry {
    uint64_t name;  /* A hash of its path from the folder; 0 until the file is whole. */
    uint64_t size;  /* With no name: FL_LEFT_OUT if the file's row was skipped, or FL_BEGUN. */
    uint64_t notes; /* Bits for the writer's own use. */
} fl_ledger_entry;

#define FL_LEFT_OUT UINT64_MAX
#define FL_BEGUN (UINT64_MAX - 1) /* In a rank's first entry: it has started here before. */

static inline bool fl_ledger_entry_is_settled(const fl_ledger_entry *entry)
{
    return entry->name != 0 || entry->size == FL_LEFT_OUT;
}

typedef struct fl_ledger_header {
    int version; /* 0 for a file that is empty, damaged or of a later release. */
    fl_hash job, source;
    int rank, ranks; /* Set if one of several ranks writes here alone, so that another can be refused. */
} fl_ledger_header;

#define FL_LEDGER_VERSION 2

typedef struct fl_ledger_request {
    fl_ledger_header header;
    fl_ledger_header first_version; /* What release 0.1 wrote for the same rows. */
    int64_t first, end;             /* This process's entries. `end` may be FL_ENDLESS. */
    bool force;
    bool is_shared;     /* With other ranks. */
    bool is_repeatable; /* The hashes cover all that shapes the files, if functions' versions are believed. */
    bool is_proven;     /* They do in any case, since the job has no function. */
    bool resumes;       /* Otherwise this process's files are written again. */
} fl_ledger_request;

typedef struct fl_ledger {
    const fl_output_location *location;
    fl_ledger_request request;
    int folder_fd, fd;
    bool *is_finished; /* For the entries below `known`. */
    int64_t known;
    /* The old output's ledger, if this one is staged in a hidden folder. Its header's lock serves both. */
    struct fl_ledger *replaces;
    bool is_swapping;      /* The old output's files are being removed. */
    char parent[PATH_MAX]; /* The subfolder of the last file committed, with a slash after it, or "". */
    int parent_fd;         /* Open unless that is "". */
} fl_ledger;

/* Whether files that an earlier run of the job wrote are sure to equal this run's. */
static inline bool fl_ledger_trusts_earlier_runs(const fl_ledger_request *request)
{
    return request->force ? request->is_proven : request->is_repeatable;
}

/* Whether the other ranks' files are good only if this same run has written them. */
static inline bool fl_ledger_needs_one_run(const fl_ledger_request *request)
{
    return request->is_shared && request->first < request->end && !fl_ledger_trusts_earlier_runs(request);
}

/* Whether an earlier run finished this file, and it is still there. */
static inline bool fl_ledger_is_finished(const fl_ledger *ledger, int64_t index)
{
    return index < ledger->known && ledger->is_finished[index];
}

uint64_t fl_ledger_name_of(const char *path);

/* All of a ledger. `entries` is NULL without a header, and is released with free(). */
typedef struct fl_ledger_content {
    fl_ledger_header header;
    fl_ledger_entry *entries;
    int64_t count;
} fl_ledger_content;

typedef struct fl_ledger_name {
    uint64_t name;
    int64_t index;
} fl_ledger_name;

/* The names in [first, end), sorted, to be released with free(). NULL when memory runs out. */
fl_ledger_name *fl_ledger_sort_names(const fl_ledger_content *content, int64_t first, int64_t end,
                                     size_t *count);
int fl_ledger_compare_names(const void *a, const void *b);

/* These give 0 or an errno value. An entry that was never written reads as zeros. */
int fl_ledger_read(const fl_ledger *ledger, int64_t index, fl_ledger_entry *entry);
int fl_ledger_write(const fl_ledger *ledger, int64_t index, const fl_ledger_entry *entry);
int fl_ledger_note_attempt(const fl_ledger *ledger);
int fl_ledger_load(const fl_ledger *ledger, fl_ledger_content *out);
int fl_ledger_write_header(const fl_ledger *ledger, const fl_ledger_header *header);
int fl_ledger_replace(const fl_ledger *ledger, const fl_ledger_content *content);

/* False if another process holds any of them. A file system without locks never says so. */
bool fl_ledger_lock_entries(const fl_ledger *ledger, int64_t first, int64_t end);
void fl_ledger_unlock_entries(const fl_ledger *ledger);

/* It waits. */
void fl_ledger_lock_header(const fl_ledger *ledger);
void fl_ledger_unlock_header(const fl_ledger *ledger);

/* In place of an index: a companion file, which has no entry and is written by whoever holds the header. */
#define FL_COMPANION_INDEX (-1)

/* A file's name until it is whole. */
fl_phrase fl_ledger_draft_name(const fl_ledger *ledger, int64_t index);

/* FL_OK for 0, and FL_ERR_IO for an errno value met at `path` in the folder. NULL means the ledger itself. */
fl_status fl_ledger_status(const fl_ledger *ledger, const char *path, int number, fl_error *err);

fl_status fl_ledger_refuse_busy(const fl_ledger *ledger, fl_error *err);

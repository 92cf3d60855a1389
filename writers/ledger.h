/*
 * A hidden file beside an output, which says which job made it and which files are finished. After a header
 * it has one entry for each file, at an index that depends neither on the ranks nor on interruptions. A
 * process claims the entries of the files that it writes. writers/site.h has the calls that reach it.
 */
#pragma once

#include "base/hash.h"
#include "storage/access.h"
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
    int rank, ranks;     /* Set if one of several ranks writes here alone, so that another can be refused. */
    uint64_t generation; /* Of the journal that holds further entries, or 0; see writers/bucket/journal.h. */
    uint64_t swapper;    /* With a journal: the process that is swapping these staged files in, or 0. */
} fl_ledger_header;

#define FL_LEDGER_VERSION 2

/* A ledger with a journal is stored as this version, and as the other once its output is whole. */
#define FL_JOURNALED_LEDGER_VERSION 3

#define FL_LEDGER_HEADER_BYTES 128
#define FL_JOURNALED_HEADER_BYTES (FL_LEDGER_HEADER_BYTES + 2 * sizeof(uint64_t))

typedef struct fl_ledger_request {
    fl_ledger_header header;
    fl_ledger_header first_version; /* What release 0.1 wrote for the same rows. */
    int64_t first, end;             /* This process's entries. `end` may be FL_ENDLESS. */
    bool force;
    bool is_shared;     /* With other ranks. */
    bool is_repeatable; /* The hashes cover all that shapes the files, if functions' versions are believed. */
    bool is_proven;     /* They do in any case, since the job has no function. */
    bool resumes;       /* Otherwise this process's files are written again. */

    /* For writers/tasks.h. */
    bool has_tasks;  /* They write the files, and this process none. */
    uint64_t run;    /* Not 0 in a task. */
    int64_t run_end; /* Then the `end` of the process that holds the run. */
} fl_ledger_request;

/* The first member of its site's own struct. */
typedef struct fl_ledger {
    const struct fl_site *site;
    const fl_output_location *location;
    fl_environment *environment;
    fl_ledger_request request;
    /* The old output's ledger, if this one is staged in a hidden folder. Its header's lock serves both. */
    struct fl_ledger *replaces;
    fl_root root;        /* Where its files' paths start. */
    const char *scratch; /* The local folder for drafts, unless they lie beside the files. */
    uint64_t *kept;      /* For the entries below `known`: the name of a good file that is there, or 0. */
    int64_t known;
    bool has_joined;   /* The header is this job's, and this process writes under it. */
    bool is_swapping;  /* The old output's files are being removed. */
    bool is_published; /* This process has found the output whole. */
    uint64_t token;    /* Tells what this process makes from others'. Never 0 if it writes. */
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

static inline uint64_t fl_ledger_kept_name(const fl_ledger *ledger, int64_t index)
{
    return index < ledger->known ? ledger->kept[index] : 0;
}

/* Whether an earlier run finished this file, and it need not be written again. */
static inline bool fl_ledger_is_finished(const fl_ledger *ledger, int64_t index)
{
    return ledger->request.resumes && !ledger->request.force && fl_ledger_kept_name(ledger, index) != 0;
}

/* What the request's header would be in a ledger of the found one's version. */
static inline const fl_ledger_header *fl_ledger_header_like(const fl_ledger *ledger,
                                                            const fl_ledger_header *found)
{
    return found->version == 1 ? &ledger->request.first_version : &ledger->request.header;
}

bool fl_ledger_is_same_output(const fl_ledger *ledger, const fl_ledger_header *found);
bool fl_ledger_header_equal(const fl_ledger_header *a, const fl_ledger_header *b);

/* Both give the bytes that the header takes, which the entries follow as they lie in memory. */
size_t fl_ledger_header_print(const fl_ledger_header *header, char bytes[FL_JOURNALED_HEADER_BYTES]);
size_t fl_ledger_header_parse(const char *bytes, size_t size, fl_ledger_header *header);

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

/* In place of an index: a companion file, which has no entry and is written by whoever holds the header. */
#define FL_COMPANION_INDEX (-1)

/* A file's name until it is whole. */
fl_phrase fl_ledger_draft_name(const fl_ledger *ledger, int64_t index);

/* The hidden folder in which an output is written that is to replace another. */
fl_phrase fl_staging_name(const fl_output_location *location);

/* The file that makes readers refuse an output. */
fl_phrase fl_unfinished_mark_name(const fl_output_location *location);

/* FL_OK for 0, and FL_ERR_IO for an errno value met at `path` in the folder. NULL means the ledger itself. */
fl_status fl_ledger_status(const fl_ledger *ledger, const char *path, int number, fl_error *err);

FL_NODISCARD fl_status fl_ledger_draw_token(fl_ledger *ledger, fl_error *err);

fl_status fl_ledger_refuse_busy(const fl_ledger *ledger, fl_error *err);

/* For a task whose run is over. */
fl_status fl_ledger_refuse_late(const fl_ledger *ledger, fl_error *err);

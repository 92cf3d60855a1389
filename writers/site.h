/*
 * A site is a kind of place for outputs: a disk, which has locks and renames, or a bucket, which has neither.
 * It supplies only the mechanics. What is kept, refused or replaced is decided once, in starting.c and
 * finishing.c. Paths start at the ledger's root, and a failure's message is complete.
 */
#pragma once

#include "writers/buffer.h"
#include "writers/ledger.h"

/* Another process has changed the ledger since this one loaded it. Load it, and decide again. */
#define FL_OUTDATED ((fl_status)14)

/* A file or folder met in a walk. */
typedef struct fl_site_entry {
    const char *path;
    bool is_folder;
    int64_t size; /* Negative if it would cost a call. */
} fl_site_entry;

/* True to have it removed, which a folder is only if it is empty. */
typedef bool (*fl_site_visitor)(void *argument, const fl_site_entry *seen);

/* The local file that holds a draft. */
typedef struct fl_draft_file {
    int64_t index;
    const char *path; /* Its final one. Borrowed. Subfolders are made as needed. */
    int fd;
    uint64_t size;
} fl_draft_file;

/* What a caller waits for, where files are sent in the background. */
typedef enum fl_backlog {
    FL_ROOM_FOR_ROWS,
    FL_ALL_SENT
} fl_backlog;

typedef struct fl_site {
    /*
     * With locks, one process at a time starts or finishes, and a claim ends with its process. Without, the
     * claim of a process that was killed cannot be told from a live one's. A job that is sure to write the
     * same files then goes on, and so may have a twin.
     */
    bool has_locks;

    /*
     * A ledger like `model`, as long as the arena. Unless it `writes`, and for a task, nothing is made, and
     * it may be NULL.
     */
    fl_status (*open)(const fl_ledger *model, bool writes, fl_arena *arena, fl_ledger **out, fl_error *err);

    /* The ledger. */
    fl_status (*lock)(fl_ledger *ledger, fl_error *err); /* Its header, for which it is made if it is new. */
    void (*unlock)(fl_ledger *ledger);
    fl_status (*load)(fl_ledger *ledger, fl_ledger_content *out, fl_error *err);
    fl_status (*record)(fl_ledger *ledger, int64_t index, const fl_ledger_entry *entry, fl_error *err);
    /* Give it the request's header, and these entries or with NULL its own. It may be FL_OUTDATED. */
    fl_status (*replace)(fl_ledger *ledger, const fl_ledger_content *content, fl_error *err);

    /* Hold these entries and no others, or refuse because another process has some. */
    fl_status (*claim)(fl_ledger *ledger, int64_t first, int64_t end, fl_error *err);
    bool (*is_alone)(fl_ledger *ledger);
    void (*release)(fl_ledger *ledger);

    /* The files. A walk enters folders if the output is a tree, but no hidden one, and gives them last. */
    fl_status (*walk)(fl_ledger *ledger, fl_site_visitor visit, void *argument, fl_error *err);
    fl_status (*has)(fl_ledger *ledger, const char *path, bool *is_there, fl_error *err);
    fl_status (*remove)(fl_ledger *ledger, const char *path, fl_error *err);
    fl_status (*make_folder)(fl_ledger *ledger, const char *name, fl_error *err);

    /* Drafts. commit() records the entry first, if there is one, and takes the descriptor in any case. */
    fl_status (*begin)(fl_ledger *ledger, fl_draft_file *file, fl_error *err);
    fl_status (*commit)(fl_ledger *ledger, const fl_draft_file *file, const fl_ledger_entry *entry,
                        fl_error *err);
    void (*discard)(fl_ledger *ledger, const fl_draft_file *file);

    /* Staging. */
    fl_status (*prepare_swap)(fl_ledger *staged, fl_error *err); /* Before the old files go. */
    fl_status (*move_in)(fl_ledger *staged, fl_error *err);
    /* Unless another process is writing there. `staged` is NULL, or this process's own. */
    void (*remove_staging)(fl_ledger *old, fl_ledger *staged);

    /* A run of tasks; see writers/tasks.h. Without adjourn(), it ends with its holder's claim. */
    fl_status (*convene)(fl_ledger *ledger, fl_error *err);
    fl_status (*is_convened)(fl_ledger *task, bool *is_convened, fl_error *err); /* After load(). */
    void (*adjourn)(fl_ledger *ledger);                                          /* Under the lock. */

    /* The rest is only for a site without locks. */

    /* Of the processes that find the staged files whole, all but one get FL_END. */
    fl_status (*elect)(fl_ledger *staged, fl_error *err);
    /* The output is whole: leave only the ledger itself. It may be FL_OUTDATED. */
    fl_status (*conclude)(fl_ledger *ledger, fl_error *err);
    /* FL_TIMEOUT, or the failure of an earlier commit() or record(). A negative time has no end. */
    fl_status (*wait)(fl_ledger *ledger, fl_backlog until, int64_t milliseconds, fl_error *err);
    /* Before a draft grows by so much: wait until earlier ones have left the local disk. */
    fl_status (*make_room)(fl_ledger *ledger, size_t size, fl_error *err);
    /* Keep bytes off the local disk, to be fetched once and in order. Both swap the buffer for another. */
    fl_status (*stash)(fl_ledger *ledger, fl_buffer *bytes, fl_error *err);
    fl_status (*unstash)(fl_ledger *ledger, fl_buffer *bytes, fl_error *err);
} fl_site;

/* Whether another process may be writing the same bytes to the same names. */
static inline bool fl_may_have_twin(const fl_ledger *ledger)
{
    return !ledger->site->has_locks && fl_ledger_trusts_earlier_runs(&ledger->request);
}

static inline fl_status fl_site_wait(fl_ledger *ledger, fl_backlog until, int64_t milliseconds, fl_error *err)
{
    return ledger->site->wait ? ledger->site->wait(ledger, until, milliseconds, err) : FL_OK;
}

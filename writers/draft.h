/* A file being written, which takes its name only once it is whole. */
#pragma once

#include "writers/site.h"

/* A zeroed draft is closed. */
typedef struct fl_draft {
    fl_ledger *ledger; /* NULL while it is closed. */
    fl_draft_file file;
    fl_buffer pending; /* Its last bytes, which the file's size counts. */
} fl_draft;

/* As the ledger's file number `index`. It does nothing if the draft is open already. */
FL_NODISCARD fl_status fl_draft_open(fl_draft *draft, fl_ledger *ledger, int64_t index, const char *path,
                                     fl_error *err);

FL_NODISCARD fl_status fl_draft_write_at(fl_draft *draft, const void *bytes, size_t size, uint64_t offset,
                                         fl_error *err);

/* Small pieces are gathered in memory first. */
FL_NODISCARD fl_status fl_draft_append(fl_draft *draft, const void *bytes, size_t size, fl_error *err);

FL_NODISCARD fl_status fl_draft_read_at(fl_draft *draft, void *bytes, size_t size, uint64_t offset,
                                        fl_error *err);

/* Record it in the ledger and name it; FL_ERR_DATA if the name is taken. It is closed either way. */
FL_NODISCARD fl_status fl_draft_commit(fl_draft *draft, uint64_t notes, fl_error *err);

/* Remove it, unless it is closed. */
void fl_draft_discard(fl_draft *draft);

/* Record that the row of this file was skipped, unless an earlier run's file is there. */
FL_NODISCARD fl_status fl_leave_out(fl_ledger *ledger, int64_t index, fl_error *err);

/* While holding the ledger's header: make a small file hold `text` and a newline, or with NULL remove it. */
FL_NODISCARD fl_status fl_companion_put(fl_ledger *ledger, const char *name, const char *text, fl_error *err);

/* The same for a list of classes, which may be empty. */
FL_NODISCARD fl_status fl_companion_put_classes(fl_ledger *ledger, const char *name,
                                                const char *const *classes, int count, fl_error *err);

/*
 * The end of an output in a bucket: staged files are copied into place, since nothing can be renamed, and all
 * that served only the writing is removed. The sender is idle meanwhile.
 */
#pragma once

#include "writers/bucket/journal.h"

/* Make the old ledger no job's, which stops a process that still writes there. Its entries stay. */
FL_NODISCARD fl_status fl_swap_disown(fl_journal *old, fl_error *err);

/* `old` has the staged entries already. */
FL_NODISCARD fl_status fl_swap_copy(const fl_journal *staged, fl_journal *old, fl_error *err);

/* As the methods of a site. What cannot be removed only draws a warning. */
void fl_swap_remove_staging(const fl_journal *old, const fl_journal *staged);
FL_NODISCARD fl_status fl_swap_conclude(fl_journal *journal, fl_error *err);

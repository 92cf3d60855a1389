/*
 * An output counts only once it is whole. Until then a hidden mark makes readers refuse it. One that is to
 * replace another is instead staged in a hidden folder, and swapped in at the end.
 */
#pragma once

#include "writers/writer.h"

/* Call these two while holding the ledger's header. */
FL_NODISCARD fl_status fl_output_mark_unfinished(fl_ledger *ledger, fl_error *err);
FL_NODISCARD fl_status fl_output_note_attempt(fl_ledger *ledger, fl_error *err); /* See FL_BEGUN. */

/* This process has written its files. If the other ranks have too, describe them and let them be read. */
FL_NODISCARD fl_status fl_output_finish(fl_writer *writer, fl_error *err);

/* After the writer has stopped. A replacement that this process has not `finished` is removed. */
void fl_output_leave(fl_ledger *ledger, bool finished);

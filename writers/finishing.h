/*
 * An output counts only once it is whole. Until then a hidden mark makes readers refuse it, or, if it is to
 * replace another, it lies in a hidden folder.
 */
#pragma once

#include "writers/writer.h"

/* Of that folder. */
fl_phrase fl_staging_name(const fl_output_location *location);

/* These two while holding the header. */
FL_NODISCARD fl_status fl_output_mark_unfinished(fl_ledger *ledger, fl_error *err);
bool fl_output_is_unfinished(const fl_ledger *ledger);

/* This process has written its files. If the other ranks have too, describe them and let them be read. */
FL_NODISCARD fl_status fl_output_finish(fl_writer *writer, fl_error *err);

/* After the writer has stopped. A replacement that this process has not `finished` is removed. */
void fl_output_leave(fl_ledger *ledger, bool finished);

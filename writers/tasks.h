/*
 * An output that one process starts and finishes as if it were alone, while *tasks* write its parts. So all
 * that is kept, refused or replaced is still decided once. A task may run anywhere and any number of times,
 * and writes only for as long as the *run* that it belongs to lasts.
 */
#pragma once

#include "writers/writer.h"

/* After fl_output_start(): begin a run, whose number is the ledger's token. It ends with fl_output_leave().
 */
FL_NODISCARD fl_status fl_output_convene(fl_ledger *ledger, fl_error *err);

/*
 * In place of fl_output_start(), for a task of `request->run`. FL_END if that is over, and the output has
 * this task's files.
 */
FL_NODISCARD fl_status fl_output_attend(const fl_output_location *location, const fl_ledger_request *request,
                                        bool is_staged, fl_environment *environment, fl_ledger **out,
                                        fl_error *err);

/* In place of fl_output_finish(): wait until the task's files have their names. */
FL_NODISCARD fl_status fl_output_end_task(fl_writer *writer, fl_error *err);

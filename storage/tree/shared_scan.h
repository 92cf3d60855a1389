/* One scan, and one copy of its table, for all of a user's processes that ask for it at about the same time.
 */
#pragma once

#include "storage/tree/scan.h"

/*
 * As fl_scan(). Whichever process makes the table has examined every file after this call began.
 * `is_own` tells whether that was this process.
 */
FL_NODISCARD fl_status fl_scan_shared(const fl_scan_request *request, int workers, fl_folder_table *table,
                                      bool *is_own, fl_error *err);

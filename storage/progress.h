/* Telling the program what planning is waiting for; see fl_on_progress(). */
#pragma once

#include "storage/store.h"

/* Of something that has gone on `since` then, by fl_now(). Most calls are dropped. */
void fl_progress_tell(int64_t since, const char *format, ...) FL_PRINTF(2);

/* A page of a remote listing, which was asked for at `began`, has brought the entries from `first` up to
 * `end`. */
void fl_progress_count(const char *folder, int64_t began, const fl_folder_entry *first,
                       const fl_folder_entry *end);

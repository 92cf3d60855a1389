/*
 * A run's tasks on a disk. They claim nothing, so that one may have a twin, and a lost machine's locks hold
 * nobody up. Their drafts have names of their own, in a hidden folder that lasts as long as the run. A task
 * commits under a shared lock on the header, and whoever ends the run removes that folder under the full one.
 */
#pragma once

#include "writers/site.h"

/* These are methods of fl_site_disk. */
fl_status fl_disk_convene(fl_ledger *ledger, fl_error *err);
fl_status fl_disk_is_convened(fl_ledger *task, bool *is_convened, fl_error *err);
void fl_disk_adjourn(fl_ledger *ledger);

/* A draft's path from the ledger's root, whether or not this process is a task. */
fl_phrase fl_disk_draft_path(const fl_ledger *ledger, int64_t index);

/* Remove the tasks' folder from the folder that is open as `fd`. */
void fl_disk_remove_tasks(int fd, const fl_output_location *location);

/* The files of `feedline run --resume` and `--save-state`. */
#pragma once

#include "cli/cli.h"

/* `saves_to` is the file that this run will save its state in, or NULL. */
fl_status restore_from_file(fl_iterator *iterator, const char *path, const char *saves_to, fl_error *err);

/* For before a run, so that a long one does not end with nowhere to put its state. */
fl_status check_state_file(const char *path, fl_error *err);

/* Replaces the file in one step, so a crash leaves the old state and several ranks may name one file. */
fl_status save_to_file(const fl_iterator *iterator, const char *path, bool in_step, fl_error *err);

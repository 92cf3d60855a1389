/* Running a job and reporting each epoch, for `run`, `serve` and `convert`. */
#pragma once

#include "cli/cli.h"

/* `open` gives the job. With 0 epochs it runs until the last trainer leaves. Returns an exit status. */
int run_and_report(const options *given, fl_status (*open)(const options *, fl_job **, fl_error *),
                   int64_t epoch_count);

/* ---- profile.c: --profile and --trace ---- */

/* For before the run, so that a bad name is known early. */
fl_status open_trace(const options *given, const fl_iterator *iterator, FILE **file, fl_error *err);

/* Closes `file`. */
fl_status write_trace(FILE *file, const fl_iterator *iterator, fl_error *err);

/* As a table. `root` is from fl_iterator_profile(). */
void print_profile(const fl_value *root);

/* ---- state_file.c: --resume and --save-state ---- */

/* `saves_to` is the file that this run will save its state in, or NULL. */
fl_status restore_from_file(fl_iterator *iterator, const char *path, const char *saves_to, fl_error *err);

/* For before a run, so that a long one does not end with nowhere to put its state. */
fl_status check_state_file(const char *path, fl_error *err);

/* Replaces the file in one step, so a crash leaves the old state and several ranks may name one file. */
fl_status save_to_file(const fl_iterator *iterator, const char *path, bool in_step, fl_error *err);

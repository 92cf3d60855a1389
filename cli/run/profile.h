/* The --profile and --trace options of `feedline run`. */
#pragma once

#include "cli/cli.h"

/* For before the run, so that a bad name is known early. */
fl_status open_trace(const options *given, const fl_iterator *iterator, FILE **file, fl_error *err);

/* Closes `file`. */
fl_status write_trace(FILE *file, const fl_iterator *iterator, fl_error *err);

/* As a table. `root` is from fl_iterator_profile(). */
void print_profile(const fl_value *root);

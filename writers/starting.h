/* What a process does about the files that are already at an output's location. */
#pragma once

#include "writers/ledger.h"

const struct fl_site *fl_site_of(const fl_output_location *location);

/* Add the files that writing could replace or remove to the enclosure's overwrites. It changes nothing. */
FL_NODISCARD fl_status fl_output_list_files(const fl_output_location *location, fl_environment *environment,
                                            fl_error *err);

/*
 * Create the folder and take this process's entries. Another job's files are refused, or with `force` left
 * until the new ones are whole. The ledger lives as long as the environment.
 */
FL_NODISCARD fl_status fl_output_start(const fl_output_location *location, const fl_ledger_request *request,
                                       fl_environment *environment, fl_ledger **out, fl_error *err);

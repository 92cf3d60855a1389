/* Reading a folder's tree into a table, on several threads. */
#pragma once

#include "model/node.h"
#include "storage/access.h"
#include "storage/tree/table.h"

typedef struct fl_scan_request {
    fl_environment *environment;
    const fl_root *root;
    fl_texts extensions;                         /* Of the files to list. */
    bool (*is_usually_wanted)(const char *name); /* Decides if there are no `extensions`. */
    fl_nodes folders;                            /* Their keys name the root's folders to enter. None: all. */
    const char *manifest;                        /* Where the table is kept, or NULL. */
} fl_scan_request;

/* Add the options that decide which files are listed. */
void fl_scan_hash_options(const fl_scan_request *request, fl_hash *hash);

/*
 * Returns FL_ERR_CANCELLED soon after `stop` is set.
 * On failure the table is left zeroed.
 */
FL_NODISCARD fl_status fl_scan(const fl_scan_request *request, int threads, const atomic_bool *stop,
                               fl_folder_table *table, fl_error *err);

/*
 * The same, with one scan and one copy of its table for all of a user's processes that ask at about the same
 * time. Whichever process makes the table has examined every file after this call began.
 * `is_own` tells whether that was this process.
 */
FL_NODISCARD fl_status fl_scan_shared(const fl_scan_request *request, int workers, fl_folder_table *table,
                                      bool *is_own, fl_error *err);

/* A scan's table, kept in a file. Any trouble with it gives only a warning, and a new scan. */
#pragma once

#include "storage/tree/scan.h"

typedef enum fl_manifest_state {
    FL_MANIFEST_LOADED,
    FL_MANIFEST_WANTED,   /* It is missing or damaged. */
    FL_MANIFEST_UNRELATED /* It is of no use to this job, but may be to another, so it must be left alone. */
} fl_manifest_state;

fl_manifest_state fl_manifest_load(const fl_scan_request *request, fl_folder_table *table);

/* The file appears only when it is whole. */
void fl_manifest_save(const fl_scan_request *request, const fl_folder_table *table);

/* Sorting a table's entries in place, since a copy would double a listing's memory. */
#pragma once

#include "storage/tree/table.h"

/* Bytewise by path. Each entry's `folder` is then 0. */
void fl_sort_by_path(fl_table_entry *entries, size_t count, const char *names);

/* By `folder`, which is below `folder_count`, and then by path. Returns false if memory runs out. */
bool fl_sort_by_folder(fl_table_entry *entries, size_t count, const char *names, size_t folder_count,
                       int threads);

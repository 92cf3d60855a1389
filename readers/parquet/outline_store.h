/* Outlines in the user's cache directory, so that only the first job on a machine reads whole pages. */
#pragma once

#include "readers/parquet/strip.h"

#define FL_OUTLINE_VERSION 1

/* From malloc(); NULL if there is none for this version of the file. */
fl_parquet_page *fl_outline_load(const fl_user_cache *cache, const fl_parquet_file *file,
                                 const fl_parquet_entry *entry);

/* `outline` is packed. */
void fl_outline_save(const fl_user_cache *cache, const fl_parquet_file *file, const fl_parquet_entry *entry,
                     const fl_parquet_page *outline);

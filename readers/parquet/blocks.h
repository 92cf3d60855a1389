/* What a shuffle costs, judged by the footers alone, so that nothing that is cached can change an order. */
#pragma once

#include "readers/parquet/dataset.h"

/* Mark the strips that are to be outlined, and tell whether rows can then be read cheaply in any order. */
bool fl_parquet_choose_access(fl_parquet_dataset *dataset);

/* Cut a file's groups into blocks of about a page. A block's `place` is its group, and its first row there.
 */
FL_NODISCARD fl_status fl_parquet_list_blocks(const fl_parquet_dataset *dataset, const fl_parquet_file *file,
                                              fl_chunk_list *list, fl_error *err);

/* What a shuffle costs, judged by the footers alone, so that nothing that is cached can change an order. */
#pragma once

#include "readers/parquet/dataset.h"

/* Mark the strips that are to be outlined, and tell whether rows can then be read cheaply in any order. */
bool fl_parquet_choose_access(fl_parquet_dataset *dataset);

/* Cut a file's groups into blocks of about a page. A block's `place` is its group, and its first row there.
 */
FL_NODISCARD fl_status fl_parquet_list_blocks(const fl_parquet_dataset *dataset, const fl_parquet_file *file,
                                              fl_chunk_list *list, fl_error *err);

/* Find where the pages that are to be blocks really start, which the footers do not say. */
FL_NODISCARD fl_status fl_parquet_find_pages(fl_parquet_dataset *dataset, fl_error *err);

/* After that: the block of a row of this group. It ends at a row of the group too. */
fl_row_block fl_parquet_page_block(const fl_parquet_dataset *dataset, const fl_parquet_strip *strips,
                                   uint32_t row);

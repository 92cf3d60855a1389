/* Parameters that several batch stages have. */
#pragma once

#include "pipeline/batching/batcher.h"

extern const fl_def fl_pad_entry;

#define FL_PARAM_BATCH_SIZE(type)                                                                            \
    FL_PARAM(INT, type, batch_size, .required = true, .min = 1, .max = INT32_MAX, .help = "Rows in a batch.")

#define FL_PARAM_DROP_REMAINDER(type)                                                                        \
    FL_PARAM(BOOL, type, drop_remainder, .preset = "false",                                                  \
             .help = "Leave out a short batch at the end of an epoch.")

#define FL_PARAM_RAGGED(type)                                                                                \
    FL_PARAM(TEXTS, type, ragged,                                                                            \
             .help = "Columns to join end to end, a string as its bytes. Row i is "                          \
                     "NAME[NAME_offsets[i]:NAME_offsets[i + 1]].")

#define FL_PARAM_PAD_INFO(type)                                                                              \
    FL_PARAM(TABLE, type, pad_info, .entry = &fl_pad_entry,                                                  \
             .help = "How to pad, by column. By default every column, with 0.")

#define FL_PARAM_PAD_MULTIPLE(type)                                                                          \
    FL_PARAM(INT, type, pad_to_multiple_of, .preset = "1", .min = 1, .max = INT32_MAX,                       \
             .help = "Round open sizes up to this: those of the columns in pad_info, or of all without it.")

FL_NODISCARD fl_status fl_batcher_set_ragged(fl_batcher *batcher, fl_texts columns, fl_error *err);

/* Call it after the ragged columns, the multiple and the buckets are set. An empty table pads every column.
 */
FL_NODISCARD fl_status fl_batcher_set_padding(fl_batcher *batcher, fl_nodes pad_info, fl_error *err);

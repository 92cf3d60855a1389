/*
 * Best fit, longest first, within one window of consecutive documents. A document first fills as many whole
 * rows as it can by itself. What remains of it goes into the row that it leaves least room in.
 */
#pragma once

#include "pipeline/packing/packer.h"

#define FL_MOST_WINDOW_DOCUMENTS 65536
#define FL_LAST_IN_ROW (-1)

/* `documents` counts only those that are not empty. */
static inline bool fl_fit_window_is_full(const fl_pack_params *params, int64_t documents, int64_t tokens)
{
    return documents == FL_MOST_WINDOW_DOCUMENTS || tokens >= params->window * params->length;
}

/* A window's rows come in the order of its documents: each one's whole rows, and then the row that it leads.
 */
typedef struct fl_fit {
    int32_t next; /* The document whose remainder follows this one's in their row. */
    bool leads;
} fl_fit;

/* Gives a fit for each of `count` lengths, none of which is 0. NULL when memory runs out. */
const fl_fit *fl_best_fit(const int64_t *lengths, int32_t count, int64_t row_length, fl_arena *scratch);

static inline fl_row_span fl_remainder_of(int64_t length, int64_t row_length)
{
    return (fl_row_span){ length - length % row_length, length };
}

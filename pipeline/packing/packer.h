/*
 * `pack` fills rows of one length with pieces of documents. Which pieces go together depends only on the
 * documents' lengths. Where those are known at planning, the packed rows have numbers (packed.h). Otherwise
 * it is a regroup stage (pack.c), which makes the same rows in sequence. This is what the two share.
 */
#pragma once

#include "model/regroup.h"

typedef enum fl_pack_method {
    FL_PACK_CONCAT,
    FL_PACK_BEST_FIT
} fl_pack_method;

typedef struct fl_pack_params {
    int64_t length, window;
    int method;
    int too_long; /* 1 if that is an error. */
    fl_texts columns;
    fl_nodes pad;
    bool drop_remainder, measure, within_shard;
} fl_pack_params;

typedef struct fl_pad_params {
    double value;
} fl_pad_params;

typedef struct fl_packed_column {
    int slot; /* In a document. */
    double pad;
    bool is_pad_stated;
} fl_packed_column;

/* A packed row has these columns, and then segment_ids and positions. */
typedef struct fl_packer {
    const fl_pack_params *params;
    fl_schema in, out;
    int count;
    fl_packed_column *columns;
} fl_packer;

FL_NODISCARD fl_status fl_packer_init(fl_packer *self, const fl_pack_params *params, const fl_schema *in,
                                      fl_arena *arena, fl_error *err);

/* That of a document's lists. The message of a failure names the document. */
FL_NODISCARD fl_status fl_packer_length(const fl_packer *self, const fl_row *document, int64_t *length,
                                        fl_error *err);

/* FL_ERR_DATA, with a message that names it, if the job takes no document of this length. */
FL_NODISCARD fl_status fl_packer_check_length(const fl_packer *self, const fl_row *document, int64_t length,
                                              fl_error *err);

/* A regroup stage's measure() and assemble(), with the packer as their state. */
FL_NODISCARD fl_status fl_packer_measure(const void *state, const fl_bundle *bundle, fl_tensor *out,
                                         fl_error *err);
FL_NODISCARD fl_status fl_packer_assemble(const void *state, const fl_bundle *bundle, fl_tensor *out,
                                          fl_context *context);

/* Once a row has the values of these pieces: pad it, and add segment_ids and positions. */
void fl_packer_finish(const fl_packer *self, const fl_row_span *pieces, int64_t count, fl_tensor *out);

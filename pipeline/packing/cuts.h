/* Which pieces of which documents make each packed row, worked out from the lengths alone. */
#pragma once

#include "pipeline/packing/lengths.h"

/* Start with { 0 }. The lists lie in a scratch arena. */
typedef struct fl_pieces {
    int64_t epoch; /* Of the documents' places. */
    int64_t count;
    int64_t *positions, *lengths; /* Of the documents. */
    fl_row_span *spans;
} fl_pieces;

/* False when memory runs out. */
static inline bool fl_pieces_add(fl_pieces *self, int64_t position, int64_t length, fl_row_span span,
                                 fl_arena *scratch)
{
    size_t count = (size_t)self->count;
    self->positions = fl_arena_grow(scratch, self->positions, count, sizeof *self->positions);
    self->lengths = fl_arena_grow(scratch, self->lengths, count, sizeof *self->lengths);
    self->spans = fl_arena_grow(scratch, self->spans, count, sizeof *self->spans);
    if (!self->positions || !self->lengths || !self->spans)
        return false;
    self->positions[count] = position;
    self->lengths[count] = length;
    self->spans[self->count++] = span;
    return true;
}

/* The first member of each method's own struct, which lives in the environment's arena. */
typedef struct fl_cuts {
    int64_t rows, tokens; /* In every epoch. */
    /* From any thread. False when memory runs out. */
    bool (*find)(struct fl_cuts *self, fl_place row, fl_arena *scratch, fl_pieces *out);
} fl_cuts;

/* These go over all the lengths, which must outlive the result. */
FL_NODISCARD fl_status fl_concat_cuts_create(const fl_lengths *lengths, const fl_pack_params *params,
                                             fl_environment *environment, fl_cuts **out, fl_error *err);
FL_NODISCARD fl_status fl_best_fit_cuts_create(const fl_lengths *lengths, const fl_pack_params *params,
                                               fl_environment *environment, fl_cuts **out, fl_error *err);

/*
 * Another order of the documents would give another number of rows, and a source has one length. So the
 * documents are fitted once, in the first epoch's order, and later epochs shuffle those rows.
 */
#include "base/random.h"
#include "pipeline/packing/best_fit.h"
#include "pipeline/packing/cuts.h"

enum {
    READ_AT_ONCE = 256,
    /* Where documents lie in blocks, so many rows are mixed, which keeps few blocks in use. */
    ROWS_MIXED_IN_BLOCKS = 1024
};

typedef struct window {
    int64_t first_row, first_position;
} window;

/* One for each document. Both count from its window's start. */
typedef struct placing {
    uint32_t rows_before;
    int32_t next;
} placing;

typedef struct best_fit_cuts {
    fl_cuts cuts;
    const fl_lengths *lengths;
    int64_t row_length;
    uint64_t key;
    placing *placings;
    window *windows;
    int64_t window_count;
} best_fit_cuts;

static int64_t row_of_first_epoch(const best_fit_cuts *self, fl_place row)
{
    const fl_source *documents = self->lengths->documents;
    uint64_t key = fl_key(self->key, (uint64_t)row.epoch);
    int64_t rows = self->cuts.rows;
    if (row.epoch == 0 || !documents->varies)
        return row.index;
    if (!documents->has_blocks)
        return fl_permute(key, rows, row.index);
    return (fl_permute_in_windows(key, ROWS_MIXED_IN_BLOCKS, rows, row.index) +
            fl_random_below(&(fl_random){ key }, rows)) %
           rows;
}

static bool find_pieces(fl_cuts *cuts, fl_place place, fl_arena *scratch, fl_pieces *out)
{
    const best_fit_cuts *self = (const best_fit_cuts *)cuts;
    int64_t row = row_of_first_epoch(self, place);
    const window *own = self->windows;
    for (int64_t count = self->window_count, half; (half = count / 2) > 0; count -= half)
        own += own[half].first_row <= row ? half : 0;
    row -= own->first_row;
    int64_t first = own->first_position, document = 0;
    int64_t end = own + 1 < self->windows + self->window_count ? own[1].first_position : self->lengths->count;
    const placing *placings = self->placings + first;
    for (int64_t count = end - first, half; (half = count / 2) > 0; count -= half)
        document += placings[document + half].rows_before <= row ? half : 0;
    int64_t length = fl_length_at(self->lengths, (fl_place){ 0, first + document });
    int64_t start = (row - placings[document].rows_before) * self->row_length;
    if (start + self->row_length <= length)
        return fl_pieces_add(out, first + document, length, (fl_row_span){ start, start + self->row_length },
                             scratch);
    while (fl_pieces_add(out, first + document, length, fl_remainder_of(length, self->row_length), scratch)) {
        if ((document = placings[document].next) == FL_LAST_IN_ROW)
            return true;
        length = fl_length_at(self->lengths, (fl_place){ 0, first + document });
    }
    return false;
}

/* A window while it fills. It lists only the documents that are not empty. */
typedef struct filling {
    int64_t first_position, tokens;
    int32_t count;
    int64_t *lengths;
    int32_t *documents;
    fl_arena scratch;
} filling;

static bool close_window(best_fit_cuts *self, filling *open, int64_t end, fl_arena *arena)
{
    fl_arena_reset(&open->scratch);
    const fl_fit *fits = fl_best_fit(open->lengths, open->count, self->row_length, &open->scratch);
    self->windows = fl_arena_grow(arena, self->windows, (size_t)self->window_count, sizeof *self->windows);
    if (!fits || !self->windows)
        return false;
    self->windows[self->window_count++] = (window){ self->cuts.rows, open->first_position };
    int64_t rows = 0;
    for (int32_t document = 0, i = 0; document < end - open->first_position; document++) {
        placing *own = &self->placings[open->first_position + document];
        *own = (placing){ (uint32_t)rows, FL_LAST_IN_ROW };
        if (i == open->count || open->documents[i] != document)
            continue;
        own->next = fits[i].next == FL_LAST_IN_ROW ? FL_LAST_IN_ROW : open->documents[fits[i].next];
        rows += open->lengths[i] / self->row_length + fits[i].leads;
        i++;
    }
    self->cuts.rows += rows;
    self->cuts.tokens = fl_count_add(self->cuts.tokens, open->tokens);
    open->first_position = end;
    open->tokens = open->count = 0;
    return true;
}

static bool fit_all(best_fit_cuts *self, const fl_pack_params *params, filling *open, fl_arena *arena)
{
    int64_t total = self->lengths->count, lengths[READ_AT_ONCE];
    for (int64_t position = 0; position < total; position++) {
        if (position % READ_AT_ONCE == 0)
            fl_lengths_get(self->lengths, (fl_place){ 0, position }, FL_MIN(total - position, READ_AT_ONCE),
                           lengths);
        int64_t length = lengths[position % READ_AT_ONCE], document = position - open->first_position;
        if (length > 0) {
            open->lengths[open->count] = length;
            open->documents[open->count++] = (int32_t)document;
            open->tokens = fl_count_add(open->tokens, length);
        }
        bool ends = fl_fit_window_is_full(params, open->count, open->tokens) || position + 1 == total ||
                    document + 1 == INT32_MAX;
        if (ends && !close_window(self, open, position + 1, arena))
            return false;
    }
    return true;
}

fl_status fl_best_fit_cuts_create(const fl_lengths *lengths, const fl_pack_params *params,
                                  fl_environment *environment, fl_cuts **out, fl_error *err)
{
    fl_arena *arena = &environment->arena, lists = { 0 };
    best_fit_cuts *self = fl_arena_new(arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    /* It takes no order's key, so that later shuffles have the same ones as after packing in sequence. */
    *self = (best_fit_cuts){ { .find = find_pieces },
                             lengths,
                             params->length,
                             fl_key(~environment->order_seed, (uint64_t)environment->random_orders),
                             fl_arena_new(arena, (size_t)lengths->count, sizeof(placing)) };
    *out = &self->cuts;
    size_t most = (size_t)FL_MIN(lengths->count, FL_MOST_WINDOW_DOCUMENTS);
    filling open = { .lengths = fl_arena_new(&lists, most, sizeof(int64_t)),
                     .documents = fl_arena_new(&lists, most, sizeof(int32_t)) };
    bool has_memory = self->placings && open.lengths && open.documents && fit_all(self, params, &open, arena);
    fl_arena_free(&open.scratch);
    fl_arena_free(&lists);
    return has_memory ? FL_OK : fl_fail_memory(err);
}

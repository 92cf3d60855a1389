#include "pipeline/stages/ordered.h"

static fl_place locate(const fl_source *source, fl_place position)
{
    const fl_ordered *self = (const fl_ordered *)source;
    return self->order->locate ? self->order->locate(self->state, self->inner_rows, position)
                               : self->order->locate_with_offset(self->state, self->inner_rows,
                                                                 fl_ordered_offset(self, position), position);
}

static int64_t rows_needed(const fl_ordered *self, int64_t wanted)
{
    return self->order->needs ? self->order->needs(self->state, wanted) : FL_ENDLESS;
}

static fl_status ordered_get(fl_source *source, const fl_request *request, fl_context *context, fl_row *row)
{
    fl_request inner = *request;
    const fl_ordered *self = (const fl_ordered *)source;
    fl_status status = FL_OK;
    int64_t key = request->place.index;
    if (!self->order->pick) {
        inner.place = locate(source, request->place);
    } else if (request->attempt > 0 && self->order->substitute) {
        status = self->order->substitute(self->state, request->attempt, &inner.place, &key, context);
        inner.attempt = 0;
    } else {
        status = self->order->pick(self->state, &inner.place, &key, context);
    }
    if (status != FL_OK)
        return status;
    bool repeats_rows = self->order->repeats_rows;
    if (repeats_rows)
        inner.copy = fl_key(request->copy, (uint64_t)key);
    status = fl_source_get(source->inner, &inner, context, row);
    if (status == FL_OK && repeats_rows)
        row->key.index = (int64_t)fl_key((uint64_t)row->key.index, (uint64_t)key);
    if (status == FL_OK && self->picking.with_keys)
        row->key.epoch = 0;
    if (status == FL_OK && self->picking.renames_rows)
        row->key.index = key;
    return status;
}

static int64_t ordered_get_many(fl_source *source, fl_many *rows, fl_context *context)
{
    const fl_order *order = ((const fl_ordered *)source)->order;
    /* These change a row's key. */
    if (order->pick || order->repeats_rows)
        return 0;
    const fl_place first = rows->places[0];
    for (int64_t i = 0; i < rows->count; i++)
        rows->places[i] = locate(source, rows->are_consecutive ? (fl_place){ first.epoch, first.index + i }
                                                               : rows->places[i]);
    rows->are_consecutive = false;
    return fl_source_pass_many(source, rows, context);
}

fl_status fl_ordered_reach(fl_source *source, int64_t wanted, int64_t *count, fl_error *err)
{
    fl_ordered *self = (fl_ordered *)source;
    int64_t needed = rows_needed(self, wanted), rows;
    fl_status status = self->order->reach ? self->order->reach(self->state, needed, &rows, err)
                                          : fl_source_reach(source->inner, needed, &rows, err);
    if (status != FL_OK)
        return status;
    if (rows < needed)
        self->inner_rows = rows;
    *count = rows == FL_ENDLESS ? wanted : FL_MIN(wanted, self->order->length(self->state, rows));
    return FL_OK;
}

static void ordered_hint(fl_source *source, fl_place place, fl_context *context)
{
    const fl_ordered *self = (const fl_ordered *)source;
    if (!self->order->pick)
        fl_source_hint(source->inner, locate(source, place), context);
    else if (self->order->pick(self->state, &place, &(int64_t){ 0 }, context) == FL_OK)
        fl_source_hint(source->inner, place, context);
}

static fl_source *ordered_resolve(const fl_source *source, fl_place *place)
{
    const fl_order *order = ((const fl_ordered *)source)->order;
    if (order->pick && !order->locate)
        return NULL;
    *place = locate(source, *place);
    return source->inner;
}

static bool keeps_blocks(const fl_source *source)
{
    const fl_order *order = source->methods->get == ordered_get ? ((const fl_ordered *)source)->order : NULL;
    return order && !order->block_at && !order->scatters && !order->varies;
}

/* Through all the orders that keep blocks, since some do so only together. NULL past the end of one. */
static fl_source *descend_to_blocks(fl_source *source, fl_place *place)
{
    for (; keeps_blocks(source); source = fl_source_beneath_maps(source->inner)) {
        const fl_ordered *self = (const fl_ordered *)source;
        int64_t rows = self->inner_rows;
        if (rows != FL_ENDLESS && place->index >= self->order->length(self->state, rows))
            return NULL;
        *place = locate(source, *place);
    }
    return source;
}

/* The run of positions that stay within one inner block, found in steps that double and then halve. */
static fl_row_block ordered_block_at(fl_source *source, int64_t row)
{
    const fl_ordered *self = (const fl_ordered *)source;
    if (self->order->block_at)
        return self->order->block_at(self->state, row);
    fl_place first = { 0, row };
    fl_source *inner = keeps_blocks(source) ? descend_to_blocks(source, &first) : NULL;
    fl_row_block block = inner ? fl_source_block_at(inner, first.index) : (fl_row_block){ FL_ENDLESS };
    if (block.end == FL_ENDLESS)
        return block;
    bool is_growing = true;
    for (int64_t step = 1; step > 0; step = is_growing ? 2 * step : step / 2) {
        fl_place place = { 0, fl_count_add(row, step) };
        bool is_inside = place.index < FL_ENDLESS / 4 && descend_to_blocks(source, &place) &&
                         place.epoch == first.epoch && place.index >= first.index && place.index < block.end;
        row += is_inside ? step : 0;
        is_growing &= is_inside;
    }
    return (fl_row_block){ row + 1, block.bytes };
}

/* An order that counts rows has chosen them by where they stand. */
static void ordered_unshuffle(fl_source *source)
{
    fl_ordered *self = (fl_ordered *)source;
    if (self->order->unshuffled)
        self->order = self->order->unshuffled;
    else if (self->order->keeps_all && !self->order->counts_rows)
        fl_source_unshuffle(source->inner);
}

static const fl_source_methods ordered_methods = { .get = ordered_get,
                                                   .get_many = ordered_get_many,
                                                   .hint = ordered_hint,
                                                   .resolve = ordered_resolve,
                                                   .reach = fl_ordered_reach,
                                                   .block_at = ordered_block_at,
                                                   .unshuffle = ordered_unshuffle };

fl_status fl_ordered_open(const fl_order *order, const void *state, fl_source *inner, fl_arena *arena,
                          fl_source **out, fl_error *err)
{
    fl_ordered *self = fl_arena_new(arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    *self = (fl_ordered){ fl_source_wrapping(inner, &ordered_methods), order, state, FL_ENDLESS };
    self->source.counted |= rows_needed(self, 1) == FL_ENDLESS;
    self->source.varies |= order->varies;
    self->source.resamples |= self->source.varies && !order->keeps_all;
    self->source.may_repeat |= order->repeats_rows || order->makes_passes;
    self->picking = order->pick ? order->picking(state) : (fl_picking){ 0 };
    self->source.wants_hints &= !order->pick || self->picking.looks_ahead;
    self->source.in_blocks &= !order->scatters;
    self->source.is_scattered |= order->scatters;
    self->source.is_mixed &= !order->scatters && !order->repeats_rows;
    *out = &self->source;
    return FL_OK;
}

int64_t fl_same_count(const void *state, int64_t count)
{
    return count;
}

fl_place fl_same_place(const void *state, int64_t rows, fl_place position)
{
    return position;
}

const fl_order fl_unchanged_order = { .length = fl_same_count, .locate = fl_same_place, .keeps_all = true };

fl_place fl_ordered_descend(const fl_source *top, const fl_source *bottom, fl_place place)
{
    for (; top != bottom; top = top->inner)
        if (top->methods->resolve)
            top->methods->resolve(top, &place);
    return place;
}

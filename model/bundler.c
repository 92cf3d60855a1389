#include "model/bundler.h"

#include <stdlib.h>
#include <string.h>

/* Its rows, spans and blocks follow it in one allocation. */
typedef struct owned_bundle {
    fl_held held;
    const fl_regrouping *how;
    fl_bundle bundle;
    int64_t capacity;
    fl_row_span *spans;
    fl_block **blocks;
    fl_row rows[];
} owned_bundle;

static void release(fl_held *held)
{
    owned_bundle *self = (owned_bundle *)held;
    for (int64_t i = 0; i < self->bundle.count; i++)
        fl_block_release(self->blocks[i]);
    free(self);
}

static owned_bundle *grown(owned_bundle *old, const fl_regrouping *how)
{
    size_t count = old ? (size_t)old->bundle.count : 0, capacity = FL_MAX(4 * count, 2);
    owned_bundle *self =
        malloc(sizeof *self + capacity * (sizeof(fl_row) + sizeof(fl_row_span) + sizeof(fl_block *)));
    if (!self)
        return NULL;
    fl_row_span *spans = (fl_row_span *)(self->rows + capacity);
    *self = (owned_bundle){ { release },       how,   { .count = (int64_t)count, self->rows, spans },
                            (int64_t)capacity, spans, (fl_block **)(spans + capacity) };
    if (old) {
        memcpy(self->rows, old->rows, count * sizeof *self->rows);
        memcpy(self->spans, old->spans, count * sizeof *self->spans);
        memcpy(self->blocks, old->blocks, count * sizeof(fl_block *));
    }
    free(old);
    return self;
}

bool fl_item_bundle(fl_item *to, fl_item *from, fl_row_span span, const fl_regrouping *how)
{
    owned_bundle *self = (owned_bundle *)to->bundle;
    if ((!self || self->bundle.count == self->capacity) && !(self = grown(self, how)))
        return false;
    to->bundle = &self->held;
    self->rows[self->bundle.count] = from->row;
    self->spans[self->bundle.count] = span;
    self->blocks[self->bundle.count++] = fl_block_retain(from->block);
    fl_item_take_effects(to, from);
    return true;
}

void fl_bundling_queue(fl_bundling *self, fl_queue *queue, fl_item *item)
{
    if (!fl_queue_push(queue, item)) {
        self->has_failed = true;
        fl_item_release(item);
    }
}

void fl_bundling_push(fl_bundling *self, fl_item *item)
{
    self->bundler.next.index++;
    fl_bundling_queue(self, &self->made, item);
    *item = (fl_item){ 0 };
}

int64_t fl_bundler_add(fl_bundler *bundler, int bundle, fl_row_span span)
{
    fl_bundling *self = (fl_bundling *)bundler;
    fl_item *open = &self->open[bundle];
    self->filling -= open->bundle != NULL;
    self->has_failed |= !fl_item_bundle(open, self->input, span, self->how);
    self->filling += open->bundle != NULL;
    self->bytes += fl_kept_bytes(bundler->row->columns, bundler->row->count);
    return open->bundle ? ((owned_bundle *)open->bundle)->bundle.count : 0;
}

void fl_bundler_close(fl_bundler *bundler, int bundle)
{
    fl_bundling *self = (fl_bundling *)bundler;
    fl_item *open = &self->open[bundle];
    if (!open->bundle)
        return;
    ((owned_bundle *)open->bundle)->bundle.place = bundler->next;
    self->filling--;
    fl_bundling_push(self, open);
}

const fl_bundle *fl_bundler_peek(const fl_bundler *bundler, int bundle)
{
    const owned_bundle *open = (const owned_bundle *)((const fl_bundling *)bundler)->open[bundle].bundle;
    return open ? &open->bundle : NULL;
}

void fl_bundler_add_from(fl_bundler *bundler, int bundle, int from, int64_t row, fl_row_span span)
{
    fl_bundling *self = (fl_bundling *)bundler;
    const owned_bundle *waiting = (const owned_bundle *)self->open[from].bundle;
    fl_item *open = &self->open[bundle], one = { .row = waiting->rows[row], .block = waiting->blocks[row] };
    self->filling -= open->bundle != NULL;
    self->has_failed |= !fl_item_bundle(open, &one, span, self->how);
    self->filling += open->bundle != NULL;
    fl_item_take_effects(open, &self->open[from]);
}

void fl_bundler_drop(fl_bundler *bundler, int bundle)
{
    fl_bundling *self = (fl_bundling *)bundler;
    self->filling -= self->open[bundle].bundle != NULL;
    fl_item_release(&self->open[bundle]);
}

void fl_bundler_give(fl_bundler *bundler, const fl_row *row)
{
    fl_bundling *self = (fl_bundling *)bundler;
    fl_item item = { 0 };
    if (row == bundler->row)
        item = (fl_item){ .row = *row, .block = fl_block_retain(self->input->block) };
    else
        self->has_failed |= fl_row_allocator_copy(self->allocator, row, &item, NULL) != FL_OK;
    self->bytes += fl_kept_bytes(row->columns, row->count);
    fl_item_take_effects(&item, self->input);
    fl_bundling_push(self, &item);
}

static fl_status reserve_around(const fl_row *placed, fl_row *row, fl_row_allocator *allocator, fl_item *out,
                                fl_error *err)
{
    int count = placed ? placed->count : 0;
    for (int i = 0; i < count; i++)
        if (placed->columns[i].size > 0)
            row->columns[i].type = fl_no_room;
    fl_status status = fl_row_allocator_reserve(allocator, row->columns, row->count, out, err);
    if (status != FL_OK)
        return status;
    row->columns = out->row.columns;
    for (int i = 0; i < count; i++)
        if (placed->columns[i].size > 0)
            row->columns[i] = placed->columns[i];
    return FL_OK;
}

fl_status fl_bundle_assemble(const fl_regrouping *how, const fl_bundle *bundle, const fl_row *placed,
                             fl_row_allocator *allocator, fl_context *context, fl_item *out)
{
    fl_error *err = &context->error;
    fl_row row = bundle->rows[0];
    row.count = how->out.count;
    row.columns = fl_arena_new(&context->scratch, (size_t)row.count, sizeof *row.columns);
    for (int64_t i = 1; i < bundle->count && fl_regrouping_batches(how); i++)
        row.samples += bundle->rows[i].samples;
    /* The parts of one row must not all draw the same random numbers. */
    if (bundle->spans && bundle->spans->start > 0)
        row.key.index = (int64_t)fl_key((uint64_t)row.key.index, (uint64_t)bundle->spans->start);
    fl_status status = row.columns ? FL_OK : fl_fail_memory(err);
    if (status == FL_OK && how->measure)
        status = how->measure(how->state, bundle, row.columns, err);
    if (status == FL_OK && how->measure)
        status = reserve_around(placed, &row, allocator, out, err);
    fl_probe *probe = how->stage ? context->probe : NULL;
    fl_visit visit = FL_VISIT_BEGIN(probe, how->stage);
    if (status == FL_OK)
        status = how->assemble(how->state, bundle, row.columns, context);
    fl_visit_end(probe, visit);
    if (status != FL_OK)
        fl_node_blame(how->node, err);
    return status == FL_OK ? fl_row_allocator_copy(allocator, &row, out, err) : status;
}

void fl_item_assemble(fl_item *item, fl_row_allocator *allocator, fl_context *context)
{
    owned_bundle *self = (owned_bundle *)item->bundle;
    item->bundle = NULL;
    fl_status status = fl_bundle_assemble(self->how, &self->bundle, NULL, allocator, context, item);
    if (status != FL_OK)
        fl_item_fail(item, status, &context->error);
    release(&self->held);
}

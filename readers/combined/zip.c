#include <string.h>

#include "model/bundler.h"
#include "readers/combined/parts.h"

typedef struct zip_params {
    fl_nodes jobs;
} zip_params;

static fl_status zip_get(fl_source *source, const fl_request *request, fl_context *context, fl_row *row)
{
    const fl_parts *self = (const fl_parts *)source;
    fl_tensor *columns = fl_arena_alloc(&context->scratch, (size_t)source->schema.count * sizeof *columns);
    if (!columns)
        return fl_fail_memory(&context->error);
    fl_request inner = *request;
    for (int i = 0, slot = 0; i < self->count; i++) {
        fl_row part;
        inner.slots = request->slots ? request->slots + slot : NULL;
        inner.wanted = request->wanted ? request->wanted + slot : NULL;
        fl_status status = fl_source_get(self->parts[i], &inner, context, &part);
        if (status != FL_OK)
            return status;
        memcpy(columns + slot, part.columns, (size_t)part.count * sizeof *columns);
        slot += part.count;
        if (i == 0)
            *row = part;
    }
    row->columns = columns;
    row->count = source->schema.count;
    return FL_OK;
}

/* A row goes by its first part. */
static fl_source *zip_resolve(const fl_source *source, fl_place *place)
{
    return ((const fl_parts *)source)->parts[0];
}

static void zip_hint(fl_source *source, fl_place place, fl_context *context)
{
    const fl_parts *self = (const fl_parts *)source;
    for (int i = 0; i < self->count; i++)
        fl_source_hint(self->parts[i], place, context);
}

/* That of the part whose block is largest, with what the others need for its rows. */
static fl_row_block zip_block_at(fl_source *source, int64_t row)
{
    const fl_parts *self = (const fl_parts *)source;
    fl_row_block largest = { FL_ENDLESS };
    for (int i = 0; i < self->count; i++) {
        fl_row_block block = fl_source_block_at(self->parts[i], row);
        if (block.bytes > largest.bytes || (largest.bytes == 0 && block.end < largest.end))
            largest = block;
    }
    fl_row_block joined = { FL_MIN(largest.end, self->rows) };
    for (int i = 0; i < self->count && largest.bytes > 0; i++)
        joined.bytes += fl_source_block_bytes(self->parts[i], row, joined.end);
    return joined;
}

static fl_status join_part(fl_parts *self, int job, fl_arena *arena, fl_error *err)
{
    const fl_source *part = self->parts[job];
    self->rows = FL_MIN(self->rows, self->lengths[job]);
    fl_status status = FL_OK;
    for (const fl_column *column = part->schema.columns;
         column < part->schema.columns + part->schema.count && status == FL_OK; column++) {
        if (fl_schema_slot(&self->source.schema, column->name) >= 0)
            return fl_fail(err, FL_ERR_JOB, "job %d repeats the column '%s'; give it a rename or project",
                           job, column->name);
        status = fl_schema_add_like(&self->source.schema, arena, column->name, column, err);
    }
    return status;
}

static fl_status zip_open(const void *params, fl_source *const *jobs, fl_environment *environment,
                          fl_source **out, fl_error *err)
{
    static const fl_source_methods methods = { FL_PARTS_METHODS, .get = zip_get, .hint = zip_hint,
                                               .resolve = zip_resolve, .block_at = zip_block_at };
    fl_parts *self = fl_arena_new(&environment->arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    *out = &self->source;
    fl_status status = fl_parts_begin(self, &methods, jobs, ((const zip_params *)params)->jobs.count,
                                      &environment->arena, err);
    if (status != FL_OK)
        return status;
    self->rows = FL_ENDLESS;
    self->source.is_mixed = fl_parts_are_mixed(self);
    self->source.resamples |= self->source.varies; /* Its pairs then change. */
    self->source.schema.batch_rank = jobs[0]->schema.batch_rank;
    for (int i = 0; i < self->count && status == FL_OK; i++)
        status = join_part(self, i, &environment->arena, err);
    return status;
}

/* Its state is its parts' states, one after another. */
typedef struct zip_cursor {
    fl_cursor cursor;
    fl_regrouping how;
    fl_cursor *const *parts;
    fl_item *items;
    int count, gathered;
} zip_cursor;

static fl_status side_by_side(const void *state, const fl_bundle *bundle, fl_tensor *out, fl_context *context)
{
    for (const fl_row *row = bundle->rows; row < bundle->rows + bundle->count; out += row++->count)
        memcpy(out, row->columns, (size_t)row->count * sizeof *out);
    return FL_OK;
}

static void release_items(fl_cursor *cursor)
{
    zip_cursor *self = (zip_cursor *)cursor;
    while (self->gathered > 0)
        fl_item_release(&self->items[--self->gathered]);
}

/* Counts that find no room are left out. The planner then has a later cursor stand for them all. */
static void zip_restore(fl_cursor *cursor, fl_resume *resume)
{
    zip_cursor *self = (zip_cursor *)cursor;
    for (int i = 0, first = 0; i < self->count; first += self->parts[i++]->depth + 1) {
        fl_resume own = { resume->epoch, resume->end_epoch };
        for (int depth = 0; depth <= self->parts[i]->depth && first + depth < FL_MAX_CURSORS; depth++)
            own.progress.counts[depth] = resume->progress.counts[first + depth];
        fl_cursor_restore(self->parts[i], own);
    }
}

/* A failure in any part takes the place of the whole row, so later rows still meet their partners. */
static void pair_up(zip_cursor *self, fl_item *item)
{
    fl_item pair = { 0 };
    *item = (fl_item){ 0 };
    for (int i = 0, first = 0; i < self->count; first += self->parts[i++]->depth + 1) {
        fl_item *part = &self->items[i];
        fl_error error;
        fl_status status = fl_item_status(part, &error);
        if (status == FL_OK && !fl_item_bundle(&pair, part, (fl_row_span){ 0 }, &self->how))
            status = fl_fail_memory(&error);
        if (status != FL_OK && (item->status == FL_OK || item->status == FL_ERR_DATA))
            fl_item_fail(item, status, &error);
        fl_item_take_effects(&pair, part);
        for (int depth = 0; depth <= self->parts[i]->depth && first + depth < FL_MAX_CURSORS; depth++)
            item->after.counts[first + depth] = part->after.counts[depth];
    }
    if (item->status == FL_OK) {
        item->bundle = pair.bundle;
        pair.bundle = NULL;
    }
    fl_item_absorb(item, &pair);
    release_items(&self->cursor);
}

static bool zip_next(fl_cursor *cursor, fl_item *item)
{
    zip_cursor *self = (zip_cursor *)cursor;
    while (self->gathered < self->count) {
        if (!fl_cursor_next(self->parts[self->gathered], item))
            return false;
        if (item->status == FL_END) {
            int ended = self->gathered;
            release_items(cursor);
            cursor->epoch++;
            for (int i = 0; i < self->count; i++)
                if (i != ended)
                    fl_cursor_restore(self->parts[i], (fl_resume){ cursor->epoch, cursor->end_epoch });
            return true;
        }
        self->items[self->gathered++] = *item;
    }
    pair_up(self, item);
    return true;
}

static fl_cursor *zip_combine(const fl_node *node, const fl_source *opened, fl_cursor *const *parts,
                              fl_arena *arena)
{
    static const fl_cursor_kind kind = { sizeof(zip_cursor), zip_next, zip_restore, release_items };
    int count = ((const fl_parts *)opened)->count;
    zip_cursor *self = fl_cursor_create((fl_cursor){ &kind, .depth = -1 }, arena);
    fl_item *items = fl_arena_new(arena, (size_t)count, sizeof *items);
    if (!self || !items)
        return NULL;
    *self = (zip_cursor){ self->cursor,
                          { node, .in = opened->schema, .out = opened->schema, .assemble = side_by_side },
                          parts,
                          items,
                          count };
    for (int i = 0; i < count; i++)
        self->cursor.depth += parts[i]->depth + 1;
    return &self->cursor;
}

const fl_def fl_source_zip = {
    .role = FL_ROLE_SOURCE,
    .name = "zip",
    .summary = "Several jobs' columns side by side, until the shortest ends. Their names must differ.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM_JOBS(zip_params),
            { 0 },
        },
    .open = zip_open,
    .combine = zip_combine,
    .pairs_jobs = true,
    .is_composite = true,
};

#include "model/cursor.h"
#include "readers/combined/first_rows.h"
#include "readers/combined/parts.h"

typedef struct concat_params {
    fl_nodes jobs;
} concat_params;

typedef struct concat {
    fl_parts parts;
    fl_first_rows *first_rows;
    int64_t starts[];
} concat;

/* The last part that starts at or before the row. Those that start there too are empty. */
static int part_of(const concat *self, int64_t row)
{
    int part = 0;
    for (int count = self->parts.count; count > 1; count -= count / 2)
        part += self->starts[part + count / 2] <= row ? count / 2 : 0;
    return part;
}

static int64_t concat_variant(const fl_source *source, int64_t index)
{
    return part_of((const concat *)source, index);
}

static fl_source *concat_resolve(const fl_source *source, fl_place *place)
{
    const concat *self = (const concat *)source;
    int part = part_of(self, place->index);
    place->index -= self->starts[part];
    return self->parts.parts[part];
}

static fl_row_block concat_block_at(fl_source *source, int64_t row)
{
    const concat *self = (const concat *)source;
    int part = part_of(self, row);
    fl_row_block block = fl_source_block_at(self->parts.parts[part], row - self->starts[part]);
    block.end = fl_count_add(self->starts[part], FL_MIN(block.end, self->parts.lengths[part]));
    return block;
}

static void concat_unshuffle(fl_source *source)
{
    const fl_parts *self = (const fl_parts *)source;
    for (int i = 0; i < self->count; i++)
        fl_source_unshuffle(self->parts[i]);
}

static fl_status concat_get(fl_source *source, const fl_request *request, fl_context *context, fl_row *row)
{
    fl_request inner = *request;
    fl_source *part = concat_resolve(source, &inner.place);
    fl_status status = fl_source_get(part, &inner, context, row);
    /* A part with no order of its own gets the key that a cache above would give: the row's number here. */
    if (status != FL_OK)
        return status;
    row->key.index =
        (int64_t)((uint64_t)row->key.index + (uint64_t)(request->place.index - inner.place.index));
    const concat *self = (const concat *)source;
    if (!self->first_rows || request->wanted)
        return FL_OK;
    return fl_first_rows_note(self->first_rows, part_of(self, request->place.index), row, &context->effects,
                              &context->error);
}

static fl_status concat_open(const void *params, fl_source *const *jobs, fl_environment *environment,
                             fl_source **out, fl_error *err)
{
    static const fl_source_methods methods = { FL_PARTS_METHODS,
                                               .get = concat_get,
                                               .resolve = concat_resolve,
                                               .block_at = concat_block_at,
                                               .unshuffle = concat_unshuffle,
                                               .variant = concat_variant };
    int count = ((const concat_params *)params)->jobs.count;
    concat *whole = fl_arena_new(&environment->arena, 1, sizeof *whole + (size_t)count * sizeof(int64_t));
    if (!whole)
        return fl_fail_memory(err);
    fl_parts *self = &whole->parts;
    *out = &self->source;
    fl_status status = fl_parts_begin(self, &methods, jobs, count, &environment->arena, err);
    self->source.may_repeat |= self->count > 1; /* Its jobs may read the same files. */
    self->source.block_room = 0;
    for (int i = 0; i < self->count && status == FL_OK; i++) {
        if (self->rows == FL_ENDLESS)
            return fl_fail(
                err, FL_ERR_JOB,
                "job %d never ends, so job %d would never start; use mix, or give its repeat a count", i - 1,
                i);
        whole->starts[i] = self->rows;
        self->source.block_room = FL_MAX(self->source.block_room, jobs[i]->block_room);
        self->rows = fl_count_add(self->rows, self->lengths[i]);
    }
    fl_parts_count_tokens(self, self->lengths);
    if (status == FL_OK)
        status = fl_parts_unite_schemas(self, environment, err);
    return status == FL_OK ? fl_first_rows_create(self, &environment->arena, &whole->first_rows, err)
                           : status;
}

/* Its state is the current part's, and then that part's number. It holds what came with the ends of parts. */
typedef struct concat_cursor {
    fl_cursor cursor;
    fl_cursor *const *parts;
    fl_first_rows *first_rows;
    int count, current;
} concat_cursor;

/* Only the current part gets an epoch to prepare, so a generator starts once the one before it has ended. */
static void start_part(concat_cursor *self, int number, fl_progress progress)
{
    int64_t epoch = self->cursor.epoch;
    self->current = number;
    fl_cursor_restore(self->parts[number],
                      (fl_resume){ epoch, FL_MIN(epoch + 1, self->cursor.end_epoch), progress });
}

static bool concat_next(fl_cursor *cursor, fl_item *item)
{
    concat_cursor *self = (concat_cursor *)cursor;
    while (fl_cursor_next(self->parts[self->current], item)) {
        fl_item_absorb(item, &cursor->held);
        if (item->status != FL_END) {
            item->after.counts[cursor->depth] = self->current;
            item->row.key.index = (int64_t)fl_key((uint64_t)self->current, (uint64_t)item->row.key.index);
            fl_error error;
            fl_status status = item->status == FL_OK ? fl_first_rows_note(self->first_rows, self->current,
                                                                          &item->row, &item->effects, &error)
                                                     : FL_OK;
            if (status != FL_OK)
                fl_item_fail(item, status, &error);
            return true;
        }
        bool is_last = self->current + 1 == self->count;
        cursor->epoch += is_last;
        start_part(self, is_last ? 0 : self->current + 1, (fl_progress){ 0 });
        if (is_last)
            return true;
        cursor->held = *item;
    }
    return false;
}

static void concat_restore(fl_cursor *cursor, fl_resume *resume)
{
    concat_cursor *self = (concat_cursor *)cursor;
    fl_cursor_restore(self->parts[self->current], (fl_resume){ 0 });
    start_part(self, (int)FL_MIN(resume->progress.counts[cursor->depth], self->count - 1), resume->progress);
}

static fl_cursor *concat_combine(const fl_node *node, const fl_source *opened, fl_cursor *const *parts,
                                 fl_arena *arena)
{
    static const fl_cursor_kind kind = { sizeof(concat_cursor), concat_next, concat_restore };
    concat_cursor *self = fl_cursor_create((fl_cursor){ &kind }, arena);
    if (!self)
        return NULL;
    *self = (concat_cursor){ self->cursor, parts, ((const concat *)opened)->first_rows,
                             ((const fl_parts *)opened)->count };
    for (int i = 0; i < self->count; i++)
        self->cursor.depth = FL_MAX(self->cursor.depth, parts[i]->depth + 1);
    return &self->cursor;
}

const fl_def fl_source_concat = {
    .role = FL_ROLE_SOURCE,
    .name = "concat",
    .summary = "One job's rows after another's. Their columns' names, types and ranks must agree.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM_JOBS(concat_params),
            { 0 },
        },
    .open = concat_open,
    .combine = concat_combine,
};

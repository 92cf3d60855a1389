/* `take` and `skip`: one range of each epoch's rows. */
#include "pipeline/stages/ordered.h"
#include "pipeline/stages/stages.h"

/* It holds what came with the skipped items. */
typedef struct range_cursor {
    fl_cursor cursor;
    int64_t seen;
    bool is_draining; /* The rest of the inner epoch has to be read, and thrown away. */
} range_cursor;

static void range_restore(fl_cursor *cursor, fl_resume *resume)
{
    ((range_cursor *)cursor)->seen = resume->progress.counts[cursor->depth];
}

static bool is_read_once(const fl_cursor *cursor)
{
    return cursor->inner ? is_read_once(cursor->inner) : cursor->read_once;
}

static bool next_in_range(fl_cursor *cursor, int64_t first, int64_t end, fl_item *item)
{
    range_cursor *self = (range_cursor *)cursor;
    if (self->seen >= end) {
        self->seen = 0;
        self->is_draining = is_read_once(cursor);
        if (!self->is_draining) /* The rest of the inner epoch is never computed. */
            fl_cursor_restore(cursor, (fl_resume){ cursor->epoch + 1, cursor->end_epoch });
        *item = (fl_item){ .status = FL_END };
        return true;
    }
    while (fl_cursor_next(cursor->inner, item)) {
        if (self->is_draining && (item->status >= 0 || item->status == FL_ERR_DATA)) {
            self->is_draining = item->status != FL_END;
            fl_item_release(item);
            continue;
        }
        fl_item_absorb(item, &cursor->held);
        if (item->status == FL_END) {
            self->seen = 0;
            cursor->epoch++;
            return true;
        }
        item->after.counts[cursor->depth] = ++self->seen;
        if (self->seen > first || item->status < 0)
            return true;
        cursor->held = *item;
    }
    return false;
}

static int64_t at_most(const void *state, int64_t rows)
{
    int64_t count = ((const fl_count_params *)state)->count;
    return count < 0 ? rows : FL_MIN(count, rows);
}

static fl_status take_bind(const void **state, fl_source *inner, fl_environment *environment, fl_error *err)
{
    return at_most(*state, 1) == 0 ? fl_fail(err, FL_ERR_JOB, "count must be 1 or more, or -1 for all")
                                   : FL_OK;
}

static bool take_next(fl_cursor *cursor, fl_item *item)
{
    return next_in_range(cursor, 0, at_most(cursor->state, FL_ENDLESS), item);
}

const fl_def fl_stage_take = {
    .role = FL_ROLE_ORDER,
    .name = "take",
    .summary = "Keep only the first rows of each epoch; after batch, the first batches.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(INT, fl_count_params, count, .preset = "-1", .min = -1, .max = 1e18,
                     .help = "How many to keep; -1 for all."),
            { 0 },
        },
    .order = &(const fl_order){ .bind = take_bind,
                                .needs = at_most,
                                .length = at_most,
                                .locate = fl_same_place,
                                .in_sequence =
                                    &(const fl_cursor_kind){ sizeof(range_cursor), take_next, range_restore },
                                .cuts = FL_CUTS_END,
                                .counts_rows = true },
};

static int64_t skipped(const void *state)
{
    return ((const fl_count_params *)state)->count;
}

static int64_t skip_needs(const void *state, int64_t wanted)
{
    return fl_count_add(wanted, skipped(state));
}

static int64_t skip_length(const void *state, int64_t rows)
{
    return FL_MAX(rows - skipped(state), 0);
}

static fl_place skip_locate(const void *state, int64_t rows, fl_place position)
{
    position.index += skipped(state);
    return position;
}

static bool skip_next(fl_cursor *cursor, fl_item *item)
{
    return next_in_range(cursor, skipped(cursor->state), FL_ENDLESS, item);
}

const fl_def fl_stage_skip = {
    .role = FL_ROLE_ORDER,
    .name = "skip",
    .summary = "Leave out the first rows of each epoch; after batch, the first batches.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(INT, fl_count_params, count, .required = true, .max = 1e18,
                     .help = "How many to leave out."),
            { 0 },
        },
    .order = &(const fl_order){ .needs = skip_needs,
                                .length = skip_length,
                                .locate = skip_locate,
                                .in_sequence =
                                    &(const fl_cursor_kind){ sizeof(range_cursor), skip_next, range_restore },
                                .cuts = FL_CUTS_START,
                                .counts_rows = true },
};

#include "pipeline/blocks/schedule.h"

#include <stdatomic.h>

#include "pipeline/blocks/window.h"
#include "pipeline/stages/epoch_tables.h"

/* From this position on: a piece's number, or for a window that of its first entry. */
typedef struct entry {
    _Atomic int64_t position, number;
} entry;

/*
 * One epoch's. It is filled anew in place, so a reader checks afterwards that `version`, which is odd
 * meanwhile, has stayed the same. Whatever it reads before that leads nowhere outside the table.
 */
typedef struct table {
    _Atomic int64_t version, epoch, window_count;
    entry *pieces, *windows; /* Each ends with one more entry, at the end of the rows. */
} table;

struct fl_schedule {
    fl_schedule_request request;
    pthread_mutex_t lock;
    table tables[FL_EPOCHS_KEPT];
};

fl_schedule *fl_schedule_create(fl_schedule_request request, fl_arena *arena)
{
    fl_schedule *self = fl_arena_new(arena, 1, sizeof *self);
    if (!self)
        return NULL;
    *self = (fl_schedule){ request, PTHREAD_MUTEX_INITIALIZER };
    for (table *each = self->tables; each < self->tables + FL_EPOCHS_KEPT; each++) {
        each->epoch = -1;
        each->pieces = fl_arena_new(arena, (size_t)request.count + 1, sizeof(entry));
        each->windows =
            fl_arena_new(arena, (size_t)(request.lanes * request.lane_windows) + 1, sizeof(entry));
    }
    return arena->failed ? NULL : self;
}

static void set(entry *place, int64_t position, int64_t number)
{
    atomic_store_explicit(&place->position, position, memory_order_release);
    atomic_store_explicit(&place->number, number, memory_order_release);
}

/*
 * Neighbours form groups with a piece for each window, and each group deals its own at random. So any run as
 * long as a window has one piece from every part of the source, however that is sorted.
 */
static void deal_pieces(const fl_schedule_request *request, uint64_t key, entry *next)
{
    int64_t windows = FL_MIN(request->lanes * request->lane_windows, request->count), position = 0;
    for (int64_t window = 0; window < windows; window++) {
        for (int64_t group = 0; group < request->count; group += windows) {
            int64_t number = group + fl_permute(fl_key(key, (uint64_t)group), windows, window);
            if (number >= request->count)
                continue;
            set(next++, position, number);
            position += request->pieces[number].rows;
        }
    }
    set(next, position, 0);
}

static int64_t weight_of(const fl_schedule_request *request, const entry *dealt)
{
    const fl_piece *piece = request->pieces + atomic_load(&dealt->number);
    return request->counts_rows ? piece->rows : piece->bytes;
}

/* Lanes have exact lengths, and so may end within a piece. A window ends between two. */
static void divide_lanes(const fl_schedule_request *request, table *out)
{
    entry *window = out->windows;
    const entry *first = out->pieces;
    for (int64_t number = 0; number < request->lanes; number++) {
        fl_part lane = fl_part_of(request->rows, request->lanes, number, true);
        while (first[1].position <= lane.first)
            first++;
        const entry *end = first;
        int64_t total = 0, sum = 0, begun = 1;
        while (end->position < lane.first + lane.rows)
            total += weight_of(request, end++);
        set(window++, lane.first, first - out->pieces);
        for (const entry *at = first; at < end; sum += weight_of(request, at++)) {
            bool is_due = sum + weight_of(request, at) / 2 >= total / request->lane_windows * begun;
            if (is_due && at > first && begun < request->lane_windows) {
                set(window++, at->position, at - out->pieces);
                begun++;
            }
        }
    }
    set(window, request->rows, request->count);
    out->window_count = window - out->windows;
}

/* The last of so many entries that starts at or before the position. */
static const entry *find(const entry *first, int64_t count, int64_t position)
{
    for (int64_t half; (half = count / 2) > 0; count -= half)
        first += first[half].position <= position ? half : 0;
    return first;
}

/* -1 if the table is not, or has not stayed, that epoch's. */
static int64_t look_up(const fl_schedule *self, const table *known, uint64_t key, fl_place position)
{
    int64_t version = known->version;
    if (version % 2 != 0 || known->epoch != position.epoch)
        return -1;
    const entry *window = find(known->windows, known->window_count, position.index);
    int64_t start = window->position, rows = window[1].position - start;
    int64_t first = window->number, last = FL_MIN(window[1].number, self->request.count - 1);
    if (known->version != version)
        return -1;
    int64_t drawn = start + fl_window_draw(key + (uint64_t)start, rows, position.index - start);
    const entry *found = find(known->pieces + first, last - first + 1, drawn);
    /* Written as &pieces[number], GCC 12 would not load it atomically. */
    const fl_piece *piece = self->request.pieces + atomic_load(&found->number);
    drawn -= found->position;
    if (known->version != version)
        return -1;
    return piece->first + fl_permute(fl_key(~key, (uint64_t)piece->first), piece->rows, drawn);
}

int64_t fl_schedule_row(fl_schedule *self, uint64_t key, fl_place position)
{
    table *known = &self->tables[position.epoch % FL_EPOCHS_KEPT];
    int64_t row = look_up(self, known, key, position);
    if (row >= 0)
        return row;
    pthread_mutex_lock(&self->lock);
    if (known->epoch != position.epoch) {
        known->version++;
        deal_pieces(&self->request, fl_mix(key), known->pieces);
        divide_lanes(&self->request, known);
        known->epoch = position.epoch;
        known->version++;
    }
    row = look_up(self, known, key, position);
    pthread_mutex_unlock(&self->lock);
    return row;
}

#include "pipeline/blocks/file_order.h"

#include <stdlib.h>
#include <string.h>

#include "pipeline/blocks/window.h"
#include "pipeline/stages/epoch_tables.h"
#include "pipeline/stages/ordered.h"

/* Small, since the first batch waits for a whole one. */
#define WINDOW_BYTES (INT64_C(64) << 20)

enum {
    MOST_OPEN_FILES = 32,
    MOST_WINDOW_BLOCKS = 512,
    /* All ranks share each window, and with more lanes each would have too few of its blocks. */
    MOST_LANES = 8
};

typedef struct entry {
    int64_t position, row;
    uint64_t key;   /* Of its first row. Unlike `row`, it does not depend on what has been counted. */
    int64_t window; /* The number of its window's first entry. */
} entry;

/* An epoch's blocks so far. */
typedef struct table {
    int64_t epoch;
    entry *entries;
    int64_t count, capacity, rows;

    /* Where it goes on. */
    fl_file_place open[MOST_OPEN_FILES];
    int open_count, opened, turn;
} table;

typedef struct window {
    int64_t epoch, count;
    entry entries[MOST_WINDOW_BLOCKS + 1]; /* And one more, at its end. */
} window;

typedef struct file_order {
    fl_source *reader;
    fl_environment *environment;
    uint64_t key;
    int64_t lanes, window_rows;
    int files;
    _Atomic int64_t known_rows;
    atomic_bool is_counted, has_room;

    /* A table changes under both. Only the first is held while files are read. */
    pthread_mutex_t reading, lock;
    table tables[FL_EPOCHS_KEPT], *latest;
} file_order;

static void free_tables(void *argument)
{
    for (int i = 0; i < FL_EPOCHS_KEPT; i++)
        free(((file_order *)argument)->tables[i].entries);
}

static fl_file_place open_next(const file_order *self, table *from)
{
    return (fl_file_place){ (int)fl_permute(fl_key(self->key, (uint64_t)from->epoch), self->files,
                                            from->opened++) };
}

/* So many are open that, if they are alike, the last ones end together. */
static table *begin_epoch(file_order *self, int64_t epoch)
{
    table *known = self->latest = &self->tables[epoch % FL_EPOCHS_KEPT];
    if (known->epoch == epoch)
        return known;
    pthread_mutex_lock(&self->lock);
    *known = (table){ epoch, known->entries, .capacity = known->capacity };
    while (known->open_count < fl_divide_up(self->files, fl_divide_up(self->files, MOST_OPEN_FILES)))
        known->open[known->open_count++] = open_next(self, known);
    pthread_mutex_unlock(&self->lock);
    return known;
}

static bool reserve(table *known, int64_t count)
{
    if (count <= known->capacity)
        return true;
    int64_t capacity = FL_MAX(count, 2 * known->capacity);
    entry *entries = reallocarray(known->entries, (size_t)capacity, sizeof *entries);
    if (entries) {
        known->entries = entries;
        known->capacity = capacity;
    }
    return entries != NULL;
}

static bool is_full(const file_order *self, int64_t blocks, int64_t rows, int64_t bytes)
{
    if (blocks == MOST_WINDOW_BLOCKS || bytes >= FL_MOST_WINDOW_BYTES)
        return true;
    return self->window_rows > 0 ? rows >= self->window_rows
                                 : bytes >= WINDOW_BYTES && blocks >= FL_FEWEST_WINDOW_BLOCKS;
}

/* Count a window's worth of the open files side by side, and then of those that will take their places. */
static void scan_ahead(const file_order *self, table next)
{
    int64_t bytes = WINDOW_BYTES / next.open_count;
    for (int count = next.open_count, scanned = 0; count > 0 && scanned < MOST_WINDOW_BLOCKS;) {
        scanned += count;
        count = self->reader->methods->files->scan(self->reader, next.open, count, &bytes);
        count = FL_MIN(count, self->files - next.opened);
        for (int i = 0; i < count; i++)
            next.open[i] = open_next(self, &next);
    }
}

/* Take blocks from the open files in turn. It moves `next` on, but for its entries and their count. */
static fl_status fill_window(file_order *self, table *next, window *out, fl_error *err)
{
    const fl_file_methods *files = self->reader->methods->files;
    int64_t start = next->rows, bytes = 0, scanned = 0;
    for (out->count = 0; next->open_count > 0 && !is_full(self, out->count, next->rows - start, bytes);) {
        if (bytes >= scanned) {
            fl_make_block_room(self->environment,
                               scanned > 0 && !self->is_counted ? bytes + 2 * WINDOW_BYTES : 0);
            scan_ahead(self, *next);
            scanned = bytes + WINDOW_BYTES;
        }
        next->turn %= next->open_count;
        fl_file_place *place = &next->open[next->turn];
        uint64_t key = fl_key(0, (uint64_t)place->file) + (uint64_t)place->record;
        int64_t first;
        fl_row_block block;
        fl_status status = files->next_block(self->reader, place, &first, &block, err);
        if (status != FL_OK)
            return status;
        if (block.end == first) {
            *place = next->opened < self->files ? open_next(self, next) : next->open[--next->open_count];
            continue;
        }
        out->entries[out->count++] = (entry){ next->rows, first, key, next->count };
        next->rows += block.end - first;
        bytes += block.bytes;
        next->turn++;
    }
    /* A file that is read for the first time leaves the next window's blocks in memory too. */
    int64_t room = fl_window_room(bytes, bytes / FL_MAX(out->count, 1));
    fl_make_block_room(self->environment, room + (self->is_counted ? 0 : WINDOW_BYTES));
    return FL_OK;
}

/* Until it has so many rows, or all. Call with `reading`. A failure leaves it as it was. */
static fl_status extend(file_order *self, table *known, int64_t rows, fl_error *err)
{
    while (known->rows < rows && known->open_count > 0) {
        table next = *known;
        window added;
        fl_status status = fill_window(self, &next, &added, err);
        if (status != FL_OK)
            return status;
        pthread_mutex_lock(&self->lock);
        bool has_room = reserve(&next, next.count + FL_MAX(added.count, 1));
        if (has_room) {
            memcpy(next.entries + next.count, added.entries, (size_t)added.count * sizeof(entry));
            next.count += added.count;
            *known = next;
        }
        pthread_mutex_unlock(&self->lock);
        if (!has_room)
            return fl_fail_memory(err);
        self->known_rows = FL_MAX(self->known_rows, known->rows);
        self->is_counted |= known->open_count == 0;
    }
    return FL_OK;
}

/* Every epoch has the same blocks, so from here on nothing can fail. */
static fl_status count_all(file_order *self, fl_error *err)
{
    int64_t rows;
    fl_status status = fl_source_reach(self->reader, FL_ENDLESS, &rows, err);
    if (status == FL_OK)
        status = extend(self, self->latest, FL_ENDLESS, err);
    pthread_mutex_lock(&self->lock);
    for (int i = 0; i < FL_EPOCHS_KEPT && status == FL_OK; i++)
        status = reserve(&self->tables[i], self->latest->count + 1) ? FL_OK : fl_fail_memory(err);
    pthread_mutex_unlock(&self->lock);
    self->has_room = status == FL_OK;
    return status;
}

/* The epoch is not known here, so this reads on in the one that was last asked for. */
static fl_status file_reach(const void *state, int64_t wanted, int64_t *count, fl_error *err)
{
    file_order *self = (file_order *)state;
    fl_status status = FL_OK;
    if (wanted == FL_ENDLESS ? !self->has_room : self->known_rows < wanted && !self->is_counted) {
        pthread_mutex_lock(&self->reading);
        status = wanted == FL_ENDLESS ? count_all(self, err) : extend(self, self->latest, wanted, err);
        pthread_mutex_unlock(&self->reading);
    }
    int64_t rows = self->known_rows;
    *count = FL_MIN(wanted, rows);
    return status;
}

static const entry *find(const entry *first, int64_t count, int64_t position)
{
    for (int64_t half; (half = count / 2) > 0; count -= half)
        first += first[half].position <= position ? half : 0;
    return first;
}

/* False if the table does not have that position. */
static bool copy_window(file_order *self, fl_place position, window *out)
{
    const table *known = &self->tables[position.epoch % FL_EPOCHS_KEPT];
    pthread_mutex_lock(&self->lock);
    bool is_known = known->epoch == position.epoch && position.index < known->rows;
    if (is_known) {
        int64_t first = find(known->entries, known->count, position.index)->window, end = first + 1;
        while (end < known->count && known->entries[end].window == first)
            end++;
        out->epoch = position.epoch;
        out->count = end - first;
        out->entries[out->count].position = end < known->count ? known->entries[end].position : known->rows;
        memcpy(out->entries, known->entries + first, (size_t)out->count * sizeof(entry));
    }
    pthread_mutex_unlock(&self->lock);
    return is_known;
}

static fl_status load_window(file_order *self, fl_place position, window *out, fl_error *err)
{
    if (copy_window(self, position, out))
        return FL_OK;
    pthread_mutex_lock(&self->reading);
    fl_status status = extend(self, begin_epoch(self, position.epoch), position.index + 1, err);
    if (status == FL_OK && !copy_window(self, position, out))
        status = fl_fail(err, FL_ERR_USAGE, "a row was asked for that the files do not have");
    pthread_mutex_unlock(&self->reading);
    return status;
}

/* Ranks take a window's positions in turns, and each lane of them stays within a run of its blocks. */
static int64_t draw(const file_order *self, const window *from, int64_t position, int64_t *row_key)
{
    int64_t start = from->entries->position, turns = position - start;
    fl_part lane =
        fl_part_of(from->entries[from->count].position - start, self->lanes, turns % self->lanes, true);
    uint64_t key = fl_key(~self->key, (uint64_t)from->epoch);
    int64_t drawn = start + lane.first;
    drawn += fl_window_draw(key + (uint64_t)drawn, lane.rows, turns / self->lanes);
    const entry *block = find(from->entries, from->count, drawn);
    int64_t record =
        fl_permute(fl_key(key, block->key), block[1].position - block->position, drawn - block->position);
    *row_key = (int64_t)(block->key + (uint64_t)record);
    return block->row + record;
}

static fl_status file_pick(const void *state, fl_place *place, int64_t *key, fl_context *context)
{
    window *own = fl_context_local(context, state, sizeof *own, NULL);
    if (!own)
        return fl_fail_memory(&context->error);
    bool is_held = own->epoch == place->epoch && own->entries->position <= place->index &&
                   place->index < own->entries[own->count].position;
    fl_status status = is_held ? FL_OK : load_window((file_order *)state, *place, own, &context->error);
    if (status == FL_OK)
        place->index = draw(state, own, place->index, key);
    return status;
}

/* From the bad row's window, since the rest may not have been counted. */
static fl_status file_substitute(const void *state, int attempt, fl_place *place, int64_t *key,
                                 fl_context *context)
{
    fl_status status = file_pick(state, place, key, context);
    if (status != FL_OK)
        return status;
    const window *own = fl_context_local(context, state, sizeof *own, NULL);
    uint64_t epoch_key = fl_key(((const file_order *)state)->key, (uint64_t)place->epoch);
    fl_random random = { fl_key(fl_key(epoch_key, (uint64_t)*key), (uint64_t)attempt) };
    int64_t drawn =
        fl_random_inclusive(&random, own->entries->position, own->entries[own->count].position - 1);
    const entry *block = find(own->entries, own->count, drawn);
    place->index = block->row + drawn - block->position;
    *key = (int64_t)(block->key + (uint64_t)(drawn - block->position));
    return FL_OK;
}

static fl_place file_locate(const void *state, int64_t rows, fl_place position)
{
    window own;
    if (load_window((file_order *)state, position, &own, NULL) == FL_OK)
        position.index = draw(state, &own, position.index, &(int64_t){ 0 });
    return position;
}

static fl_picking file_picking(const void *state)
{
    return (fl_picking){ .looks_ahead = true, .renames_rows = true };
}

const fl_order fl_file_order = { .needs = fl_same_count,
                                 .length = fl_same_count,
                                 .reach = file_reach,
                                 .locate = file_locate,
                                 .pick = file_pick,
                                 .substitute = file_substitute,
                                 .picking = file_picking,
                                 .unshuffled = &fl_unchanged_order,
                                 .varies = true,
                                 .keeps_all = true };

fl_status fl_file_order_create(fl_source *inner, fl_block_request request, fl_environment *environment,
                               const void **state, fl_error *err)
{
    file_order *self = fl_arena_new(&environment->arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    fl_source *reader = fl_source_beneath_maps(inner);
    *self = (file_order){ reader,
                          environment,
                          request.key,
                          MOST_LANES,
                          request.window_rows,
                          reader->methods->files->count(reader),
                          .reading = PTHREAD_MUTEX_INITIALIZER,
                          .lock = PTHREAD_MUTEX_INITIALIZER };
    while (request.lanes.count > 1 && request.lanes.count % self->lanes != 0)
        self->lanes--;
    for (int i = 0; i < FL_EPOCHS_KEPT; i++)
        self->tables[i].epoch = -1;
    begin_epoch(self, 0);
    *state = self;
    return fl_arena_on_free(&environment->arena, free_tables, self, err);
}

#include "pipeline/blocks/block_order.h"

#include "pipeline/blocks/block_list.h"
#include "pipeline/blocks/schedule.h"
#include "pipeline/blocks/window.h"
#include "pipeline/stages/ordered.h"

/* A window is to have WINDOW_BLOCKS, within these bounds. */
#define SMALL_WINDOW (INT64_C(128) << 20)
#define LARGE_WINDOW (INT64_C(256) << 20)
/* Larger blocks cost too much to be read by several ranks. */
#define LARGEST_SHARED_BLOCK (INT64_C(4) << 20)

enum {
    WINDOW_BLOCKS = 128,
    /* A lane with fewer blocks would see too little of the source, so blocks are cut and shared, */
    FEWEST_LANE_BLOCKS = 64,
    /* until it has this many pieces. */
    SHARED_LANE_PIECES = 96,
    /* Rows that have no blocks, beside others that do, are cut into at least so many. */
    LOOSE_PIECES = 4096
};

/* One machine's rows. */
typedef struct region {
    int64_t first, rows;
    fl_schedule *schedule; /* NULL if it is one window, whose rows are simply permuted. */
    int64_t window_rows, window_bytes, block_bytes; /* On average. */
} region;

typedef struct block_order {
    uint64_t key;
    fl_block_list list;
    int64_t machines;
    region regions[];
} block_order;

/* The region's share of a block. */
static fl_piece clipped(const fl_block_list *list, int64_t block, const region *part)
{
    int64_t first = FL_MAX(block > 0 ? list->blocks[block - 1].end : 0, part->first);
    return (fl_piece){ first, FL_MIN(list->blocks[block].end, part->first + part->rows) - first,
                       list->blocks[block].bytes };
}

typedef struct survey {
    int64_t first, end; /* Of the region's blocks. */
    int64_t count, bytes, largest;
    int64_t sharers, loose_rows;
} survey;

static survey survey_of(const fl_block_list *list, const region *part, int64_t lanes)
{
    survey self = { fl_block_list_find(list, part->first),
                    fl_block_list_find(list, part->first + part->rows - 1) + 1 };
    for (const fl_row_block *block = list->blocks + self.first; block < list->blocks + self.end; block++) {
        self.count += block->bytes > 0;
        self.bytes += block->bytes;
        self.largest = FL_MAX(self.largest, block->bytes);
    }
    self.count = FL_MAX(self.count, 1);
    bool is_short = lanes > 1 && !list->stay_whole && self.count / lanes < FEWEST_LANE_BLOCKS;
    self.sharers = is_short ? fl_divide_up(SHARED_LANE_PIECES * lanes, self.count) : 1;
    self.loose_rows = fl_divide_up(part->rows, FL_MAX(LOOSE_PIECES, self.count));
    return self;
}

static int64_t pieces_of(const survey *found, fl_piece block)
{
    if (block.bytes == 0)
        return fl_divide_up(block.rows, found->loose_rows);
    return block.bytes <= LARGEST_SHARED_BLOCK ? FL_MIN(found->sharers, block.rows) : 1;
}

/* Each piece costs its whole block. Returns their bytes. */
static int64_t cut(const fl_block_list *list, const region *part, const survey *found, fl_arena *arena,
                   fl_schedule_request *out)
{
    for (int64_t i = found->first; i < found->end; i++)
        out->count += pieces_of(found, clipped(list, i, part));
    fl_piece *piece = fl_arena_new(arena, (size_t)out->count, sizeof *piece);
    out->pieces = piece;
    int64_t bytes = 0;
    for (int64_t i = found->first; piece && i < found->end; i++) {
        fl_piece block = clipped(list, i, part);
        for (int64_t number = 0, count = pieces_of(found, block); number < count; number++) {
            fl_part run = fl_part_of(block.rows, count, number, true);
            *piece++ = (fl_piece){ block.first + run.first, run.rows, block.bytes };
            bytes += block.bytes;
        }
    }
    return bytes;
}

static int64_t window_limit(int64_t block_bytes)
{
    int64_t usual = FL_MIN(FL_MAX(WINDOW_BLOCKS * block_bytes, SMALL_WINDOW), LARGE_WINDOW);
    return FL_MAX(usual, FL_MIN(FL_FEWEST_WINDOW_BLOCKS * block_bytes, FL_MOST_WINDOW_BYTES));
}

static fl_status lay_out(const fl_block_list *list, fl_block_request request, fl_arena *arena, region *part,
                         fl_error *err)
{
    int64_t lanes = FL_MIN(request.lanes.count / request.lanes.machines, part->rows);
    survey found = survey_of(list, part, lanes);
    part->block_bytes = found.bytes / found.count;
    int64_t limit = window_limit(part->block_bytes);
    bool fits = request.window_rows > 0 ? part->rows <= request.window_rows : found.bytes <= limit;
    if (fits && (lanes == 1 || (found.sharers >= lanes && found.largest <= LARGEST_SHARED_BLOCK))) {
        part->window_rows = part->rows;
        part->window_bytes = found.bytes;
        return FL_OK;
    }
    fl_schedule_request plan = { .rows = part->rows, .lanes = lanes, .counts_rows = request.window_rows > 0 };
    int64_t bytes = cut(list, part, &found, arena, &plan);
    int64_t windows = plan.counts_rows ? fl_divide_up(part->rows / lanes, request.window_rows)
                                       : fl_divide_up(bytes / lanes, limit);
    plan.lane_windows = FL_MAX(FL_MIN(windows, plan.count / lanes), 1);
    part->window_rows = FL_MAX(part->rows / lanes / plan.lane_windows, 1);
    part->window_bytes = FL_MAX(bytes / lanes / plan.lane_windows, part->block_bytes);
    part->schedule = plan.pieces ? fl_schedule_create(plan, arena) : NULL;
    return part->schedule ? FL_OK : fl_fail_memory(err);
}

fl_status fl_block_order_create(fl_source *inner, int64_t rows, fl_block_request request, fl_arena *arena,
                                const void **state, int64_t *room, fl_error *err)
{
    *state = NULL;
    *room = 0;
    fl_block_list list;
    fl_status status = fl_block_list_of(inner, rows, arena, &list, err);
    if (status != FL_OK || list.bytes == 0)
        return status;
    int64_t regions = FL_MIN(request.lanes.machines, rows);
    block_order *self = fl_arena_new(arena, 1, sizeof *self + (size_t)regions * sizeof(region));
    if (!self)
        return fl_fail_memory(err);
    *self = (block_order){ request.key, list, request.lanes.machines };
    for (region *part = self->regions; part < self->regions + regions && status == FL_OK; part++) {
        fl_part run = fl_part_of(rows, self->machines, part - self->regions, true);
        *part = (region){ run.first, run.rows };
        status = lay_out(&list, request, arena, part, err);
        *room = FL_MAX(*room, fl_window_room(part->window_bytes, part->block_bytes));
    }
    *state = self;
    return status;
}

static const region *region_of(const block_order *self, int64_t position)
{
    return self->regions +
           (self->machines > 1 ? fl_part_number(self->list.rows, self->machines, position, true) : 0);
}

static fl_place unshuffled_locate(const void *state, int64_t rows, fl_place position)
{
    const uint32_t *gathered = ((const block_order *)state)->list.gathered;
    return (fl_place){ position.epoch, gathered ? gathered[position.index] : position.index };
}

static fl_row_block unshuffled_block_at(const void *state, int64_t position)
{
    const fl_block_list *list = &((const block_order *)state)->list;
    return list->blocks[fl_block_list_find(list, position)];
}

static int64_t row_at(const block_order *self, fl_place position)
{
    const region *part = region_of(self, position.index);
    uint64_t key = fl_key(self->key + (uint64_t)(part - self->regions), (uint64_t)position.epoch);
    position.index -= part->first;
    return part->schedule ? fl_schedule_row(part->schedule, key, position)
                          : part->first + fl_permute(key, part->rows, position.index);
}

static fl_place block_locate(const void *state, int64_t rows, fl_place position)
{
    return unshuffled_locate(state, rows, (fl_place){ position.epoch, row_at(state, position) });
}

static fl_place fixed_locate(const void *state, int64_t rows, fl_place position)
{
    return unshuffled_locate(state, rows,
                             (fl_place){ position.epoch, row_at(state, (fl_place){ 0, position.index }) });
}

/* Windows end elsewhere in each epoch, so a run as long as one may lie in two. */
static fl_row_block window_at(const void *state, int64_t position)
{
    const region *part = region_of(state, position);
    int64_t end = position - (position - part->first) % part->window_rows + part->window_rows;
    return (fl_row_block){ FL_MIN(end, part->first + part->rows),
                           part->window_bytes * (part->schedule ? 2 : 1) };
}

static const fl_order unshuffled = {
    .length = fl_same_count, .locate = unshuffled_locate, .block_at = unshuffled_block_at, .keeps_all = true
};

const fl_order fl_block_order = { .length = fl_same_count,
                                  .locate = block_locate,
                                  .block_at = window_at,
                                  .unshuffled = &unshuffled,
                                  .varies = true,
                                  .keeps_all = true };

const fl_order fl_fixed_block_order = {
    .length = fl_same_count, .locate = fixed_locate, .block_at = window_at, .keeps_all = true
};

/* Rows that lie in blocks: which shuffles go by them, and where ranks get their lanes. */
#include "pipeline/blocks/file_order.h"
#include "pipeline/blocks/lanes.h"
#include "pipeline/blocks/window.h"
#include "pipeline/plan/builder.h"

static const fl_lanes one_lane = { 1, 1 };

static fl_shuffling shuffling_of(const fl_node *node)
{
    const fl_order *order = fl_node_order(node);
    return order && order->shuffling ? order->shuffling(node->params) : (fl_shuffling){ 0 };
}

/* Ranks that share an output are dealt its files, and no rows. */
static fl_lanes lanes_of(const fl_builder *b, const fl_node *node)
{
    if (fl_plan_job(b->plan)->output.count > 0 && fl_written_share(node).is_automatic)
        return one_lane;
    fl_share share = node->def->order->foresee_share(node->params, &b->plan->environment);
    return share.count > 1 ? (fl_lanes){ share.count, share.machines } : one_lane;
}

static bool drops_rows(const fl_stage *stage)
{
    bool drops = false;
    for (int i = 0; !stage->node.def && i < stage->ops.count; i++)
        drops |= stage->ops.nodes[i].def->drops;
    return drops;
}

/* Beneath a repeat, so that a rank keeps to one lane in each pass. With no shard, beneath all that divides.
 */
static int place_lanes(const fl_layout *layout, int shard)
{
    bool has_shard = shard < layout->count, has_repeat = false;
    const fl_node *dealer = &layout->stages[shard].node;
    if (has_shard && !dealer->def->order->is_the_shard)
        return dealer->def->order->foresee_share(dealer->params, NULL).in_runs ? -1 : shard;
    int place = shard;
    for (int i = shard - 1; i >= 0 && !(has_shard && drops_rows(&layout->stages[i])); i--) {
        const fl_node *node = &layout->stages[i].node;
        const fl_order *order = fl_node_order(node);
        if (!node->def)
            continue;
        bool is_repeat = order && order->makes_passes;
        if (is_repeat ? has_repeat : has_shard || order)
            break;
        has_repeat |= is_repeat;
        place = i;
    }
    return place;
}

/* Whether the order before the shard decides more than where rows stand, and so must suit any ranks. */
static bool shapes_rows(const fl_layout *layout, int shard)
{
    bool is_shuffled = false;
    for (const fl_stage *stage = layout->stages; stage < layout->stages + shard; stage++) {
        const fl_order *order = fl_node_order(&stage->node);
        is_shuffled |= shuffling_of(&stage->node).shuffles;
        if (!order             ? stage->node.def != NULL
            : order->keeps_all ? order->repeats_rows
                               : is_shuffled && !order->share)
            return true;
    }
    return false;
}

void fl_build_foresee_lanes(fl_builder *b)
{
    const fl_layout *layout = &b->layout;
    int shard = layout->count;
    b->dealt_to = one_lane;
    for (int i = 0; i < layout->count && b->dealt_to.count == 1; i++) {
        const fl_order *order = fl_node_order(&layout->stages[i].node);
        if (order && order->share)
            b->dealt_to = lanes_of(b, &layout->stages[shard = i].node);
    }
    b->lanes_stage = place_lanes(layout, shard);
    const fl_plan_choices *choices = b->is_nested ? NULL : b->plan->choices;
    int64_t machines = b->dealt_to.machines;
    b->shuffled_for = shapes_rows(layout, shard) ? (fl_lanes){ machines, machines } : b->dealt_to;
    if (choices && choices->lanes.count > 0)
        b->shuffled_for = choices->lanes;
    if (!b->is_nested)
        b->plan->shuffled_for = b->shuffled_for;
}

static fl_block_request request_for(const fl_builder *b, uint64_t key, int64_t window_rows)
{
    return (fl_block_request){ key, b->shards > 1 ? one_lane : b->shuffled_for, window_rows };
}

/* With a `node` it is that stage. It adds nothing if the rows have no blocks or no end. */
static fl_status add_block_order(fl_builder *b, const fl_node *node, const fl_order *order,
                                 fl_block_request request, bool *is_added)
{
    int64_t rows, room;
    const void *state = NULL;
    fl_status status = fl_source_reach(b->sources.top, FL_ENDLESS, &rows, b->err);
    if (status != FL_OK || rows == FL_ENDLESS)
        return status;
    fl_source_unshuffle(b->sources.top);
    if (b->plan->shuffled_by == FL_BY_FILES) /* That shuffle may no longer be there to find any. */
        status = fl_build_substitutes(b);
    for (const fl_opened_reader *each = b->plan->readers; each && status == FL_OK; each = each->next)
        if (each->source->methods->find_blocks)
            status = each->source->methods->find_blocks(each->source, b->err);
    if (status == FL_OK)
        status = fl_block_order_create(b->sources.top, rows, request, b->arena, &state, &room, b->err);
    if (status != FL_OK || !state)
        return status;
    status = node ? fl_build_ordered(b, node, order, state)
                  : fl_ordered_open(order, state, b->sources.top, b->arena, &b->sources.top, b->err);
    if (status != FL_OK)
        return status;
    fl_source *top = b->sources.top;
    *is_added = b->plan->shuffles_by_blocks = top->in_blocks = true;
    b->plan->shuffled_by = FL_BY_BLOCKS;
    top->is_mixed = order->varies;
    top->is_scattered = !order->varies;
    top->block_room = room;
    fl_make_block_room(&b->plan->environment, room);
    b->scattered_by = NULL;
    return FL_OK;
}

static fl_status add_file_order(fl_builder *b, const fl_node *node, fl_block_request request)
{
    fl_environment *environment = &b->plan->environment;
    /* These would see the numbers that rows get as they are met. */
    bool needs_numbers = b->sources.top->shows_numbers || environment->writing ||
                         environment->random_ops + environment->calls > 0;
    int64_t rows;
    const void *state;
    fl_status status = needs_numbers ? fl_source_reach(b->sources.top, FL_ENDLESS, &rows, b->err) : FL_OK;
    if (status == FL_OK)
        status = fl_file_order_create(b->sources.top, request, environment, &state, b->err);
    if (status == FL_OK)
        status = fl_build_ordered(b, node, &fl_file_order, state);
    if (status == FL_OK) {
        b->plan->shuffles_by_blocks = b->sources.top->is_mixed = true;
        b->sources.top->in_blocks = false;
        b->plan->shuffled_by = FL_BY_FILES;
    }
    return status;
}

static bool goes_by_files(const fl_builder *b, const fl_node *node)
{
    fl_shuffling how = shuffling_of(node);
    bool is_best = how.shuffles && !how.rest && how.by == FL_BY_AUTO && how.buffer_size == 0 &&
                   (b->sources.top->lacks_counts || b->sources.top->reads_forwards);
    return (how.by == FL_BY_FILES || is_best) && b->shuffled_for.machines == 1 &&
           fl_source_has_files(b->sources.top);
}

bool fl_build_starts_by_files(const fl_builder *b)
{
    const fl_stage *stage = b->layout.stages, *end = stage + b->layout.count;
    while (stage < end && !stage->node.def)
        stage++;
    return !b->is_nested && stage < end && goes_by_files(b, &stage->node);
}

/* The bytes of the blocks in a buffer: the first, and if that costs no counting, two more. */
static fl_status measure_buffer(fl_source *rows, int64_t size, int64_t *bytes, fl_error *err)
{
    int64_t count;
    fl_status status = fl_source_reach(rows, rows->counted ? FL_ENDLESS : size, &count, err);
    *bytes = 0;
    if (status == FL_OK && count == FL_ENDLESS)
        count = FL_MIN(size, INT32_MAX);
    size = FL_MIN(size, count);
    for (int i = 0; i < (size < count ? 3 : 1) && status == FL_OK; i++) {
        int64_t first = (count - size) / 2 * i, found = fl_source_block_bytes(rows, first, first + size);
        *bytes = FL_MAX(*bytes, found);
    }
    return status;
}

/* A buffer keeps its blocks in memory. One that is too large for that becomes a shuffle by blocks. */
static fl_status add_buffer(fl_builder *b, const fl_node *node, int64_t size, uint64_t key, bool *is_added)
{
    fl_source *top = b->sources.top;
    int64_t bytes;
    fl_status status = measure_buffer(top, size, &bytes, b->err);
    if (status == FL_OK && bytes > FL_MOST_WINDOW_BYTES)
        status = add_block_order(b, node, &fl_block_order, request_for(b, key, 0), is_added);
    if (status != FL_OK || *is_added || bytes == 0)
        return status;
    if (bytes > FL_MOST_WINDOW_BYTES)
        b->scattered_by = node;
    int64_t room = fl_window_room(FL_MIN(bytes, FL_MOST_WINDOW_BYTES), fl_source_block_at(top, 0).bytes);
    top->block_room = FL_MAX(top->block_room, room);
    fl_make_block_room(&b->plan->environment, room);
    return FL_OK;
}

/* The one that the stage being added is to take. */
static uint64_t next_key(fl_environment *environment)
{
    uint64_t key = fl_next_order_key(environment);
    environment->random_orders--;
    return key;
}

fl_status fl_build_block_shuffle(fl_builder *b, const fl_node *node, bool *is_added)
{
    fl_environment *environment = &b->plan->environment;
    fl_source *top = b->sources.top;
    fl_shuffling how = shuffling_of(node);
    fl_block_request request = request_for(b, next_key(environment), how.buffer_size);
    fl_status status = FL_OK;
    if (environment->orders_as_released && how.by == FL_BY_AUTO)
        return FL_OK;
    if (top->is_mixed && how.by != FL_BY_ROWS) {
        *is_added = true;
        status = fl_build_record(b, (fl_step){ .node = node });
    } else if (goes_by_files(b, node)) {
        *is_added = true;
        status = add_file_order(b, node, request);
    } else if (how.by > FL_BY_ROWS || (how.by == FL_BY_AUTO && how.buffer_size == 0 && top->has_blocks)) {
        status = add_block_order(b, node, &fl_block_order, request, is_added);
    } else if (how.by == FL_BY_AUTO && top->in_blocks) {
        status = add_buffer(b, node, how.buffer_size, request.key, is_added);
    }
    environment->random_orders += *is_added;
    return status;
}

static fl_status add_lanes(fl_builder *b)
{
    fl_plan *plan = b->plan;
    bool is_resumed = !b->is_nested && plan->choices && plan->choices->needs_lanes;
    if (!b->sources.top->in_blocks || (b->dealt_to.count == 1 && !is_resumed))
        return FL_OK;
    int64_t rows;
    fl_status status = fl_source_reach(b->sources.top, FL_ENDLESS, &rows, b->err);
    if (status != FL_OK || rows == FL_ENDLESS)
        return status;
    fl_deal *deal = fl_arena_new(b->arena, 1, sizeof *deal);
    if (!deal)
        return fl_fail_memory(b->err);
    deal->lanes = b->dealt_to;
    plan->deals_by_blocks = true;
    status = fl_ordered_open(&fl_lanes_order, deal, b->sources.top, b->arena, &b->sources.top, b->err);
    if (status != FL_OK || b->is_nested)
        return status;
    plan->lanes = (fl_ordered *)b->sources.top;
    for (const fl_step *step = plan->before_lanes = plan->steps; step; step = step->next)
        plan->before_lanes = step->ordered ? step : plan->before_lanes;
    return FL_OK;
}

fl_status fl_build_blocks_before(fl_builder *b, int stage)
{
    fl_environment *environment = &b->plan->environment;
    b->sampler_rest = NULL;
    if (b->input || environment->orders_as_released)
        return FL_OK;
    fl_shuffling how =
        stage < b->layout.count ? shuffling_of(&b->layout.stages[stage].node) : (fl_shuffling){ 0 };
    if (how.rest) {
        bool is_ready = how.shuffles ? b->sources.top->is_mixed : b->sources.top->in_blocks;
        fl_status status = !is_ready && how.shuffles && b->sources.top->has_blocks
                               ? add_block_order(b, NULL, &fl_block_order,
                                                 request_for(b, next_key(environment), 0), &is_ready)
                               : FL_OK;
        if (status != FL_OK || !is_ready)
            return status;
        b->sampler_rest = how.rest;
    }
    return stage == b->lanes_stage ? add_lanes(b) : FL_OK;
}

/* Whether a split's rows may come in another order: nothing picks among them by place, or shuffles them. */
static bool is_left_in_order(const fl_builder *b, const fl_stage *split)
{
    for (const fl_stage *stage = split + 1; stage < b->layout.stages + b->layout.count; stage++) {
        const fl_order *order = fl_node_order(&stage->node);
        fl_shuffling how = shuffling_of(&stage->node);
        if ((order && order->counts_rows && !order->share) ||
            (how.shuffles && (how.buffer_size == 0 || how.by > FL_BY_ROWS)))
            return false;
    }
    return !b->is_nested;
}

fl_status fl_build_blocks_after(fl_builder *b, const fl_stage *stage, const fl_source *inner)
{
    const fl_node *node = &stage->node;
    const fl_order *order = node->def->order;
    fl_source *top = b->sources.top;
    bool is_as_released = b->plan->environment.orders_as_released;
    if (order->unshuffled && shuffling_of(node).buffer_size == 0 && !is_as_released) {
        top->in_blocks = top->is_mixed = false;
        b->plan->shuffled_by = FL_BY_ROWS;
    }
    if (!order->scatters || top->in_blocks || !inner->has_blocks)
        return FL_OK;
    b->scattered_by = inner->in_blocks ? node : b->scattered_by;
    if (!order->partition || is_as_released || !is_left_in_order(b, stage))
        return FL_OK;
    uint64_t key = fl_key((uint64_t)order->partition->seed(node->params), 1);
    return add_block_order(b, NULL, &fl_fixed_block_order, request_for(b, key, 0), &(bool){ false });
}

void fl_build_warn_of_scattering(const fl_builder *b)
{
    if (b->scattered_by && !b->plan->cache)
        fl_warn(&b->plan->environment,
                "%s may read compressed files at random, which is slow; decompress them, or add a cache",
                fl_node_subject(b->scattered_by).message);
}

#include "pipeline/plan/elastic.h"

#include <string.h>

#include "pipeline/blocks/lanes.h"

/* The next stage after `step` that orders or batches. */
static const fl_step *after(const fl_step *step)
{
    do
        step = step->next;
    while (step && !step->ordered);
    return step;
}

static bool is_batch(const fl_step *step)
{
    return step->regrouping != NULL;
}

static bool is_repeat(const fl_step *step)
{
    return step->ordered->order->makes_passes;
}

/* A count of 0 for a stage that is no shard. */
static fl_share share_of(const fl_step *step)
{
    const fl_ordered *ordered = step->ordered;
    return ordered->order->share ? ordered->order->share(ordered->state) : (fl_share){ 0 };
}

static void hash_dealing(fl_hash dealings[3], int64_t stages_before, fl_share share)
{
    for (int i = 0; i < 3; i++) {
        bool is_as_written = i == 0 || !share.uneven;
        int64_t manner[] = { stages_before,
                             share.count,
                             share.machines,
                             share.in_turns,
                             is_as_written && share.uneven,
                             is_as_written ? share.pads : i == 1 };
        fl_hash_bytes(&dealings[i], manner, sizeof manner);
    }
}

/* Whatever came before a `pack` only decides what its rows are. */
static const fl_step *first_step(const fl_plan *plan)
{
    const fl_step *first = plan->steps;
    for (const fl_step *step = first; step; step = step->next)
        first = step->node->def->packs && !step->sequential ? step : first;
    return first;
}

/*
 * After a `pack` in sequence, every rank makes all the rows and its state is that of a whole round of them.
 * It suits other ranks too, unless a stage counts one rank's rows, or batches that may change their size.
 */
static bool deals_one_sequence(const fl_plan *plan)
{
    bool is_packed = false, is_dealt = false, is_batched = false, is_exact = false;
    for (const fl_step *step = plan->steps; step; step = step->next) {
        const fl_def *def = step->node->def;
        const fl_order *order = def->order;
        if (order && order->share) {
            if (!is_packed || !step->sequential || is_dealt)
                return false;
            is_dealt = true;
            is_exact = order->foresee_share(step->node->params, &plan->environment).uneven;
        } else if (order ? (is_dealt || is_batched) && (!order->makes_passes || is_exact)
                         : step->regrouping && step->regrouping->decide && (is_dealt || is_batched)) {
            return false;
        }
        is_batched |= step->regrouping && !step->regrouping->decide;
        is_packed |= def->packs && step->sequential;
    }
    return is_packed && !plan->own_counts && !plan->stand_in_depths && !plan->has_feed &&
           !plan->has_nested_shards && !plan->is_dealt_by_program;
}

fl_elastic fl_elastic_of(const fl_plan *plan)
{
    fl_elastic self = { .base = first_step(plan), .is_own = !plan->whole };
    self.suits_any_ranks = self.is_own && deals_one_sequence(plan);
    if (self.is_own)
        self.held_by = plan->sequential_by;
    else if (plan->has_nested_shards)
        self.held_by = plan->steps->node->def->name;
    for (size_t i = 0; i < FL_COUNT_OF(self.dealings); i++)
        fl_hash_number(&self.dealings[i], plan->shards);
    for (const fl_step *step = plan->steps; step; step = step->next)
        if (is_batch(step) && step->regrouping->assemble)
            self.batch = step;
    bool is_dealt = false, is_uneven = false, has_repeat = false;
    int64_t stages = 0;
    for (const fl_step *step = after(self.base), *previous = self.base; step;
         previous = step, step = after(step)) {
        fl_share share = share_of(step);
        /* A repeat of unequal shards is left out, since the ranks then start each pass at different times. */
        bool only_divides =
            is_batch(step) || share.in_turns || (is_repeat(step) && !has_repeat && !is_uneven);
        bool reorders = !only_divides || step->ordered->order->scatters;
        if (!self.held_by && ((reorders && is_dealt) || (!only_divides && share.count > 1)))
            self.held_by = step->node->def->name;
        if (reorders) {
            /* A sampler that shuffles as it deals is the first stage after the base. */
            self.base = only_divides ? previous : step;
            self.batch_follows_base = has_repeat = false;
        } else if (is_batch(step)) {
            self.batch_follows_base = true;
        }
        has_repeat |= only_divides && is_repeat(step);
        is_dealt |= share.count > 1;
        is_uneven |= share.uneven;
        stages += share.count == 0;
        if (share.count > 1)
            hash_dealing(self.dealings, stages, share);
    }
    if (!self.held_by && plan->lanes && plan->before_lanes != self.base)
        self.held_by = "shard";
    self.lanes = plan->lanes;
    return self;
}

/* How many inner positions one of a batch's or a shard's stands for. */
static int64_t stride_of(const fl_step *step)
{
    return is_batch(step) ? step->regrouping->size : FL_MAX(share_of(step).count, 1);
}

static int64_t passes_of(const fl_ordered *repeat)
{
    return repeat->order->length(repeat->state, 1);
}

static int64_t epoch_of_pass(const fl_ordered *repeat, int64_t epoch, int64_t pass)
{
    return repeat->order->locate(repeat->state, 1, (fl_place){ epoch, pass }).epoch;
}

/* From a place in the plan's output to the same in the input of `step`. */
static fl_status descend(const fl_step *step, fl_place *place, int64_t *pass, fl_error *err)
{
    fl_status status = step ? descend(after(step), place, pass, err) : FL_OK;
    if (!step || status != FL_OK)
        return status;
    fl_ordered *ordered = step->ordered;
    if (!is_repeat(step)) {
        place->index =
            fl_resume_offset_start(fl_ordered_offset(ordered, *place), place->index, stride_of(step));
        return FL_OK;
    }
    /* After a seek, nobody may have counted this far yet. */
    int64_t reached;
    status = fl_source_reach(&ordered->source, fl_count_add(place->index, 1), &reached, err);
    int64_t rows = FL_MAX(ordered->inner_rows, 1);
    *pass = FL_MIN(place->index / rows, passes_of(ordered));
    *place = (fl_place){ epoch_of_pass(ordered, place->epoch, *pass),
                         *pass < passes_of(ordered) ? place->index % rows : 0 };
    return status;
}

fl_status fl_elastic_descend(const fl_plan *plan, fl_place *place, int64_t *pass, fl_error *err)
{
    return descend(after(plan->steps), place, pass, err);
}

/* How many machines a shuffle is confined for in this plan; 0 if the base is no shuffle. */
static int64_t machines_of(const fl_step *base)
{
    const fl_ordered *stage = base->ordered;
    return stage && stage->order->machines ? stage->order->machines(stage->state) : 0;
}

fl_status fl_elastic_place(const fl_elastic *elastic, fl_place next, fl_shared_place *out, fl_error *err)
{
    const fl_step *base = elastic->base;
    *out = (fl_shared_place){ 0 };
    fl_status status = descend(after(base), &next, &out->pass, err);
    const fl_resume_offset *offset = base->ordered ? fl_ordered_offset(base->ordered, next) : NULL;
    out->position = next.index;
    out->machines = offset ? offset->machines : FL_MAX(machines_of(base), 1);
    if (elastic->lanes)
        out->deal_count = fl_lanes_deals(elastic->lanes, next.epoch, &out->deals);
    return status;
}

/* A resume offset that is not in the plan yet. All are kept, since a worker may still read an old one. */
typedef struct pending {
    fl_resume_offset offset;
    fl_ordered *owner;
    const struct pending *next;
} pending;

typedef struct ascent {
    fl_arena *arena;
    fl_error *err;
    const pending *offsets;
} ascent;

static fl_status add_offset(ascent *way, fl_ordered *owner, fl_resume_offset offset)
{
    pending *entry = fl_arena_new(way->arena, 1, sizeof *entry);
    if (!entry)
        return fl_fail_memory(way->err);
    *entry = (pending){ offset, owner, way->offsets };
    way->offsets = entry;
    return FL_OK;
}

/*
 * From a place in the input of a batch or shard to the same in its output. If that lies between two strides,
 * the stage gets an offset, and gives what is left of the epoch at its last positions.
 */
static fl_status ascend_grouping(ascent *way, const fl_step *step, fl_place *place)
{
    fl_ordered *ordered = step->ordered;
    int64_t start = place->index, length;
    place->index /= stride_of(step);
    if (start % stride_of(step) == 0)
        return FL_OK;
    fl_status status = fl_source_reach(&ordered->source, FL_ENDLESS, &length, way->err);
    if (status != FL_OK)
        return status;
    if (length != FL_ENDLESS)
        place->index =
            length - ordered->order->length(ordered->state, FL_MAX(ordered->inner_rows - start, 0));
    return add_offset(way, ordered, (fl_resume_offset){ place->epoch, place->index, start });
}

static fl_status ascend_repeat(ascent *way, const fl_step *step, int64_t pass, int64_t *index)
{
    /* The first pass need not be measured, except to learn that `index` lies past its end. */
    int64_t rows;
    fl_status status =
        fl_source_reach(step->ordered->source.inner, pass > 0 ? FL_ENDLESS : *index, &rows, way->err);
    if (status == FL_OK)
        *index = fl_count_add(fl_count_multiply(pass, rows), FL_MIN(*index, rows));
    return status;
}

static fl_status ascend_lanes(ascent *way, fl_ordered *lanes, fl_shared_place shared, int64_t epoch)
{
    static const fl_deal undivided = { 0, { 1, 1 } };
    int64_t count = FL_MAX(shared.deal_count, 1);
    fl_deal *deals = fl_arena_new(way->arena, (size_t)count + 1, sizeof *deals);
    if (!deals)
        return fl_fail_memory(way->err);
    memcpy(deals, shared.deal_count > 0 ? shared.deals : &undivided, (size_t)count * sizeof *deals);
    count -= deals[count - 1].start == shared.position;
    fl_lanes own = fl_lanes_of(lanes);
    if (count == 0 || !fl_lanes_equal(deals[count - 1].lanes, own))
        deals[count++] = (fl_deal){ shared.position, own };
    return add_offset(way, lanes, (fl_resume_offset){ epoch, .deals = deals, .deal_count = count });
}

fl_status fl_elastic_enter(fl_plan *plan, const fl_elastic *elastic, fl_shared_place shared, fl_place *next,
                           fl_error *err)
{
    const fl_step *base = elastic->base;
    ascent way = { &plan->environment.arena, err };
    fl_place place = { next->epoch, shared.position };
    for (const fl_step *step = after(base); step; step = after(step))
        if (is_repeat(step))
            place.epoch = epoch_of_pass(step->ordered, next->epoch, shared.pass);
    fl_status status = FL_OK;
    if (shared.position > 0 && shared.machines != machines_of(base) && machines_of(base) > 0) {
        int64_t rows;
        status = fl_source_reach(&base->ordered->source, FL_ENDLESS, &rows, err);
        if (status == FL_OK)
            status = add_offset(&way, base->ordered,
                                (fl_resume_offset){ place.epoch, .machines = shared.machines });
    }
    if (status == FL_OK && elastic->lanes)
        status = ascend_lanes(&way, elastic->lanes, shared, place.epoch);
    for (const fl_step *step = after(base); step && status == FL_OK; step = after(step)) {
        if (is_repeat(step))
            place.epoch = next->epoch;
        status = is_repeat(step) ? ascend_repeat(&way, step, shared.pass, &place.index)
                                 : ascend_grouping(&way, step, &place);
    }
    if (status != FL_OK)
        return status;
    fl_elastic_reset(plan);
    for (const pending *entry = way.offsets; entry; entry = entry->next)
        entry->owner->offset = &entry->offset;
    next->index = place.index;
    return FL_OK;
}

void fl_elastic_reset(fl_plan *plan)
{
    for (const fl_step *step = after(plan->steps); step; step = after(step))
        step->ordered->offset = NULL;
    if (plan->lanes)
        plan->lanes->offset = NULL;
}

int fl_elastic_is_unequal(const fl_plan *plan)
{
    int64_t shortest = 0, longest = 0;
    for (const fl_step *step = after(plan->steps); step; step = after(step)) {
        const fl_ordered *stage = step->ordered;
        fl_share share = share_of(step);
        if (share.uneven && share.count > 1) {
            int64_t rows = stage->inner_rows;
            if (rows == FL_ENDLESS &&
                (!stage->source.counted ||
                 fl_source_reach(stage->source.inner, FL_ENDLESS, &rows, NULL) != FL_OK))
                return -1;
            shortest = rows / share.count;
            /* A sampler's num_samples may stop them all before that. */
            bool is_capped = rows == FL_ENDLESS || stage->order->length(stage->state, rows) < shortest;
            longest = is_capped ? shortest : fl_divide_up(rows, share.count);
        } else if (shortest != longest) {
            shortest = stage->order->length(stage->state, shortest);
            longest = stage->order->length(stage->state, longest);
        }
    }
    return shortest != longest;
}

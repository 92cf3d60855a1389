/* How far the ranks have got in each part of a mix. It is arithmetic, so it holds after resuming too. */
#include "readers/combined/mix.h"

#include "pipeline/iterator.h"
#include "pipeline/plan/elastic.h"

static fl_status stretch_before(const fl_plan *plan, fl_place next, fl_mix_stretch *out, fl_error *err)
{
    *out = (fl_mix_stretch){ .end = next };
    return fl_elastic_descend(plan, &out->end, &out->passes, err);
}

static fl_status add_parts(const fl_iterator *iterator, fl_arena *arena, fl_value *list, fl_error *err)
{
    const fl_plan *plan = fl_iterator_plan(iterator);
    if (!plan->whole || plan->sink || !fl_source_is_mix(plan->reader))
        return FL_OK;
    int64_t epoch = iterator->position.epoch, items = 0, rows = 0;
    fl_mix_stretch whole = { 0 }, partial;
    fl_status status =
        stretch_before(plan, (fl_place){ epoch, iterator->position.progress.counts[0] }, &partial, err);
    if (status == FL_OK && epoch > 0)
        status = fl_source_reach(plan->whole, FL_ENDLESS, &items, err);
    if (status == FL_OK && epoch > 0 && items != FL_ENDLESS)
        status = stretch_before(plan, (fl_place){ epoch - 1, items }, &whole, err);
    if (status == FL_OK)
        status = fl_source_reach(plan->reader, FL_ENDLESS, &rows, err);
    /* Of `exact` shards, other ranks may have had a last round that this one had no part in. */
    if (status == FL_OK && !plan->has_equal_shard && whole.end.index > rows - plan->shards)
        whole.end.index = rows;
    if (status == FL_OK)
        fl_mix_report(plan->reader, epoch, whole, partial, arena, list);
    return status;
}

fl_status fl_iterator_mix(const fl_iterator *iterator, char **json, fl_error *err)
{
    *json = NULL;
    fl_arena arena = { 0 };
    fl_value list = { FL_VALUE_LIST };
    fl_status status = fl_iterator_check_process(iterator, err);
    if (status == FL_OK)
        status = add_parts(iterator, &arena, &list, err);
    if (status == FL_OK)
        status = fl_value_to_json(&arena, &list, json, err);
    fl_arena_free(&arena);
    return status;
}

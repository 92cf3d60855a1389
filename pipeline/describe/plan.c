/* A plan as JSON. */
#include <limits.h>

#include "model/annotation.h"
#include "ops/view/view.h"
#include "pipeline/plan/planner.h"
#include "pipeline/plan/sizing.h"
#include "pipeline/stages/cache.h"

enum {
    ROWS_SAMPLED = 32
};

static void add_factors(fl_arena *arena, fl_value *parent, const char *key, const double *factors)
{
    fl_value *list = fl_value_add(arena, parent, key, FL_VALUE_LIST);
    for (int i = 0; i < FL_UNITS_CHANNELS; i++)
        fl_value_add_float(arena, list, NULL, factors[i], 9);
}

static void add_columns(fl_arena *arena, fl_value *parent, const fl_schema *schema)
{
    fl_value *list = fl_value_add(arena, parent, "columns", FL_VALUE_LIST);
    for (const fl_column *column = schema->columns; column && column < schema->columns + schema->count;
         column++) {
        fl_value *entry = fl_value_add(arena, list, NULL, FL_VALUE_MAP);
        fl_value_add_text(arena, entry, "name", column->name);
        fl_value_add_text(arena, entry, "type", fl_dtype_name(column->type.dtype));
        fl_value *shape = fl_value_add(arena, entry, "shape", FL_VALUE_LIST);
        if (column->type.rank == FL_ANY_RANK)
            fl_value_add_int(arena, shape, NULL, FL_ANY_RANK);
        for (int i = 0; i < column->type.rank; i++)
            fl_value_add_int(arena, shape, NULL, column->type.shape[i]);
        if (column->role) {
            fl_value_add_text(arena, entry, "role",
                              column->role == FL_COLUMN_OFFSETS ? "offsets" : "validity");
            fl_value_add_text(arena, entry, "parent", column->parent);
        }
        if (column->annotation.kind) {
            fl_value_add_text(arena, entry, "annotation", fl_annotation_key(column->annotation.kind));
            fl_value_add_text(arena, entry, "image", column->annotation.image);
        }
        if (column->units) {
            fl_value *undo = fl_value_add(arena, entry, "undo", FL_VALUE_MAP);
            add_factors(arena, undo, "scale", column->units->scale);
            add_factors(arena, undo, "shift", column->units->shift);
        }
    }
}

/* A count that is endless, or that only a run would tell, is null. */
static void add_count(fl_arena *arena, fl_value *parent, const char *key, int64_t count)
{
    if (count == FL_ENDLESS)
        fl_value_add(arena, parent, key, FL_VALUE_NULL);
    else
        fl_value_add_int(arena, parent, key, count);
}

static fl_status add_source(fl_arena *arena, fl_value *root, const fl_plan *plan, fl_error *err)
{
    char name[PATH_MAX];
    int64_t rows;
    fl_status status = fl_source_reach(plan->reader, FL_ENDLESS, &rows, err);
    if (status != FL_OK)
        return status;
    fl_source_name(plan->reader, name, sizeof name);
    fl_value *source = fl_value_add(arena, root, "source", FL_VALUE_MAP);
    fl_value_add_text(arena, source, "path", name);
    const fl_batched *batched = fl_source_batched(plan->reader);
    add_count(arena, source, "rows", batched ? batched->rows : rows);
    if (batched)
        fl_value_add_int(arena, source, "batch_size", batched->batch_size);
    fl_value_add_bool(arena, source, "random_access", !plan->reader->has_blocks && !plan->reader->in_blocks);
    static const char *const units[] = { "none", "rows", "blocks", "files" };
    fl_value_add_text(arena, source, "shuffled_by", units[plan->shuffled_by]);
    fl_value *classes = fl_value_add(arena, source, "classes", FL_VALUE_LIST);
    for (int i = 0; i < plan->reader->class_count; i++)
        fl_value_add_text(arena, classes, NULL, plan->reader->classes[i]);
    return FL_OK;
}

static void add_steps(fl_arena *arena, fl_value *root, const fl_plan *plan)
{
    fl_value *list = fl_value_add(arena, root, "steps", FL_VALUE_LIST);
    for (const fl_step *step = plan->steps; step; step = step->next) {
        fl_value *entry = fl_value_add(arena, list, NULL, FL_VALUE_MAP);
        fl_value_add_text(arena, entry, "name", step->node->def->name);
        fl_value_add_bool(arena, entry, "order", step->node->def->role == FL_ROLE_ORDER);
        fl_value_add_bool(arena, entry, "sequential", step->sequential);
        add_columns(arena, entry, &step->columns);
    }
}

static bool reads_column(const fl_link *link, const char *column)
{
    return fl_schema_slot(&link->binding.in, column) >= 0;
}

/* Lists the ops that share one rendering pass with `first`, and marks them as listed. */
static void add_pass(fl_arena *arena, fl_value *passes, const fl_link *first, const fl_link *end,
                     bool *listed)
{
    const char *column = first->binding.in.columns->name;
    fl_value names = { .kind = FL_VALUE_LIST };
    unsigned held = 0;
    for (const fl_link *link = first; link < end; link++) {
        unsigned amends = link->binding.amends;
        if (!reads_column(link, column) || link->node->def->moves_only)
            continue;
        if (!amends || (held && fl_view_must_render(held, amends)))
            break;
        held |= amends;
        listed[link - first] = true;
        fl_value_add_text(arena, &names, NULL, link->node->def->name);
    }
    if (names.count > 1)
        fl_value_add_copy(arena, passes, NULL, &names);
}

static void add_fused(fl_arena *arena, fl_value *root, const fl_plan *plan)
{
    fl_value *passes = fl_value_add(arena, root, "fused", FL_VALUE_LIST);
    for (const fl_step *step = plan->steps; step; step = step->next) {
        const fl_chain *chain = step->chain;
        if (!chain || step->link != chain->links || !chain->fuses)
            continue;
        bool *listed = fl_arena_new(arena, (size_t)chain->count, sizeof *listed);
        for (int i = 0; listed && i < chain->count; i++)
            if (!listed[i] && chain->links[i].binding.amends)
                add_pass(arena, passes, &chain->links[i], chain->links + chain->count, &listed[i]);
    }
}

static fl_status add_cache(fl_arena *arena, fl_value *root, const fl_plan *plan, fl_error *err)
{
    int64_t rows;
    fl_value *cache = fl_value_add(arena, root, "cache", plan->cache ? FL_VALUE_MAP : FL_VALUE_NULL);
    if (!plan->cache)
        return FL_OK;
    fl_status status = fl_source_reach(plan->cache_input, FL_ENDLESS, &rows, err);
    if (status != FL_OK)
        return status;
    fl_sizing sizing = { plan->cache_input, rows, .totals = &(fl_sized){ 0 } };
    status = fl_sizing_sample(&sizing, ROWS_SAMPLED, err);
    if (status != FL_OK)
        return status;
    int64_t row_bytes = fl_sizing_row_bytes(&sizing, 0);
    int64_t capacity = (int64_t)FL_MIN(fl_cache_stage_capacity(plan->cache->params), FL_ENDLESS);
    fl_value_add_int(arena, cache, "rows", rows);
    fl_value_add_int(arena, cache, "estimated_bytes", fl_count_multiply(rows, row_bytes));
    fl_value_add_int(arena, cache, "available_bytes", capacity);
    fl_value_add_int(arena, cache, "rows_that_fit", FL_MIN(rows, capacity / FL_MAX(row_bytes, 1)));
    return FL_OK;
}

static void add_cache_choices(fl_arena *arena, fl_value *root, const fl_plan *plan)
{
    fl_value *list = fl_value_add(arena, root, "auto_cache", FL_VALUE_LIST);
    for (const fl_cache_choice *choice = plan->cache_choices; choice; choice = choice->next) {
        fl_value *entry = fl_value_add(arena, list, NULL, FL_VALUE_MAP);
        fl_value_add_text(arena, entry, "source", choice->source);
        fl_value_add_text(arena, entry, "after", choice->after);
        fl_value_add_text(arena, entry, "before", choice->before);
        fl_value_add_text(arena, entry, "reason", choice->reason);
        fl_value_add_int(arena, entry, "estimated_bytes", choice->bytes);
        fl_value_add_int(arena, entry, "budget_bytes", choice->budget);
    }
}

static fl_status describe(fl_arena *arena, const fl_plan *plan, char **json, fl_error *err)
{
    const fl_job_params *job = plan->job.params;
    fl_value *root = fl_value_add(arena, NULL, NULL, FL_VALUE_MAP);
    int64_t batches = FL_ENDLESS;
    fl_status status = add_source(arena, root, plan, err);
    if (status == FL_OK && plan->counter)
        status = fl_source_reach(plan->counter, FL_ENDLESS, &batches, err);
    fl_value_add_int(arena, root, "seed", job->seed);
    fl_value_add_int(arena, root, "shards", plan->shards);
    fl_value_add_int(arena, root, "workers", plan->environment.workers);
    add_steps(arena, root, plan);
    add_fused(arena, root, plan);
    add_columns(arena, root, &plan->schema);
    fl_value_add_int(arena, root, "batch_rank", plan->schema.batch_rank);
    fl_value_add_int(arena, root, "batch_size", plan->batch_size);
    fl_value_add_bool(arena, root, "endless", plan->never_ends);
    add_count(arena, root, "batches_per_epoch", batches);
    if (status == FL_OK)
        status = add_cache(arena, root, plan, err);
    add_cache_choices(arena, root, plan);
    return status == FL_OK ? fl_value_to_json(arena, root, json, err) : status;
}

fl_status fl_job_describe(const fl_job *job, char **json, fl_error *err)
{
    *json = NULL;
    fl_plan *plan;
    fl_status status = fl_plan_create(job, FL_TO_DESCRIBE, &plan, err);
    if (status != FL_OK)
        return status;
    status = describe(&plan->environment.arena, plan, json, err);
    fl_plan_deliver_warnings(plan);
    fl_plan_free(plan);
    return status;
}

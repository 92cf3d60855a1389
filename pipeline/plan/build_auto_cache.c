/*
 * Where `cache: auto` goes. A place is a number of leading ops. Each costly op begins a stretch of places
 * that save about the same work, of which only the smallest counts. The last of those that fits is taken, or
 * else the smallest of all. Sizes come from fixed rows and the budget from the server's settings, so every
 * rank and every run chooses alike.
 */
#include <limits.h>
#include <string.h>

#include "cache/layout.h"
#include "ops/view/view.h"
#include "pipeline/plan/builder.h"
#include "pipeline/plan/sizing.h"
#include "pipeline/stages/cache.h"

enum {
    ROW_OVERHEAD = 32, /* Its entry in the index, and its types. */
    MOST_SHARERS = 64  /* Each cache holds a connection, a thread and a dozen descriptors. */
};

/* Sampling ends once an error of `margin` times would not change the choice. */
static const struct {
    int64_t rows, margin;
} rounds[] = { { 16, 8 }, { 64, 2 }, { 256, 1 } };

typedef struct place {
    const fl_node *op; /* The last one before it; NULL right after the source. */
    bool is_costly;    /* That op. */
    bool is_barred;    /* Though a later place may not be. */
} place;

typedef struct survey {
    fl_builder *builder;
    fl_environment environment; /* The ops are bound a second time, to be tried. */
    place *places;              /* One more than the sizing has steps. */
    fl_chain *steps;
    fl_sizing sizing;
    int64_t held_rows, budget;
    fl_obstacle end; /* Of the places; it has no node if the stages have run out. */
} survey;

/* The others only move or look up values, which takes about as long as a hit's copy does. */
static bool is_costly(const fl_node *node, const void *unused)
{
    const fl_def *def = node->def;
    return def->role == FL_ROLE_OP && (def->amends & (FL_AMENDS_DECODE | FL_AMENDS_RESAMPLE) ||
                                       !(def->amends || def->general || def->moves_only));
}

static bool encodes(const fl_node *node, const void *unused)
{
    return node->def->encodes;
}

static bool has_stage(const fl_job_params *job, int first, int end,
                      bool (*matches)(const fl_node *, const void *))
{
    while (first < end && !fl_node_find(&job->stages.nodes[first], matches, NULL))
        first++;
    return first < end;
}

/* For a cache before the stage `end`. A part of a concat may have the outer job's `on_error`. */
static fl_obstacle obstacle_before(const fl_builder *b, int end)
{
    return fl_layout_obstacle(b->job, end, b->on_error);
}

static const fl_node *auto_cache_of(const fl_builder *b)
{
    return b->job->cache.count > 0 ? b->job->cache.nodes : b->outer_cache;
}

/* Its jobs have more places to choose from, unless the work lies after them. */
static bool leaves_it_to_parts(const fl_builder *b)
{
    const fl_node *source = b->job->source.nodes;
    int parts = fl_node_jobs(source).count, end = 0;
    if (parts == 0 || b->later_sharers + parts > MOST_SHARERS || fl_layout_cache(b->job))
        return false;
    while (end < b->job->stages.count && !obstacle_before(b, end + 1).node)
        end++;
    return obstacle_before(b, 0).node ||
           (fl_node_find(source, is_costly, NULL) && !has_stage(b->job, 0, end, is_costly));
}

void fl_build_share_auto_cache(const fl_builder *b, int later_parts, fl_builder *part)
{
    if (!auto_cache_of(b) || !leaves_it_to_parts(b))
        return;
    part->outer_cache = auto_cache_of(b);
    part->later_sharers = b->later_sharers + later_parts;
}

/* An encoder copies a photograph's orientation from its `decode`, but only within one run of ops. */
static bool has_original(const fl_schema *schema)
{
    bool has = false;
    for (const fl_column *column = schema->columns; column < schema->columns + schema->count; column++)
        has |= column->pixels.original && column->type.rank != 1;
    return has;
}

static bool keeps_column(const fl_schema *before, const fl_schema *after, const char *name)
{
    int was = fl_schema_slot(before, name), is = fl_schema_slot(after, name);
    return was < 0 ? is < 0 : is >= 0 && before->columns[was].lineage == after->columns[is].lineage;
}

/* A cache takes its ops beneath the orders that are written before them. NULL if no byte changes by that. */
static const char *objection_to_moving(const survey *self, const fl_node *op, const fl_schema *before,
                                       const fl_schema *after)
{
    const fl_node *first_op = self->sizing.step_count > 0 ? self->places[1].op : op;
    for (const fl_node *node = self->builder->job->stages.nodes; node < op; node++) {
        const fl_order *order = node->def->order;
        const char *by = order && order->partition ? order->partition->column(node->params) : NULL;
        if (by && !keeps_column(before, after, by))
            return "changes the column that a split before it goes by";
        if (order && node > first_op && has_original(before) && fl_node_find(op, encodes, NULL))
            return "would then copy each photograph's EXIF orientation";
    }
    return NULL;
}

static fl_status add_place(survey *self, int stage)
{
    const fl_job_params *job = self->builder->job;
    fl_node *op = &job->stages.nodes[stage];
    int count = self->sizing.step_count;
    const fl_schema *before = count > 0 ? &self->steps[count - 1].schema : &self->sizing.source->schema;
    fl_chain *step = &self->steps[count];
    fl_error *err = self->builder->err;
    fl_status status = fl_chain_bind(step, (fl_nodes){ 1, op }, before, NULL, &self->environment, err);
    /* Such as `valid`. If the mistake is the job's, it is found again where the op stands. */
    const char *objection = status != FL_OK ? "needs a column that comes later"
                                            : objection_to_moving(self, op, before, &step->schema);
    if (objection) {
        self->end = (fl_obstacle){ op, objection };
        return status == FL_ERR_NO_MEMORY ? status : FL_OK;
    }
    self->places[++self->sizing.step_count] =
        (place){ op, fl_node_find(op, is_costly, NULL) != NULL,
                 has_original(&step->schema) && has_stage(job, stage + 1, job->stages.count, encodes) };
    return FL_OK;
}

static fl_status find_places(survey *self)
{
    const fl_builder *b = self->builder;
    size_t most = (size_t)b->job->stages.count + 1;
    fl_arena *arena = &self->environment.arena;
    self->places = fl_arena_new(arena, most, sizeof *self->places);
    self->sizing.steps = self->steps = fl_arena_new(arena, most, sizeof *self->steps);
    self->sizing.totals = fl_arena_new(arena, most, sizeof *self->sizing.totals);
    if (!self->places || !self->steps || !self->sizing.totals)
        return fl_fail_memory(b->err);
    self->places[0].is_barred = self->sizing.source->is_in_memory;
    fl_status status = FL_OK;
    for (int stage = 0; stage < b->job->stages.count && !self->end.node && status == FL_OK; stage++) {
        self->end = obstacle_before(b, stage + 1);
        if (!self->end.node && b->job->stages.nodes[stage].def->role == FL_ROLE_OP)
            status = add_place(self, stage);
    }
    for (int at = 1; at <= self->sizing.step_count && !self->places[at].is_costly; at++)
        self->places[at].is_barred |= self->places[0].is_barred;
    return status;
}

static int64_t bytes_at(const survey *self, int at)
{
    return fl_count_multiply(self->held_rows,
                             fl_count_add(fl_sizing_row_bytes(&self->sizing, at), ROW_OVERHEAD));
}

/* Whether it is the first of the smallest in its stretch. A place that no sampled row has reached is none. */
static bool counts(const survey *self, int at)
{
    int first = at, end = at + 1;
    while (first > 0 && !self->places[first].is_costly)
        first--;
    while (end <= self->sizing.step_count && !self->places[end].is_costly)
        end++;
    int best = -1;
    for (int other = first; other < end; other++)
        if (!self->places[other].is_barred && (other == 0 || self->sizing.totals[other].rows > 0) &&
            (best < 0 || bytes_at(self, other) < bytes_at(self, best)))
            best = other;
    return best == at;
}

/* -1 if no place counts. */
static int choose(const survey *self, int64_t budget)
{
    int smallest = -1;
    for (int at = self->sizing.step_count; at >= 0; at--) {
        if (!counts(self, at))
            continue;
        if (bytes_at(self, at) <= budget)
            return at;
        if (smallest < 0 || bytes_at(self, at) < bytes_at(self, smallest))
            smallest = at;
    }
    return smallest;
}

/* A program's function is not called for the sake of a choice that there is not. */
static bool needs_sizes(const survey *self)
{
    int open = 0;
    for (int at = 0; at <= self->sizing.step_count; at++)
        open += !self->places[at].is_barred;
    bool is_settled = open == 1 && !self->places[0].is_barred;
    return open > 0 && (!is_settled || self->builder->plan->purpose == FL_TO_DESCRIBE);
}

static fl_status measure(survey *self)
{
    fl_status status = FL_OK;
    bool is_clear = !needs_sizes(self);
    for (size_t i = 0; i < FL_COUNT_OF(rounds) && !is_clear && status == FL_OK; i++) {
        status = fl_sizing_sample(&self->sizing, rounds[i].rows, self->builder->err);
        is_clear = self->sizing.totals[self->sizing.step_count].rows > 0 &&
                   choose(self, self->budget / rounds[i].margin) ==
                       choose(self, fl_count_multiply(self->budget, rounds[i].margin));
    }
    return status;
}

/* Of a job's rows, a machine-local shard leaves each machine its own part. */
static int64_t machines_of(const fl_builder *b)
{
    int64_t machines = 1;
    const fl_nodes lists[] = { b->job->shard, b->job->stages };
    for (size_t list = 0; list < FL_COUNT_OF(lists); list++) {
        for (int i = 0; i < lists[list].count; i++) {
            const fl_node *node = &lists[list].nodes[i];
            if (fl_written_share(node).is_machine_local)
                machines = node->def->order->foresee_share(node->params, &b->plan->environment).machines;
        }
    }
    return FL_MAX(machines, 1);
}

static const char *name_at(const survey *self, int at)
{
    return (at > 0 ? self->places[at].op : self->builder->job->source.nodes)->def->name;
}

static const char *mention(const fl_builder *b, fl_obstacle obstacle)
{
    return fl_arena_printf(b->arena, "it cannot follow %s, which %s", fl_node_mention(obstacle.node).message,
                           obstacle.objection);
}

static const char *reason_for(const survey *self, int chosen)
{
    const fl_builder *b = self->builder;
    int next = chosen + 1;
    while (next <= self->sizing.step_count && !counts(self, next))
        next++;
    const char *later = "no op follows";
    if (next <= self->sizing.step_count)
        later = fl_arena_printf(b->arena, "after %s they would take %s", name_at(self, next),
                                fl_size_text((uint64_t)bytes_at(self, next)).text);
    else if (chosen >= 0 && chosen < self->sizing.step_count && self->places[chosen + 1].is_barred)
        later = "an encoder could not copy the EXIF orientation across a later cache";
    else if (chosen < self->sizing.step_count && self->sizing.tried > 0 &&
             self->sizing.totals[self->sizing.step_count].rows == 0)
        later = "no sampled row got through the later ops";
    else if (chosen < self->sizing.step_count && chosen >= 0)
        later = fl_arena_printf(b->arena, "following %s would save little work and no room",
                                name_at(self, chosen + 1));
    else if (self->end.node)
        later = mention(b, self->end);
    if (!later)
        return NULL;
    if (chosen < 0)
        return fl_arena_printf(b->arena, "the rows are in memory already, and %s",
                               self->end.node || self->sizing.tried > 0 ? later : "no op takes long");
    int64_t bytes = bytes_at(self, chosen);
    return fl_arena_printf(b->arena, "the rows take %s there, %s the budget of %s, and %s",
                           fl_size_text((uint64_t)bytes).text,
                           bytes <= self->budget ? "within" : "which is least, though beyond",
                           fl_size_text((uint64_t)self->budget).text, later);
}

static fl_status insert_cache(fl_builder *b, const fl_node *after)
{
    const fl_nodes written = b->job->stages;
    fl_job_params *job = fl_arena_new(b->arena, 1, sizeof *job);
    fl_node *nodes = fl_arena_new(b->arena, (size_t)written.count + 1, sizeof *nodes);
    if (!job || !nodes)
        return fl_fail_memory(b->err);
    int at = after ? (int)(after - written.nodes) + 1 : 0;
    for (int i = 0; i < written.count; i++)
        nodes[i + (i >= at)] = written.nodes[i];
    nodes[at] = *auto_cache_of(b);
    *job = *b->job;
    job->stages = (fl_nodes){ written.count + 1, nodes };
    b->job = job;
    return FL_OK;
}

static fl_status decide(survey *self, fl_cache_choice *choice)
{
    fl_builder *b = self->builder;
    int64_t budget = (int64_t)FL_MIN(fl_cache_stage_budget(auto_cache_of(b)->params), FL_ENDLESS);
    for (const fl_cache_choice *earlier = b->plan->cache_choices; earlier != choice; earlier = earlier->next)
        budget -= FL_MIN(earlier->bytes, budget);
    choice->budget = self->budget = budget / (b->later_sharers + 1);
    self->held_rows = fl_divide_up(self->sizing.rows, machines_of(b));
    fl_status status = find_places(self);
    if (status == FL_OK)
        status = measure(self);
    if (status != FL_OK)
        return status;
    if (self->sizing.unkept > 0 && self->sizing.unkept == self->sizing.totals->rows) {
        choice->reason = "the rows come from files whose changes would go unnoticed";
        return FL_OK;
    }
    int chosen = choose(self, self->budget);
    choice->reason = reason_for(self, chosen);
    if (chosen < 0)
        return FL_OK;
    choice->after = name_at(self, chosen);
    choice->before = chosen < self->sizing.step_count ? name_at(self, chosen + 1) : NULL;
    choice->bytes = bytes_at(self, chosen);
    return insert_cache(b, self->places[chosen].op);
}

/* NULL if the job may have a cache right after its source. */
static const char *reason_against(const fl_builder *b)
{
    fl_obstacle obstacle = obstacle_before(b, 0);
    if (fl_layout_cache(b->job))
        return "the job has a cache among its stages";
    if (b->plan->environment.writing)
        return "the job writes an output, and so reads each row once";
    if (obstacle.node)
        return mention(b, obstacle);
    if (!b->input && b->sources.top->lacks_counts &&
        (uint64_t)b->sources.top->uncounted_bytes > fl_cache_stage_budget(auto_cache_of(b)->params))
        return "the remote files are beyond the budget, and would all have to be fetched to count their rows";
    return b->input ? "the source's rows come in sequence, with no fixed numbers" : NULL;
}

static fl_cache_choice *add_choice(fl_builder *b)
{
    char name[PATH_MAX] = "";
    if (!b->input)
        fl_source_name(b->sources.top, name, sizeof name);
    fl_cache_choice *choice = fl_arena_new(b->arena, 1, sizeof *choice), **last = &b->plan->cache_choices;
    if (!choice)
        return NULL;
    *choice = (fl_cache_choice){ .source = fl_arena_text(b->arena, name, strlen(name)),
                                 .reason = reason_against(b) };
    while (*last)
        last = &(*last)->next;
    return *last = choice;
}

fl_status fl_build_auto_cache(fl_builder *b)
{
    if (!auto_cache_of(b) || leaves_it_to_parts(b))
        return FL_OK;
    fl_cache_choice *choice = add_choice(b);
    if (!choice || b->arena->failed)
        return fl_fail_memory(b->err);
    if (choice->reason)
        return FL_OK;
    survey self = { b, fl_environment_aside(&b->plan->environment), .sizing.source = b->sources.top };
    self.sizing.fetcher = b->plan->environment.reads_remotely ? b->plan->environment.fetcher : NULL;
    fl_status status = fl_source_reach(self.sizing.source, FL_ENDLESS, &self.sizing.rows, b->err);
    /* A damaged file must still give the rows before its fault. */
    if (status == FL_ERR_DATA || status == FL_ERR_IO) {
        choice->reason = "the source's rows cannot be counted";
        status = FL_OK;
    } else if (status == FL_OK && (self.sizing.rows == 0 || self.sizing.rows > FL_MAX_CACHE_ROWS)) {
        choice->reason = "the source has no rows, or more than a cache can number";
    } else if (status == FL_OK) {
        status = decide(&self, choice);
    }
    fl_environment_free(&self.environment);
    return status == FL_OK && b->arena->failed ? fl_fail_memory(b->err) : status;
}

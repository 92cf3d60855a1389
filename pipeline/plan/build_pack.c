/* Whether `pack` is arithmetic or reads in sequence, and its move into the jobs of a mix. */
#include <string.h>

#include "pipeline/packing/packed.h"
#include "pipeline/plan/builder.h"

/* How much can be told of a job's documents without reading them. */
typedef enum foresight {
    NOTHING,
    LENGTHS,
    PLACES /* They are as their readers have them. */
} foresight;

static foresight through_stage(const fl_def *def)
{
    if (def->order)
        return def->order->pick ? NOTHING : PLACES;
    bool keeps_lengths = def->role == FL_ROLE_CACHE || def->moves_only || def->keeps_shapes || def->observes;
    return keeps_lengths && !def->drops ? LENGTHS : NOTHING;
}

/* Up to the stage that has the parameters `end`. It adds to `readers` how many the job has. */
static foresight foresee(const fl_job_params *job, const void *end, int *readers)
{
    const fl_node *source = job->source.nodes;
    fl_nodes parts = fl_node_jobs(source);
    foresight least =
        source->def->knows_lengths || (parts.nodes && !source->def->is_composite) ? PLACES : NOTHING;
    least = source->with_index ? FL_MIN(least, LENGTHS) : least;
    *readers += !parts.nodes;
    for (int i = 0; parts.nodes && i < parts.count; i++) {
        foresight own = foresee(parts.nodes[i].params, NULL, readers);
        least = FL_MIN(least, own);
    }
    for (int i = 0; i < job->stages.count && (!end || job->stages.nodes[i].params != end); i++)
        least = FL_MIN(least, through_stage(job->stages.nodes[i].def));
    return least;
}

/* Why the packed rows can have no numbers, even if the lengths were known; NULL if they can. */
static fl_status find_obstacle(fl_builder *b, const fl_pack_params *params, const char **obstacle)
{
    int64_t rows = 0;
    *obstacle = b->input                                     ? "come in sequence"
                : params->within_shard || b->share.count > 1 ? "are one rank's"
                : b->sources.top->resamples                  ? "are other ones in each epoch"
                                                             : NULL;
    fl_status status = *obstacle ? FL_OK : fl_source_reach(b->sources.top, FL_ENDLESS, &rows, b->err);
    *obstacle = rows == FL_ENDLESS ? "never end" : *obstacle;
    return status;
}

static bool needs_numbers(const fl_builder *b, const fl_stage *pack)
{
    bool does = b->is_weighed;
    for (const fl_stage *stage = pack + 1; stage < b->layout.stages + b->layout.count; stage++) {
        const fl_order *order = fl_node_order(&stage->node);
        if (order)
            does |= !order->in_sequence || order->partition || fl_written_share(&stage->node).marks_padding ||
                    (order->unshuffled && order->shuffling(stage->node.params).buffer_size == 0);
    }
    return does;
}

static fl_status add_in_sequence(fl_builder *b, const fl_node *node)
{
    fl_status status = fl_build_regroup(b, node);
    /* A neighbour can stand in for a bad row only at the price of a count in the state. */
    b->is_unguarded = b->on_error == FL_SKIP || ((const fl_pack_params *)node->params)->too_long;
    return status;
}

/* The job's readers are the latest that were opened. */
static fl_status ask_readers(fl_builder *b, const fl_length_request *request, int count, fl_lengths *out)
{
    fl_status status = FL_OK;
    for (const fl_opened_reader *each = b->plan->readers; count-- > 0 && status == FL_OK; each = each->next)
        status = each->source->reader->lists->prepare((fl_source *)each->source, b->err);
    return status == FL_OK ? fl_lengths_ask(request, out, b->err) : status;
}

static fl_status add_numbered(fl_builder *b, const fl_node *node, foresight known, int readers)
{
    fl_environment *environment = &b->plan->environment;
    fl_packer packer;
    fl_lengths lengths;
    const fl_length_request request = { &packer, b->sources.top,
                                        b->on_error == FL_RAISE ? NULL : &b->plan->on_bad_row, environment };
    fl_status status = fl_packer_init(&packer, node->params, &b->sources.top->schema, b->arena, b->err);
    if (status == FL_OK)
        status = known == NOTHING ? fl_lengths_measure(&request, &lengths, b->err)
                                  : ask_readers(b, &request, readers, &lengths);
    if (status == FL_OK)
        status =
            fl_packed_open(node, &packer, &lengths, known == PLACES, environment, &b->sources.top, b->err);
    if (status == FL_OK)
        status = fl_source_trace_columns(b->sources.top, b->arena, b->err);
    /* `skip` has left out what it could. To skip a packed row would lose sound documents, and the ranks'
     * count. */
    b->is_unguarded = b->on_error == FL_REPLACE;
    b->gaps_from = NULL;
    if (status == FL_OK)
        status = fl_build_substitutes(b);
    return status == FL_OK ? fl_build_record(b, (fl_step){ .node = node, .columns = b->sources.top->schema })
                           : status;
}

fl_status fl_build_pack(fl_builder *b, const fl_stage *stage)
{
    const fl_node *node = &stage->node;
    const fl_pack_params *params = node->params;
    int readers = 0;
    foresight known = b->sources.top->has_gaps ? NOTHING : foresee(b->job, params, &readers);
    bool must = params->measure || needs_numbers(b, stage);
    const char *obstacle = "";
    fl_status status = known != NOTHING || must ? find_obstacle(b, params, &obstacle) : FL_OK;
    if (status == FL_OK && obstacle && params->measure)
        return FL_BUILD_REFUSE(b, node, "it cannot measure its documents, since they %s; remove `measure`",
                               obstacle);
    if (status == FL_OK && obstacle)
        return add_in_sequence(b, node);
    return fl_build_blame(b, node, status == FL_OK ? add_numbered(b, node, known, readers) : status);
}

/* A copy of the job, with these stages after those that it keeps. NULL when memory runs out. */
static fl_job_params *with_stages(const fl_job_params *job, int kept, fl_nodes added, fl_arena *arena)
{
    fl_job_params *copy = fl_arena_new(arena, 1, sizeof *copy);
    fl_node *nodes = fl_arena_new(arena, (size_t)kept + (size_t)added.count, sizeof *nodes);
    if (!copy || !nodes)
        return NULL;
    for (int i = 0; i < kept + added.count; i++)
        nodes[i] = i < kept ? job->stages.nodes[i] : added.nodes[i - kept];
    *copy = *job;
    copy->stages = (fl_nodes){ kept + added.count, nodes };
    return copy;
}

/* A copy of a source, each of whose jobs ends in these stages. NULL when memory runs out. */
static fl_node *with_longer_jobs(const fl_node *source, fl_nodes added, fl_arena *arena)
{
    const fl_param *param = source->def->params;
    while (param->kind != FL_KIND_JOBS)
        param++;
    fl_nodes jobs = fl_node_jobs(source);
    fl_node *copy = fl_arena_new(arena, (size_t)jobs.count + 1, sizeof *copy),
            *parts = copy ? copy + 1 : NULL;
    char *params = fl_arena_new(arena, 1, param->struct_size);
    if (!copy || !params)
        return NULL;
    for (int i = 0; i < jobs.count; i++) {
        const fl_job_params *job = jobs.nodes[i].params;
        parts[i] = jobs.nodes[i];
        if (!(parts[i].params = with_stages(job, job->stages.count, added, arena)))
            return NULL;
    }
    *copy = *source;
    copy->params = memcpy(params, source->params, param->struct_size);
    memcpy(params + param->offset, &(fl_nodes){ jobs.count, parts }, sizeof(fl_nodes));
    return copy;
}

fl_status fl_build_pack_parts(fl_builder *b)
{
    const fl_nodes written = b->job->stages;
    int pack = 0;
    while (pack < written.count && !written.nodes[pack].def->regroup)
        pack++;
    if (!b->job->source.nodes->def->weighs_rows || pack == written.count || !written.nodes[pack].def->packs)
        return FL_OK;
    fl_nodes moved = { 0, fl_arena_new(b->arena, (size_t)written.count, sizeof(fl_node)) },
             left = { 0, fl_arena_new(b->arena, (size_t)written.count, sizeof(fl_node)) };
    if (!moved.nodes || !left.nodes)
        return fl_fail_memory(b->err);
    for (int i = 0; i < written.count; i++) {
        fl_nodes *list = i <= pack && !written.nodes[i].def->order ? &moved : &left;
        list->nodes[list->count++] = written.nodes[i];
    }
    fl_job_params *job = with_stages(b->job, 0, left, b->arena);
    if (!job || !(job->source.nodes = with_longer_jobs(b->job->source.nodes, moved, b->arena)))
        return fl_fail_memory(b->err);
    b->job = job;
    return FL_OK;
}

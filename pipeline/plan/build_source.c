/* A job's source: a reader, or other jobs combined. */
#include "pipeline/plan/builder.h"
#include "pipeline/plan/inputs.h"
#include "pipeline/run/feed.h"
#include "pipeline/stages/map.h"
#include "pipeline/stages/upstream.h"

/* It might divide its rows among the ranks unseen, and then the one that writes would have only its own. */
fl_status fl_build_refuse_gathering(const fl_builder *b)
{
    return fl_fail(b->err, FL_ERR_JOB,
                   "one rank would write this output, and a generator may give it only that rank's rows; "
                   "give each rank a path of its own and no shard, or use a source whose rows have numbers");
}

static fl_status add_feed(fl_builder *b, const fl_node *node)
{
    fl_plan *plan = b->plan;
    fl_source *reader = b->sources.top;
    if (b->is_nested && reader->sequential->read_once)
        return fl_fail(b->err, FL_ERR_JOB,
                       "it cannot go back to an epoch's start, so it cannot be inside another source");
    if (plan->is_gathered)
        return fl_build_refuse_gathering(b);
    int64_t items = FL_ENDLESS;
    fl_status status = fl_source_reach(reader, FL_ENDLESS, &items, b->err);
    b->counter = items == FL_ENDLESS ? NULL : reader;
    plan->has_feed = true;
    /* A stream says how its rows were divided, and a generator may divide its own among the ranks. */
    const fl_batched *stream = fl_source_batched(reader);
    plan->shards = FL_MAX(plan->shards, stream ? stream->shards : plan->ranks.count);
    fl_build_note_sequence(b, node->def->name, false);
    /* One rank's state serves the others, and a stream cannot be planned again for a state's seed. */
    if (!plan->choices && (plan->shards > 1 || reader->sequential->read_once))
        plan->environment.order_seed = (uint64_t)fl_plan_job(plan)->seed;
    return status == FL_OK ? fl_build_on(b, fl_feed_create(reader, ++b->own_threads, &plan->executor))
                           : status;
}

static fl_status build_part(fl_builder *b, const fl_def *def, const fl_node *node, int later_parts,
                            fl_builder *part)
{
    const fl_job_params *job = node->params;
    *part = (fl_builder){ b->plan,
                          b->arena,
                          b->err,
                          job,
                          .is_nested = true,
                          .is_dealt_later = b->is_dealt_later || fl_build_wants_no_gaps(b->job, b->plan),
                          .is_weighed = b->is_weighed || def->weighs_rows,
                          .on_error = job->on_error,
                          .own_threads = part->own_threads };
    if (job->seed != 0 || job->engine_seed != 0)
        return FL_BUILD_REFUSE(b, node, "only the outermost job has a seed; remove this one");
    if (job->output.count > 0)
        return FL_BUILD_REFUSE(b, job->output.nodes, "only the outermost job has an output; remove this one");
    /* The outer job would see a bad row only once it has spoilt a batch, or been counted. */
    if (job->on_error == FL_RAISE && !def->pairs_jobs && fl_layout_counts_in_sequence(job))
        part->on_error = b->on_error;
    fl_build_share_auto_cache(b, later_parts, part);
    fl_status status = fl_build_job(part);
    if (status == FL_OK && def->pairs_jobs && part->skips_bad_rows)
        return fl_fail(
            b->err, FL_ERR_JOB,
            "%s leaves bad rows out, which would pair the wrong ones; move its on_error to the outer job",
            fl_node_subject(node).message);
    return status;
}

/* What the source that combines it is opened with, for its columns, its identity and its length. */
static fl_status end_part(fl_builder *part, int counts, fl_source **out)
{
    fl_status status = fl_build_segment(part, counts);
    int64_t length = part->never_ends ? FL_ENDLESS : 0;
    if (status == FL_OK && part->counter)
        status = fl_source_reach(part->counter, FL_ENDLESS, &length, part->err);
    return status == FL_OK ? fl_upstream_open(part->bottom, length, part->arena, out, part->err) : status;
}

static fl_status open_parts(fl_builder *b, const fl_node *node, fl_source *const *jobs)
{
    int64_t rows = 0;
    fl_status status = node->def->open(node->params, jobs, &b->plan->environment, &b->sources.top, b->err);
    if (status == FL_OK)
        status = fl_source_reach(b->sources.top, FL_ENDLESS, &rows, b->err);
    b->never_ends = rows == FL_ENDLESS;
    return status;
}

static fl_status open_in_sequence(fl_builder *b, const fl_node *node, fl_builder *parts, int count,
                                  fl_source **jobs)
{
    if (!node->def->combine || node->with_index)
        return fl_fail(b->err, FL_ERR_JOB,
                       "%s needs its jobs' rows by number, and one can only be read in sequence",
                       node->def->combine ? "with_index" : "it");
    fl_cursor **cursors = fl_arena_new(b->arena, (size_t)count, sizeof(fl_cursor *));
    fl_status status = cursors ? FL_OK : fl_fail_memory(b->err);
    bool is_counted = true;
    for (int i = 0; i < count && status == FL_OK; i++) {
        status = end_part(&parts[i], !node->def->pairs_jobs, &jobs[i]);
        cursors[i] = parts[i].input;
        is_counted &= parts[i].counter != NULL;
        b->uneven_by = b->uneven_by || parts[i].never_ends ? b->uneven_by : parts[i].uneven_by;
    }
    if (status == FL_OK)
        status = open_parts(b, node, jobs);
    fl_source *opened = b->plan->reader = b->sources.top;
    /* Its own length counts a part of unknown length as empty. */
    if (status == FL_OK && !is_counted)
        status = fl_upstream_open(opened, FL_ENDLESS, b->arena, &b->plan->reader, b->err);
    if (status != FL_OK)
        return status;
    b->counter = is_counted ? opened : NULL;
    b->plan->sequential_by = node->def->name;
    b->plan->stand_in_depths = 0;
    b->plan->own_counts = b->plan->own_counts ? FL_ALL_COUNTS : 0;
    status = fl_build_on(b, node->def->combine(node, opened, cursors, b->arena));
    /* A segment must assemble the pairs. */
    b->bottom = node->def->pairs_jobs ? NULL : b->bottom;
    return status;
}

static fl_status open_combined(fl_builder *b, const fl_node *node, fl_nodes nodes)
{
    fl_builder *parts = fl_arena_new(b->arena, (size_t)nodes.count, sizeof *parts);
    fl_source **jobs = fl_arena_new(b->arena, (size_t)nodes.count, sizeof(fl_source *));
    if (!parts || !jobs)
        return fl_fail_memory(b->err);
    bool is_sequential = false;
    for (int i = 0, threads_before = b->own_threads; i < nodes.count; i++) {
        fl_builder *part = &parts[i];
        part->own_threads = node->def->pairs_jobs ? b->own_threads : threads_before;
        fl_status status = build_part(b, node->def, &nodes.nodes[i], nodes.count - 1 - i, part);
        if (status != FL_OK)
            return status;
        jobs[i] = part->sources.top;
        is_sequential |= part->input || (node->def->pairs_jobs && jobs[i]->has_gaps);
        b->own_threads = FL_MAX(b->own_threads, part->own_threads);
        b->share = part->share.count > 1 ? part->share : b->share;
        b->gaps_from = b->gaps_from ? b->gaps_from : part->gaps_from;
        b->ranks = part->ranks.count > 0 ? part->ranks : b->ranks;
        b->skips_bad_rows |= part->skips_bad_rows;
        b->scattered_by = b->scattered_by ? b->scattered_by : part->scattered_by;
    }
    b->gaps_from = is_sequential ? NULL : b->gaps_from;
    b->batch_size = nodes.count > 0 ? parts->batch_size : 0;
    return fl_build_blame(b, node,
                          is_sequential ? open_in_sequence(b, node, parts, nodes.count, jobs)
                                        : open_parts(b, node, jobs));
}

static void find_index(const fl_source *inner, const fl_request *request, void *value)
{
    *(int64_t *)value = request->upstream ? request->upstream->row.index : request->place.index;
}

fl_status fl_build_source(fl_builder *b)
{
    const fl_node *node = b->job->source.nodes;
    fl_nodes jobs = fl_node_jobs(node);
    fl_plan *plan = b->plan;
    fl_status status =
        jobs.nodes ? open_combined(b, node, jobs)
                   : fl_build_blame(b, node, fl_plan_open_reader(plan, node, &b->sources.top, b->err));
    if (status != FL_OK)
        return status;
    if (!b->input) {
        plan->reader = b->sources.top;
        plan->reader->stage =
            fl_profile_add_stage(plan->environment.profile,
                                 plan->reader->sequential ? FL_STAGE_SERIAL_READER : FL_STAGE_READER, node);
    }
    if (b->sources.top->sequential)
        status = add_feed(b, node);
    if (status == FL_OK && node->with_index)
        status = fl_add_column(&b->sources.top, "index", FL_I64, find_index, b->arena, b->err);
    if (status == FL_OK)
        status = fl_source_trace_columns(b->sources.top, b->arena, b->err);
    if (status != FL_OK)
        return fl_build_blame(b, node, status);
    b->is_unguarded = true;
    b->sources.top->shows_numbers = node->with_index;
    b->sources.top->has_blocks |= b->sources.top->in_blocks;
    fl_make_block_room(&plan->environment, b->sources.top->block_room);
    b->read = b->sources.top->schema;
    return fl_build_record(b, (fl_step){ .node = node, .columns = b->read });
}

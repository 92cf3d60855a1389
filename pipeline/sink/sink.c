#include "pipeline/sink/sink.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/threads.h"
#include "pipeline/plan/fingerprint.h"
#include "pipeline/plan/inputs.h"
#include "pipeline/sink/assignment.h"
#include "pipeline/sink/overlap.h"
#include "pipeline/sink/selection.h"
#include "pipeline/sink/unbatcher.h"
#include "writers/finishing.h"
#include "writers/starting.h"
#include "writers/tasks.h"

struct fl_sink {
    fl_layer layer;
    fl_plan *plan;
    const fl_node *node;
    fl_rows rows;
    fl_writer *writer;
    fl_selection selection;
    const fl_part_range *range; /* Holds `part`, the first that is not closed. */
    int64_t part;
    fl_unbatcher unbatcher;
    bool has_sample, is_stopped;
    bool is_finishing; /* Then all that writes is `finisher`'s, and the item `end` is held back for it. */
    pthread_t finisher;
    fl_item end;
    fl_status outcome; /* Of the latest item. */
    fl_status status;  /* FL_END once all is written. A failure is final, since a file would lack a row. */
    fl_error error;
};

static bool in_sequence(const fl_sink *sink)
{
    return sink->rows.positions == FL_ENDLESS;
}

static fl_status describe_rows(fl_sink *sink, fl_plan *plan, fl_source *top, bool is_sequential,
                               fl_error *err)
{
    fl_rows *rows = &sink->rows;
    *rows = (fl_rows){ &plan->environment,        top->schema, plan->reader->classes,
                       plan->reader->class_count, FL_ENDLESS,  top->schema.batch_rank > 0 };
    fl_status status =
        rows->is_batched ? fl_unbatcher_init(&sink->unbatcher, &top->schema, rows, err) : FL_OK;
    return status != FL_OK || is_sequential ? status
                                            : fl_source_reach(top, FL_ENDLESS, &rows->positions, err);
}

static bool is_function(const fl_node *node, const void *unused)
{
    return fl_node_states(node, "function") || fl_node_states(node, "size_function");
}

static bool lacks_version(const fl_node *node, const void *unused)
{
    const fl_def *def = node->def;
    return is_function(node, NULL) && !(def->declared_version && def->declared_version(node->params));
}

/* Release 0.1 hashed less. Its header means the same files only if the job would have run the same then. */
static void identify(const fl_sink *sink, const fl_plan *plan, fl_ledger_request *request)
{
    fl_ledger_header header = { 1, fl_output_identity_of(&plan->job) };
    fl_source_identity(plan->reader, FL_IDENTITY_CURRENT, &header.source);
    uint64_t seed = plan->environment.seed;
    bool is_as_released = !plan->has_early_filter && !plan->environment.dropped_padding &&
                          !plan->shuffles_by_blocks && !plan->deals_by_blocks &&
                          seed == (uint64_t)fl_plan_job(plan)->seed;
    request->first_version = is_as_released ? header : (fl_ledger_header){ 0 };
    header.version = FL_LEDGER_VERSION;
    fl_hash_number(&header.job, (int64_t)seed);
    for (int i = 0; i < sink->rows.class_count; i++)
        fl_hash_text(&header.source, sink->rows.classes[i]);
    request->header = header;
}

static fl_status refuse_opaque(const fl_sink *sink, const fl_row *row, fl_error *err)
{
    fl_status status = FL_OK;
    for (int i = 0; i < row->count && status == FL_OK; i++)
        status = fl_refuse_opaque(sink->rows.schema.columns[i].name, &row->columns[i].type, err);
    return status;
}

/* Every rank and every run must settle on the same types, whichever rows it writes. */
static void fetch_sample(fl_sink *sink, fl_source *top)
{
    fl_context context = { 0 };
    for (int64_t i = 0; i < sink->rows.positions && !sink->has_sample; i++) {
        fl_row row;
        fl_arena_reset(&context.scratch);
        sink->has_sample = fl_source_get(top, &(fl_request){ .place.index = i }, &context, &row) == FL_OK;
        if (sink->has_sample && refuse_opaque(sink, &row, &context.error) == FL_OK)
            sink->writer->methods->sample(sink->writer, &row);
    }
    fl_context_free(&context);
}

static void stop(void *object)
{
    fl_sink *sink = object;
    if (sink->is_stopped)
        return;
    sink->is_stopped = true;
    sink->writer->methods->stop(sink->writer);
    fl_output_leave(sink->writer->ledger, sink->status == FL_END);
}

/* Each rank gets consecutive parts. With fewer parts than ranks, rank 0 is sure to get one. */
static int64_t first_part_of(int64_t rank, int64_t ranks, int64_t parts)
{
    return parts - fl_part_start(ranks - rank, ranks, parts);
}

static fl_ledger_request request_for(const fl_sink *sink, const fl_plan *plan, int64_t first, int64_t end)
{
    return (fl_ledger_request){
        .first = first * sink->writer->files_per_part,
        .end = in_sequence(sink) ? FL_ENDLESS : end * sink->writer->files_per_part,
        .force = sink->node->force,
        .is_repeatable = !fl_node_find(&plan->job, lacks_version, NULL),
        .is_proven = !fl_node_find(&plan->job, is_function, NULL),
        .resumes = !in_sequence(sink),
        .has_tasks = plan->purpose == FL_TO_DIVIDE,
    };
}

/* Once the writer has its ledger. */
static fl_status select_parts(fl_sink *sink, fl_arena *arena, int64_t first, int64_t end, fl_error *err)
{
    fl_status status = fl_arena_on_free(arena, stop, sink, err);
    if (status == FL_OK)
        status = fl_selection_make(&sink->selection, sink->writer, first, end, arena, err);
    if (status != FL_OK)
        return status;
    sink->range = sink->selection.ranges;
    sink->part = sink->selection.range_count > 0 ? sink->range->first : 0;
    return FL_OK;
}

static fl_status identify_plan(const fl_sink *sink, const fl_plan *plan, fl_hash *out, fl_error *err)
{
    fl_status status = fl_shared_identity_of(&plan->job, plan->reader, out, err);
    const int64_t layout[] = { sink->writer->parts,  sink->writer->files_per_part,
                               sink->rows.positions, plan->shards,
                               plan->shard_id,       (int64_t)plan->environment.seed };
    fl_hash_bytes(out, layout, sizeof layout);
    return status;
}

static fl_status take_assignment(fl_sink *sink, fl_plan *plan, fl_error *err)
{
    const fl_assignment *part = plan->part;
    fl_writer *writer = sink->writer;
    fl_hash own = { 0 };
    fl_status status = identify_plan(sink, plan, &own, err);
    if (status != FL_OK)
        return status;
    if (!fl_hash_equal(own, part->plan) || in_sequence(sink) || part->end > writer->parts)
        return fl_refuse_other_plan(err);
    fl_ledger_request request = request_for(sink, plan, part->first, part->end);
    request.header = part->header;
    request.run = part->run;
    request.run_end = writer->parts * writer->files_per_part;
    /* A shard is written again even if a twin has finished it, so that each attempt tells of its bad rows. */
    request.resumes = part->end - part->first > 1;
    status = fl_output_attend(&writer->location, &request, part->is_staged, &plan->environment,
                              &writer->ledger, err);
    if (status == FL_END)
        sink->status = FL_END;
    return status == FL_OK    ? select_parts(sink, &plan->environment.arena, part->first, part->end, err)
           : status == FL_END ? FL_OK
                              : status;
}

static fl_status take_parts(fl_sink *sink, fl_plan *plan, fl_ranks ranks, fl_error *err)
{
    fl_writer *writer = sink->writer;
    int64_t sharing = in_sequence(sink) ? 1 : ranks.count;
    int64_t first = first_part_of(FL_MIN(ranks.rank, sharing), sharing, writer->parts);
    int64_t end = first_part_of(FL_MIN(ranks.rank + 1, sharing), sharing, writer->parts);
    if (ranks.rank == 0 && ranks.count > FL_MIN(sharing, FL_MAX(writer->parts, 1)))
        fl_warn(&plan->environment, "only %" PRId64 " of the %" PRId64 " ranks can share this output; %s",
                FL_MIN(sharing, writer->parts), ranks.count,
                in_sequence(sink) ? "its rows come in sequence" : "a rank writes whole shards or images");
    if (first == end && ranks.rank > 0) {
        sink->status = FL_END;
        return FL_OK;
    }
    fl_ledger_request request = request_for(sink, plan, first, end);
    request.is_shared = ranks.count > 1 && !in_sequence(sink);
    identify(sink, plan, &request);
    if (ranks.count == 1 && plan->environment.process.count > 1) {
        request.header.rank = (int)plan->environment.process.id;
        request.header.ranks = (int)FL_MIN(plan->environment.process.count, INT_MAX);
    }
    fl_status status = fl_output_start(&writer->location, &request, &plan->environment, &writer->ledger, err);
    if (status == FL_OK)
        status = select_parts(sink, &plan->environment.arena, first, end, err);
    if (status != FL_OK)
        return status;
    int64_t kept = end - first - sink->selection.selected_parts;
    if (kept > 0)
        fl_warn(&plan->environment, "keeping %" PRId64 " of %" PRId64 " files, which an earlier run finished",
                kept * writer->files_per_part, (end - first) * writer->files_per_part);
    return FL_OK;
}

/* A task's run has done so already, but cannot have seen what the task's functions will read. */
static fl_status guard_inputs(const fl_sink *sink, fl_plan *plan, fl_error *err)
{
    if (plan->part && !fl_node_find(&plan->job, is_function, NULL))
        return FL_OK;
    fl_status status = fl_check_overlap(fl_plan_job(plan)->source.nodes, &sink->writer->location, err);
    if (status == FL_OK)
        status = fl_output_list_files(&sink->writer->location, &plan->environment, err);
    return status == FL_OK ? fl_inputs_check(plan, err) : status;
}

static void warn_of_sequence(fl_plan *plan)
{
    fl_warn(&plan->environment, "one process must write all of this output, since %s",
            plan->sequential_by
                ? fl_phrase_of("its rows come in sequence after `%s`", plan->sequential_by).text
                : "only the rows before a batch or a list would tell where it goes");
}

fl_status fl_sink_open(fl_plan *plan, fl_ranks ranks, bool follows_cursor, fl_source **top, fl_error *err)
{
    const fl_job_params *job = plan->job.params;
    fl_sink *sink = fl_arena_new(&plan->environment.arena, 1, sizeof *sink);
    if (!sink)
        return fl_fail_memory(err);
    sink->node = job->output.nodes;
    fl_status status = describe_rows(sink, plan, *top, follows_cursor, err);
    if (status == FL_OK && (follows_cursor ? plan->never_ends : in_sequence(sink)))
        status = fl_fail(err, FL_ERR_JOB, "the job's rows never end; give repeat a count, or add take");
    if (status == FL_OK && sink->rows.positions == 0 && plan->purpose != FL_TO_DESCRIBE)
        fl_warn(&plan->environment, "the job has no rows to write; check its source, and any skip or take");
    if (status == FL_OK)
        status = sink->node->def->create(sink->node->params, &sink->rows, &sink->writer, err);
    if (status == FL_OK)
        status = guard_inputs(sink, plan, err);
    if (status != FL_OK || plan->purpose == FL_TO_DESCRIBE)
        return status;
    /* No batch can be fetched out of turn as the sample, so the rows are taken in sequence. */
    if (sink->writer->needs_sequence || (sink->writer->needs_sample && sink->rows.is_batched))
        sink->rows.positions = FL_ENDLESS;
    if (plan->purpose == FL_TO_DIVIDE && in_sequence(sink)) {
        warn_of_sequence(plan);
        return FL_OK;
    }
    plan->sink = sink;
    status = plan->part ? take_assignment(sink, plan, err) : take_parts(sink, plan, ranks, err);
    if (status != FL_OK || in_sequence(sink))
        return status;
    if (sink->writer->needs_sample && sink->status == FL_OK &&
        (sink->selection.selected_parts < sink->writer->parts || plan->purpose == FL_TO_DIVIDE))
        fetch_sample(sink, *top);
    return fl_ordered_open(&fl_selection_order, &sink->selection, *top, &plan->environment.arena, top, err);
}

/*
 * How many of the writer's parts a task gets. Each task looks at all the output's files, so where every row
 * is one, that cost is kept in step with its own rows'.
 */
static int64_t parts_per_task(const fl_writer *writer)
{
    return writer->location.owns ? 1 : FL_MAX((int64_t)(4 * sqrt((double)writer->parts)), 1);
}

fl_status fl_sink_divide(fl_plan *plan, const fl_listed_part **parts, int64_t *count, fl_error *err)
{
    const fl_sink *sink = plan->sink;
    const fl_writer *writer = sink->writer;
    const fl_selection *missing = &sink->selection;
    fl_ledger *ledger = writer->ledger;
    fl_arena *arena = &plan->environment.arena;
    int64_t each = parts_per_task(writer);
    fl_listed_part *list = fl_arena_new(arena, (size_t)fl_divide_up(writer->parts, each), sizeof *list);
    fl_assignment task = { ledger->token, .header = ledger->request.header, ledger->replaces != NULL };
    fl_status status = list ? identify_plan(sink, plan, &task.plan, err) : fl_fail_memory(err);
    *parts = list;
    *count = 0;
    for (int64_t i = 0; status == FL_OK && i < missing->range_count; i++) {
        for (int64_t part = missing->ranges[i].first; part < missing->ranges[i].end; part++) {
            if (part >= task.end) {
                task.first = part;
                task.end = FL_MIN(part + each, writer->parts);
                list[(*count)++].text = fl_arena_printf(arena, "%s", fl_assignment_print(&task).text);
            }
            list[*count - 1].items += fl_part_start(part + 1, writer->parts, sink->rows.positions) -
                                      fl_part_start(part, writer->parts, sink->rows.positions);
        }
    }
    if (status == FL_OK && arena->failed)
        return fl_fail_memory(err);
    return status == FL_OK && *count > 0 ? fl_output_convene(ledger, err) : status;
}

fl_status fl_sink_commit(fl_plan *plan, fl_error *err)
{
    fl_sink *sink = plan->sink;
    fl_ledger *ledger = sink->writer->ledger;
    if (sink->status == FL_OK) {
        fl_status status = fl_output_finish(sink->writer, &sink->error);
        if (status == FL_OK && !ledger->is_published) {
            ledger->site->unlock(ledger);
            return fl_fail(err, FL_ERR_USAGE,
                           "some parts of the output in '%s' are missing, or two attempts at one have given "
                           "other bytes; write them, or run the job again",
                           sink->writer->location.folder);
        }
        sink->status = status == FL_OK ? FL_END : status;
        stop(sink);
    }
    return sink->status == FL_END ? FL_OK : fl_fail_with(err, sink->status, &sink->error);
}

/* Close the parts that end at or before this position of the job. */
static fl_status close_parts(fl_sink *sink, int64_t position, fl_error *err)
{
    fl_writer *writer = sink->writer;
    const fl_part_range *end = sink->selection.ranges + sink->selection.range_count;
    fl_status status = FL_OK;
    while (status == FL_OK && sink->range < end &&
           fl_part_start(sink->part + 1, writer->parts, sink->rows.positions) <= position) {
        status = writer->methods->close(writer, sink->part, err);
        if (++sink->part == sink->range->end && ++sink->range < end)
            sink->part = sink->range->first;
    }
    return status;
}

static fl_status write_row(fl_sink *sink, const fl_row *row, fl_error *err)
{
    fl_writer *writer = sink->writer;
    if (refuse_opaque(sink, row, err) != FL_OK)
        return FL_ERR_JOB;
    if (writer->needs_sample && !sink->has_sample)
        writer->methods->sample(writer, row);
    sink->has_sample = true;
    return writer->methods->write(writer, sink->part, row, err);
}

static fl_status write_batch(fl_sink *sink, const fl_row *batch, fl_error *err)
{
    int64_t count;
    fl_status status = fl_unbatcher_count(&sink->unbatcher, batch, &count, err);
    for (int64_t i = 0; i < count && status == FL_OK; i++) {
        fl_row row;
        status = fl_unbatcher_row(&sink->unbatcher, batch, i, &row, err);
        if (status == FL_OK)
            status = write_row(sink, &row, err);
    }
    return status;
}

static fl_status write_item(fl_sink *sink, const fl_item *item, fl_error *err)
{
    if (in_sequence(sink))
        return (sink->rows.is_batched ? write_batch : write_row)(sink, &item->row, err);
    int64_t position = fl_selection_locate(&sink->selection, item->after.counts[0] - 1);
    fl_status status = close_parts(sink, position, err);
    if (status == FL_OK)
        status = (sink->rows.is_batched ? write_batch : write_row)(sink, &item->row, err);
    return status == FL_OK ? close_parts(sink, position + 1, err) : status;
}

/* What the item causes comes first, since a row must not be written if that fails. */
static fl_status take_item(fl_sink *sink, fl_item *item, fl_error *err)
{
    fl_status status = item->effects.first ? fl_effects_run(&item->effects, err) : FL_OK;
    if (status == FL_OK)
        status = fl_item_status(item, err);

    return status == FL_OK ? write_item(sink, item, err) : status;
}

static void *finish(void *argument)
{
    fl_sink *sink = argument;
    fl_status status = close_parts(sink, FL_ENDLESS, &sink->error);
    if (status == FL_OK)
        status = (sink->plan->part ? fl_output_end_task : fl_output_finish)(sink->writer, &sink->error);
    sink->outcome = status == FL_OK ? FL_END : status;
    return NULL;
}

/* In a bucket that may take long, so it gets a thread. False if the time runs out first. */
static bool await_finish(fl_sink *sink, int64_t milliseconds)
{
    if (!sink->is_finishing && (!sink->writer->ledger->site->wait ||
                                fl_thread_start(&sink->finisher, finish, sink, NULL) != FL_OK)) {
        finish(sink);
        return true;
    }
    struct timespec deadline =
        fl_timespec(fl_count_add(fl_wall_time(), fl_count_multiply(FL_MAX(milliseconds, 0), FL_MILLISECOND)));
    sink->is_finishing = (milliseconds < 0 ? pthread_join(sink->finisher, NULL)
                                           : pthread_timedjoin_np(sink->finisher, NULL, &deadline)) != 0;
    return !sink->is_finishing;
}

static fl_status take_next(fl_sink *sink, int64_t milliseconds, fl_item *item, fl_error *err)
{
    fl_status status = fl_site_wait(sink->writer->ledger, FL_ROOM_FOR_ROWS, milliseconds, &sink->error);
    if (status < 0) {
        sink->status = status;
        stop(sink);
        return fl_fail_with(err, status, &sink->error);
    }
    if (status != FL_OK ||
        (status = sink->layer.inner->next(sink->layer.inner, milliseconds, item, err)) != FL_OK)
        return status;
    fl_plan_deliver_warnings(sink->plan);
    sink->outcome = take_item(sink, item, &sink->error);
    return FL_OK;
}

/* It waits for a slow store only as long as for a row, so that the caller can still warn, or stop. */
static fl_status sink_next(fl_layer *layer, int64_t milliseconds, fl_item *item, fl_error *err)
{
    fl_sink *sink = (fl_sink *)layer;
    if (sink->status != FL_OK)
        return sink->status == FL_END ? FL_END : fl_fail_with(err, sink->status, &sink->error);
    fl_status status = FL_OK;
    if (sink->is_finishing)
        *item = sink->end;
    else if ((status = take_next(sink, milliseconds, item, err)) != FL_OK)
        return status;
    if ((sink->is_finishing || sink->outcome == FL_END) && !await_finish(sink, milliseconds)) {
        sink->end = *item;
        return FL_TIMEOUT;
    }
    sink->status = sink->outcome;
    if (sink->status < 0)
        fl_item_fail(item, sink->status, &sink->error);
    if (sink->status != FL_OK)
        stop(sink);
    return FL_OK;
}

static fl_status sink_move(fl_layer *layer, const fl_resume *place, fl_plan *finisher, fl_error *err)
{
    return fl_fail(err, FL_ERR_USAGE,
                   "a job with an output needs no state: run it again, and it keeps the finished files");
}

/* The sink itself is the plan's. */
static void sink_free(fl_layer *layer)
{
    fl_sink *sink = (fl_sink *)layer;
    if (sink->is_finishing) {
        sink->plan->environment.cancelled = true;
        pthread_join(sink->finisher, NULL);
        fl_item_release(&sink->end);
    }
    layer->inner->free(layer->inner);
}

void fl_sink_wrap(fl_plan *plan, fl_layer **top)
{
    if (!plan->sink)
        return;
    plan->sink->layer = (fl_layer){ sink_next, sink_move, sink_free, *top };
    plan->sink->plan = plan;
    *top = &plan->sink->layer;
}

/*
 * Saving an iterator's position, and moving it. A state holds counts, never rows:
 *
 *   always             version, job (a hash), epoch, shards, batch_size (0 without a batch stage)
 *   for any ranks      pass, position, machines: see pipeline/plan/elastic.h
 *   or for the same    held_by, dealing (a hash), progress; and shard_id, if it is that rank's alone
 *                      any_ranks, if it suits others all the same
 *   from version 2     engine_seed, if one decided the order; filters_early; and see pipeline/shared_state.h
 *                      mix_tree, if a mix of many parts is not in the order of release 0.1
 *   by blocks, too     lanes: [count, machines] that they were shuffled for; deals: [[start, count,
 * machines]]
 *   only when read     as_released: order even a whole epoch as release 0.1 did, for a job within one of its
 * states
 *
 * A state has the lowest version that can hold it.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/blocks/lanes.h"
#include "pipeline/iterator.h"
#include "pipeline/plan/elastic.h"
#include "pipeline/plan/fingerprint.h"
#include "pipeline/plan/planner.h"
#include "pipeline/shared_state.h"

typedef struct saved {
    const char *job, *held_by, *dealing;
    int64_t shards, batch_size, shard_id, engine_seed;
    int depths;
    bool filters_early, has_deals, as_released, suits_any_ranks, has_mix_tree;
    fl_lanes lanes; /* A count of 0 if it has none. */
    fl_resume position;
    fl_shared_place shared;
} saved;

static fl_phrase hash_text(fl_hash hash)
{
    return fl_phrase_of("%016" PRIx64 "%016" PRIx64, hash.high, hash.low);
}

/* Once, since it reads the whole listing. */
static fl_status identify(fl_plan *plan, const fl_elastic *elastic, fl_error *err)
{
    if (!fl_hash_equal(plan->state_identity, (fl_hash){ 0 }))
        return FL_OK;
    return fl_state_identity_of(&plan->job, elastic->batch ? elastic->batch->node : NULL, plan->reader,
                                &plan->state_identity, err);
}

static int64_t batch_size_of(const fl_elastic *elastic)
{
    return elastic->batch ? elastic->batch->regrouping->size : 0;
}

static bool goes_by_blocks(const fl_plan *plan)
{
    return plan->shuffles_by_blocks || plan->deals_by_blocks;
}

static void add_lanes(fl_arena *arena, fl_value *list, fl_lanes lanes)
{
    fl_value_add_int(arena, list, NULL, lanes.count);
    fl_value_add_int(arena, list, NULL, lanes.machines);
}

static void add_blocks(const fl_plan *plan, fl_shared_place shared, fl_arena *arena, fl_value *root)
{
    if (plan->shuffles_by_blocks)
        add_lanes(arena, fl_value_add(arena, root, "lanes", FL_VALUE_LIST), plan->shuffled_for);
    fl_value *deals = plan->deals_by_blocks ? fl_value_add(arena, root, "deals", FL_VALUE_LIST) : NULL;
    for (int64_t i = 0; deals && i < shared.deal_count; i++) {
        fl_value *deal = fl_value_add(arena, deals, NULL, FL_VALUE_LIST);
        fl_value_add_int(arena, deal, NULL, shared.deals[i].start);
        add_lanes(arena, deal, shared.deals[i].lanes);
    }
}

static fl_status add_position(const fl_iterator *iterator, fl_arena *arena, fl_value *root, fl_error *err)
{
    fl_plan *plan = fl_iterator_plan(iterator);
    const fl_resume *position = &iterator->position;
    fl_elastic elastic = fl_elastic_of(plan);
    fl_shared_place shared = { 0 };
    fl_status status = fl_iterator_check_process(iterator, err);
    if (status == FL_OK)
        status = identify(plan, &elastic, err);
    if (status == FL_OK && !elastic.held_by)
        status = fl_elastic_place(&elastic, (fl_place){ position->epoch, position->progress.counts[0] },
                                  &shared, err);
    if (status != FL_OK)
        return status;
    int64_t engine_seed = fl_plan_engine_seed(plan);
    bool is_newer =
        engine_seed || plan->has_early_filter || goes_by_blocks(plan) || plan->environment.has_large_mix;
    fl_value_add_int(arena, root, "version", is_newer ? FL_STATE_VERSION : 1);
    fl_value_add_text(arena, root, "job", hash_text(plan->state_identity).text);
    fl_value_add_int(arena, root, "epoch", position->epoch);
    fl_value_add_int(arena, root, "shards", plan->shards);
    fl_value_add_int(arena, root, "batch_size", batch_size_of(&elastic));
    if (plan->has_early_filter)
        fl_value_add_bool(arena, root, "filters_early", true);
    if (plan->environment.has_large_mix)
        fl_value_add_bool(arena, root, "mix_tree", true);
    if (elastic.suits_any_ranks)
        fl_value_add_bool(arena, root, "any_ranks", true);
    if (engine_seed)
        fl_value_add_int(arena, root, "engine_seed", engine_seed);
    if (elastic.held_by) {
        fl_value_add_text(arena, root, "held_by", elastic.held_by);
        fl_value_add_text(arena, root, "dealing", hash_text(elastic.dealings[0]).text);
        fl_value *counts = fl_value_add(arena, root, "progress", FL_VALUE_LIST);
        for (int depth = 0; depth <= plan->executor.output->depth; depth++)
            fl_value_add_int(arena, counts, NULL, position->progress.counts[depth]);
        if (elastic.is_own)
            fl_value_add_int(arena, root, "shard_id", plan->shard_id);
    } else {
        fl_value_add_int(arena, root, "pass", shared.pass);
        fl_value_add_int(arena, root, "position", shared.position);
        fl_value_add_int(arena, root, "machines", shared.machines);
    }
    add_blocks(plan, shared, arena, root);
    return arena->failed ? fl_fail_memory(err) : FL_OK;
}

/* `earlier` is what a file that the ranks share holds now, or NULL if this rank saves by itself. */
static fl_status save(const fl_iterator *iterator, const char *earlier, bool in_step, char **state,
                      fl_error *err)
{
    *state = NULL;
    fl_arena arena = { 0 };
    fl_value own = { FL_VALUE_MAP }, *old = NULL;
    const fl_value *root = &own;
    fl_status status = add_position(iterator, &arena, &own, err);
    /* Whatever else the file holds is replaced. */
    fl_status read = status == FL_OK && earlier && *earlier
                         ? fl_value_parse(&arena, "the state", earlier, strlen(earlier), &old, NULL)
                         : FL_OK;
    if (read == FL_ERR_NO_MEMORY)
        status = fl_fail_memory(err);
    if (status == FL_OK && earlier)
        root = fl_shared_state_merge(iterator->plan, iterator->started_from, read == FL_OK ? old : NULL, &own,
                                     in_step, &arena);
    if (status == FL_OK)
        status = fl_value_to_json(&arena, root, state, err);
    fl_arena_free(&arena);
    return status;
}

fl_status fl_iterator_save(const fl_iterator *iterator, char **state, fl_error *err)
{
    return save(iterator, NULL, false, state, err);
}

fl_status fl_iterator_save_into(const fl_iterator *iterator, const char *earlier, int in_step, char **state,
                                fl_error *err)
{
    return save(iterator, earlier, in_step, state, err);
}

static bool read_count(const fl_value *value, int64_t *count)
{
    return fl_value_as_int(value, count) && *count >= 0 && *count < FL_ENDLESS / 2;
}

static bool read_text(const fl_value *value, const char **text)
{
    *text = value ? value->text : NULL;
    return *text != NULL;
}

static bool read_place(const fl_value *root, saved *out)
{
    if (!read_text(fl_value_get(root, "held_by"), &out->held_by))
        return read_count(fl_value_get(root, "pass"), &out->shared.pass) &&
               read_count(fl_value_get(root, "position"), &out->shared.position) &&
               read_count(fl_value_get(root, "machines"), &out->shared.machines) &&
               out->shared.machines > 0 && out->shared.machines <= INT32_MAX;
    const fl_value *counts = fl_value_get(root, "progress"), *shard_id = fl_value_get(root, "shard_id");
    if (!counts || counts->kind != FL_VALUE_LIST || counts->count > FL_MAX_CURSORS)
        return false;
    FL_EACH (count, counts)
        if (!read_count(count, &out->position.progress.counts[out->depths++]))
            return false;
    return read_text(fl_value_get(root, "dealing"), &out->dealing) &&
           (!shard_id || read_count(shard_id, &out->shard_id));
}

/* From the last two items of a list. */
static bool read_lanes(const fl_value *count, fl_lanes *out)
{
    return count && count->next && read_count(count, &out->count) &&
           read_count(count->next, &out->machines) && out->count > 0 && out->count <= INT32_MAX &&
           out->machines > 0 && out->count % out->machines == 0;
}

static bool read_deals(const fl_value *list, fl_arena *arena, fl_shared_place *out)
{
    fl_deal *deals = fl_arena_new(arena, (size_t)list->count + 1, sizeof *deals);
    out->deals = deals;
    FL_EACH (item, list) {
        fl_deal *deal = deals ? &deals[out->deal_count++] : NULL;
        if (!deal || !read_count(item->first, &deal->start) || !read_lanes(item->first->next, &deal->lanes) ||
            (deal == deals ? deal->start != 0 : deal->start <= deal[-1].start) || deal->start > out->position)
            return false;
    }
    return list->kind == FL_VALUE_LIST;
}

static fl_status read_state(const fl_value *root, fl_arena *arena, saved *out, fl_error *err)
{
    int64_t version;
    *out = (saved){ .shard_id = -1 };
    if (!read_count(fl_value_get(root, "version"), &version))
        return fl_fail(err, FL_ERR_JOB, "this is not a state that feedline saved");
    if (version > FL_STATE_VERSION)
        return fl_fail(err, FL_ERR_JOB,
                       "the state has version %" PRId64 ", and this release reads up to %d; upgrade feedline",
                       version, FL_STATE_VERSION);
    fl_value_as_bool(fl_value_get(root, "filters_early"), &out->filters_early);
    fl_value_as_bool(fl_value_get(root, "as_released"), &out->as_released);
    fl_value_as_bool(fl_value_get(root, "any_ranks"), &out->suits_any_ranks);
    fl_value_as_bool(fl_value_get(root, "mix_tree"), &out->has_mix_tree);
    const fl_value *engine_seed = fl_value_get(root, "engine_seed");
    bool is_whole = version > 0 && (!engine_seed || read_count(engine_seed, &out->engine_seed)) &&
                    read_text(fl_value_get(root, "job"), &out->job) &&
                    read_count(fl_value_get(root, "epoch"), &out->position.epoch) &&
                    read_count(fl_value_get(root, "shards"), &out->shards) &&
                    read_count(fl_value_get(root, "batch_size"), &out->batch_size) && read_place(root, out);
    const fl_value *lanes = fl_value_get(root, "lanes"), *deals = fl_value_get(root, "deals");
    out->has_deals = deals != NULL;
    is_whole = is_whole && (!lanes || read_lanes(lanes->first, &out->lanes)) &&
               (!deals || read_deals(deals, arena, &out->shared));
    if (arena->failed)
        return fl_fail_memory(err);
    return is_whole ? FL_OK : fl_fail(err, FL_ERR_JOB, "the saved state is damaged");
}

static bool is_at_start(const saved *state)
{
    bool has_moved = state->shared.pass > 0 || state->shared.position > 0;
    for (int depth = 0; depth < state->depths; depth++)
        has_moved |= state->position.progress.counts[depth] > 0;
    return !has_moved;
}

/* The same ranks are promised the same batches, so for them another size is another job. */
static fl_status check_job(const fl_plan *plan, const fl_elastic *elastic, const saved *state, fl_error *err)
{
    if (strcmp(state->job, hash_text(plan->state_identity).text) != 0)
        return fl_fail(err, FL_ERR_JOB,
                       "the state was saved from another job or other files; restore those, or start afresh");
    if (state->batch_size != batch_size_of(elastic) && state->shards == plan->shards)
        return fl_fail(err, FL_ERR_JOB,
                       "the state was saved from another job, with a batch_size of %" PRId64
                       "; that may change only together with the number of shards",
                       state->batch_size);
    return FL_OK;
}

static bool is_dealt_alike(const fl_elastic *elastic, const saved *state)
{
    bool is_alike = false;
    for (size_t i = 0; i < (elastic->is_own ? FL_COUNT_OF(elastic->dealings) : 1); i++)
        is_alike |= strcmp(state->dealing, hash_text(elastic->dealings[i]).text) == 0;
    return is_alike;
}

/* Release 0.1 skipped the bad rows that such a cursor replaces, so its states have no count for one. */
static void add_stand_in_counts(const fl_plan *plan, saved *state)
{
    int64_t *counts = state->position.progress.counts;
    if (state->depths + __builtin_popcount(plan->stand_in_depths) != plan->executor.output->depth + 1)
        return;
    for (int depth = 0; depth <= plan->executor.output->depth; depth++) {
        if (!(plan->stand_in_depths >> depth & 1))
            continue;
        memmove(counts + depth + 1, counts + depth, (size_t)(state->depths++ - depth) * sizeof *counts);
        counts[depth] = 0;
    }
}

static fl_status check_ranks(const fl_plan *plan, const fl_elastic *elastic, const saved *state,
                             fl_error *err)
{
    const char *held_by = elastic->held_by ? elastic->held_by : state->held_by;
    const char *or_else = "or from a state saved between epochs";
    if (!held_by && state->batch_size != batch_size_of(elastic) && !elastic->batch_follows_base)
        return fl_fail(
            err, FL_ERR_JOB,
            "batch_size cannot change within an epoch, since %s counts batches; resume with %" PRId64 ", %s",
            elastic->base->node->def->name, state->batch_size, or_else);
    if ((state->lanes.count > 0) != plan->shuffles_by_blocks ||
        (state->shared.deal_count > 0 && !plan->lanes))
        return fl_fail(err, FL_ERR_JOB,
                       "the state's epoch was laid out for other storage than this; give the shuffle a `by` "
                       "from the start, or resume where the data lay, %s",
                       or_else);
    if (!held_by || (elastic->suits_any_ranks && state->suits_any_ranks &&
                     state->depths == plan->executor.output->depth + 1))
        return FL_OK;
    if (state->shards != plan->shards)
        return fl_fail(err, FL_ERR_JOB,
                       "the state was saved with %" PRId64 " shards and this job has %" PRId64
                       ", but its stage '%s' keeps an epoch on the ranks that began it%s; resume on %" PRId64
                       ", %s",
                       state->shards, plan->shards, held_by,
                       strcmp(held_by, "shard") == 0 ? ", since compressed files are dealt by block" : "",
                       state->shards, or_else);
    if (!elastic->held_by || !state->held_by || !is_dealt_alike(elastic, state))
        return fl_fail(err, FL_ERR_JOB,
                       "the shard has been moved or changed, which the stage '%s' does not allow within an "
                       "epoch; resume with the shard as it was, %s",
                       held_by, or_else);
    if (state->depths != plan->executor.output->depth + 1 || elastic->is_own != (state->shard_id >= 0))
        return fl_fail(err, FL_ERR_JOB, "the saved state is damaged");
    if (plan->own_counts == FL_ALL_COUNTS && state->shard_id != plan->shard_id)
        return fl_fail(err, FL_ERR_JOB,
                       "the state is shard %" PRId64 "'s and this is shard %" PRId64
                       ", but after '%s' each is at a place of its own; save a state on every rank",
                       state->shard_id, plan->shard_id, held_by);
    return FL_OK;
}

/* Changes the plan only if it succeeds. */
static fl_status find_position(fl_plan *plan, saved *state, fl_error *err)
{
    fl_elastic elastic = fl_elastic_of(plan);
    if (state->held_by)
        add_stand_in_counts(plan, state);
    fl_status status = identify(plan, &elastic, err);
    if (status == FL_OK)
        status = check_job(plan, &elastic, state, err);
    if (status == FL_OK && !is_at_start(state))
        status = check_ranks(plan, &elastic, state, err);
    if (status != FL_OK)
        return status;
    /* Without another rank's own counts, the later stages read the epoch again as far as theirs. */
    for (int i = 0; state->shard_id != plan->shard_id && i < plan->own_counts % FL_ALL_COUNTS; i++)
        state->position.progress.counts[i] = 0;
    if (state->held_by || is_at_start(state)) {
        fl_elastic_reset(plan);
        return FL_OK;
    }
    fl_place next = { state->position.epoch };
    status = fl_elastic_enter(plan, &elastic, state->shared, &next, err);
    state->position.progress.counts[0] = next.index;
    return status;
}

/* The rest of an epoch must be laid out as its start was. Gives NULL if the job does so anyway. */
static fl_status plan_as_saved(const fl_plan *plan, const saved *state, fl_plan **out, fl_error *err)
{
    const fl_environment *environment = &plan->environment;
    bool is_random = environment->random_orders + environment->random_ops + environment->calls > 0;
    fl_plan_choices choices = { state->engine_seed, state->shards == 1 && plan->shards == 1,
                                state->shard_id >= 0 && !state->filters_early, state->filters_early };
    /* Unshuffled rows had the same order on a single rank. */
    choices.orders_as_released = state->lanes.count == 0 && !state->has_deals &&
                                 (plan->shuffles_by_blocks || (plan->deals_by_blocks && state->shards > 1));
    choices.lanes = state->lanes;
    choices.needs_lanes = state->shared.deal_count > 0;
    choices.mixes_as_released = environment->has_large_mix && !state->has_mix_tree;
    bool differs =
        choices.orders_as_released || choices.mixes_as_released || (choices.needs_lanes && !plan->lanes) ||
        (choices.lanes.count > 0 && !fl_lanes_equal(choices.lanes, plan->shuffled_for)) ||
        (plan->has_early_filter ? choices.leaves_filters_in_place : choices.filters_for_one_rank) ||
        (is_random && state->engine_seed != fl_plan_engine_seed(plan));
    *out = NULL;
    return differs && (!is_at_start(state) || state->as_released) && !fl_source_is_read_once(plan->reader) &&
                   !plan->sink
               ? fl_plan_create_like(plan, choices, out, err)
               : FL_OK;
}

static fl_status restore(fl_iterator *iterator, const char *state, bool will_save, fl_error *err)
{
    fl_arena arena = { 0 };
    fl_value *root;
    const fl_value *own;
    saved found;
    fl_plan *other = NULL;
    char *kept = NULL;
    fl_status status = fl_iterator_check_use(iterator, err);
    if (status == FL_OK)
        status = fl_value_parse(&arena, "the saved state", state, strlen(state), &root, err);
    if (status == FL_OK)
        status = read_state(root, &arena, &found, err);
    if (status == FL_OK)
        status = fl_shared_state_pick(root, iterator->plan, will_save, &own, err);
    if (status == FL_OK && own != root)
        status = read_state(own, &arena, &found, err);
    if (status == FL_OK && iterator->plan->inbox)
        status = fl_value_to_exact_json(&arena, own, &kept, err);
    if (status == FL_OK)
        status = plan_as_saved(iterator->plan, &found, &other, err);
    if (status == FL_OK)
        status = find_position(other ? other : iterator->plan, &found, err);
    if (status == FL_OK)
        status = fl_iterator_move(iterator, found.position, other, err);
    else
        fl_plan_free(other);
    if (status == FL_OK && other)
        fl_elastic_reset(iterator->plan);
    if (status == FL_OK) {
        iterator->started_from = fl_shared_state_hash(own);
        free(iterator->restored);
        iterator->restored = kept;
    } else {
        free(kept);
    }
    fl_arena_free(&arena);
    return status;
}

fl_status fl_iterator_restore(fl_iterator *iterator, const char *state, fl_error *err)
{
    return restore(iterator, state, false, err);
}

fl_status fl_iterator_restore_shared(fl_iterator *iterator, const char *state, fl_error *err)
{
    return restore(iterator, state, true, err);
}

fl_status fl_iterator_seek(fl_iterator *iterator, int64_t epoch, int64_t batch, fl_error *err)
{
    if (fl_iterator_check_use(iterator, err) != FL_OK)
        return FL_ERR_USAGE;
    if (epoch < 0 || batch < 0 || FL_MAX(epoch, batch) >= FL_ENDLESS / 2)
        return fl_fail(err, FL_ERR_USAGE, "epochs and batches count from 0, and stay below 2^62");
    if (batch > 0 && !iterator->plan->whole)
        return fl_fail(
            err, FL_ERR_USAGE,
            "with a filter, skipped rows or a generator, only the start of an epoch can be sought; "
            "restore a saved state instead");
    fl_elastic_reset(iterator->plan);
    free(iterator->restored);
    iterator->restored = NULL;
    return fl_iterator_move(iterator, (fl_resume){ .epoch = epoch, .progress.counts[0] = batch }, NULL, err);
}

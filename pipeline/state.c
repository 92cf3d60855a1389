/* Saving an iterator's position, and moving it. A state holds counts, never rows. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "pipeline/iterator.h"
#include "pipeline/plan/fingerprint.h"

enum {
    STATE_VERSION = 1
};

static fl_phrase identity_text(const fl_plan *plan)
{
    fl_hash hash = fl_state_identity_of(&plan->job, plan->reader);
    fl_phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%016" PRIx64 "%016" PRIx64, hash.high, hash.low);
    return phrase;
}

fl_status fl_iterator_save(const fl_iterator *iterator, char **state, fl_error *err)
{
    const fl_plan *plan = iterator->plan;
    fl_arena arena = { 0 };
    fl_value *root = fl_value_add(&arena, NULL, NULL, FL_VALUE_MAP);
    fl_value_add_int(&arena, root, "version", STATE_VERSION);
    fl_value_add_text(&arena, root, "job", identity_text(plan).text);
    fl_value_add_int(&arena, root, "shards", plan->shards);
    fl_value_add_int(&arena, root, "epoch", iterator->position.epoch);
    fl_value *counts = fl_value_add(&arena, root, "progress", FL_VALUE_LIST);
    for (int depth = 0; depth <= plan->output->depth; depth++)
        fl_value_add_int(&arena, counts, NULL, iterator->position.progress.counts[depth]);
    fl_status status = fl_value_to_json(&arena, root, state, err);
    fl_arena_free(&arena);
    return status;
}

static bool read_count(const fl_value *value, int64_t *count)
{
    return fl_value_as_int(value, count) && *count >= 0 && *count < FL_ENDLESS / 2;
}

static fl_status read_position(const fl_plan *plan, const fl_value *root, fl_resume *position, fl_error *err)
{
    const fl_value *job = fl_value_get(root, "job"), *counts = fl_value_get(root, "progress");
    int64_t version, shards;
    if (!read_count(fl_value_get(root, "version"), &version) || version != STATE_VERSION || !job ||
        !job->text)
        return fl_fail(err, FL_ERR_JOB, "this is not a saved state of version %d", STATE_VERSION);
    if (strcmp(job->text, identity_text(plan).text) != 0)
        return fl_fail(err, FL_ERR_JOB,
                       "the state was saved from another job or other files; restore those, or start afresh");
    bool is_whole = counts && counts->count == plan->output->depth + 1 &&
                    read_count(fl_value_get(root, "shards"), &shards) &&
                    read_count(fl_value_get(root, "epoch"), &position->epoch);
    int64_t *count = position->progress.counts;
    for (const fl_value *value = is_whole ? counts->first : NULL; value; value = value->next)
        is_whole &= read_count(value, count++);
    if (!is_whole)
        return fl_fail(err, FL_ERR_JOB, "the saved state is damaged");
    if (shards != plan->shards)
        return fl_fail(err, FL_ERR_JOB,
                       "the state was saved with %" PRId64 " shards, and this job has %" PRId64, shards,
                       plan->shards);
    return FL_OK;
}

fl_status fl_iterator_restore(fl_iterator *iterator, const char *state, fl_error *err)
{
    fl_arena arena = { 0 };
    fl_value *root;
    fl_resume position = { 0 };
    fl_status status = fl_value_parse(&arena, "the saved state", state, strlen(state), &root, err);
    if (status == FL_OK)
        status = read_position(iterator->plan, root, &position, err);
    if (status == FL_OK)
        status = fl_iterator_move(iterator, position, err);
    fl_arena_free(&arena);
    return status;
}

fl_status fl_iterator_seek(fl_iterator *iterator, int64_t epoch, int64_t batch, fl_error *err)
{
    if (epoch < 0 || batch < 0 || FL_MAX(epoch, batch) >= FL_ENDLESS / 2)
        return fl_fail(err, FL_ERR_USAGE, "epochs and batches count from 0, and stay below 2^62");
    if (batch > 0 && !iterator->plan->whole)
        return fl_fail(
            err, FL_ERR_USAGE,
            "with a filter, skipped rows or a generator, only the start of an epoch can be sought; "
            "restore a saved state instead");
    return fl_iterator_move(iterator, (fl_resume){ .epoch = epoch, .progress.counts[0] = batch }, err);
}

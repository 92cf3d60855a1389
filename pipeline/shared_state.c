#include "pipeline/shared_state.h"

#include <inttypes.h>
#include <string.h>

static bool is_place_key(const char *key)
{
    return strcmp(key, "version") != 0 && strcmp(key, "ranks") != 0;
}

fl_hash fl_shared_state_hash(const fl_value *state)
{
    fl_hash hash = { 0 };
    fl_hash_text(&hash, state->text);
    FL_EACH (child, state) {
        if (child->key && !is_place_key(child->key))
            continue;
        fl_hash inner = fl_shared_state_hash(child);
        fl_hash_text(&hash, child->key);
        fl_hash_bytes(&hash, &inner, sizeof inner);
    }
    return hash;
}

typedef struct ranks {
    int64_t count;
    const char *began;
    const fl_value *states; /* NULL if the file has none, or they are damaged. */
    bool in_step;
} ranks;

static ranks ranks_of(const fl_value *root)
{
    const fl_value *map = fl_value_get(root, "ranks"), *began = fl_value_get(map, "began");
    ranks found = { 0, began ? began->text : NULL, fl_value_get(map, "states"),
                    fl_value_get(map, "in_step") != NULL };
    bool is_sound = fl_value_as_int(fl_value_get(map, "count"), &found.count) && found.began &&
                    found.states && found.states->kind == FL_VALUE_MAP;
    return is_sound ? found : (ranks){ 0 };
}

static fl_phrase key_of(const fl_plan *plan)
{
    return fl_phrase_of("%" PRId64, plan->environment.process.id);
}

/* The state that all the ranks have, or NULL. */
static const fl_value *common_state(const fl_value *root, const fl_value *states, int64_t count)
{
    const fl_value *first = states->first && states->count == count ? states->first : root;
    FL_EACH (state, states)
        if (!fl_hash_equal(fl_shared_state_hash(state), fl_shared_state_hash(first)))
            return NULL;
    return first;
}

fl_status fl_shared_state_pick(const fl_value *root, const fl_plan *plan, bool will_save,
                               const fl_value **out, fl_error *err)
{
    *out = root;
    if (!fl_value_get(root, "ranks"))
        return FL_OK;
    ranks all = ranks_of(root);
    if (!all.states)
        return fl_fail(err, FL_ERR_JOB, "the saved state is damaged");
    const fl_value *own = fl_value_get(all.states, key_of(plan).text);
    const fl_value *common = common_state(root, all.states, all.in_step ? all.states->count : all.count);
    *out = all.count != plan->environment.process.count ? common
           : own                                        ? own
           : common && !will_save                       ? common
                                                        : root;
    if (!*out)
        return fl_fail(err, FL_ERR_JOB,
                       "the state was saved by %" PRId64
                       " ranks that had stopped at different places; resume on %" PRId64
                       ", and change their number once they have finished an epoch",
                       all.count, all.count);
    return FL_OK;
}

static fl_value *copy_place(fl_arena *arena, const fl_value *state)
{
    fl_value *copy = fl_value_add(arena, NULL, NULL, FL_VALUE_MAP);
    fl_value_add_int(arena, copy, "version", FL_STATE_VERSION);
    FL_EACH (child, state)
        if (is_place_key(child->key))
            fl_value_add_copy(arena, copy, child->key, child);
    return copy;
}

static bool has_same_job(const fl_value *a, const fl_value *b)
{
    const fl_value *job = fl_value_get(a, "job");
    return job && job->text && strcmp(job->text, fl_value_get(b, "job")->text) == 0;
}

const fl_value *fl_shared_state_merge(const fl_plan *plan, fl_hash start, const fl_value *earlier,
                                      const fl_value *own, bool in_step, fl_arena *arena)
{
    fl_phrase began = fl_phrase_of("%016" PRIx64, start.low), key = key_of(plan);
    const fl_value *found = NULL;
    ranks all = ranks_of(earlier);
    bool is_job = earlier && has_same_job(earlier, own);
    /* The ranks that have not saved yet may not even have read it yet. */
    bool was_resumed = is_job && fl_shared_state_pick(earlier, plan, true, &found, NULL) == FL_OK &&
                       fl_hash_equal(fl_shared_state_hash(found), start);
    bool has_others = is_job && all.states && all.count == plan->environment.process.count &&
                      (was_resumed || strcmp(all.began, began.text) == 0);
    /* The only one that has ever saved speaks for all. */
    if (has_others && !was_resumed && all.states->count == 1 && fl_value_get(all.states, key.text))
        has_others = false;

    bool speaks_for_all = in_step && !fl_value_get(own, "shard_id");
    if (!has_others && !was_resumed && speaks_for_all)
        return own;
    /* A plain state may be that of ranks which came to their end before this one was stopped. */
    bool has_base = has_others || (is_job && !all.states && !in_step);

    fl_value *root = copy_place(arena, has_base ? earlier : was_resumed ? found : own);
    fl_value *map = fl_value_add(arena, root, "ranks", FL_VALUE_MAP);
    fl_value_add_int(arena, map, "count", plan->environment.process.count);
    fl_value_add_text(arena, map, "began", has_others ? all.began : began.text);
    if (speaks_for_all && (!has_others || all.in_step))
        fl_value_add_int(arena, map, "in_step", 1);
    fl_value *states = fl_value_add(arena, map, "states", FL_VALUE_MAP);
    for (const fl_value *state = has_others ? all.states->first : NULL; state; state = state->next)
        if (strcmp(state->key, key.text) != 0)
            fl_value_add_copy(arena, states, state->key, state);
    const char *own_key = fl_arena_printf(arena, "%s", key.text);
    fl_value_add_copy(arena, states, own_key, own);
    if (arena->failed)
        return own;
    int64_t count = plan->environment.process.count;
    return states->count == count && common_state(root, states, count) ? own : root;
}

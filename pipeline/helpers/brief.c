#include "pipeline/helpers/brief.h"

#include <inttypes.h>
#include <string.h>

#include "pipeline/plan/fingerprint.h"

#define VERSION 1

/* Most of it is found once, since that reads the whole listing. */
static fl_status identify(fl_plan *plan, fl_phrase *text, fl_error *err)
{
    fl_status status = fl_hash_equal(plan->shared_identity, (fl_hash){ 0 })
                           ? fl_shared_identity_of(&plan->job, plan->reader, &plan->shared_identity, err)
                           : FL_OK;
    fl_hash hash = plan->shared_identity;
    const int64_t layout[] = { plan->shards, plan->shard_id, plan->helped_batch != NULL,
                               (int64_t)plan->environment.seed, (int64_t)plan->environment.order_seed };
    fl_hash_bytes(&hash, layout, sizeof layout);
    *text = fl_phrase_of("%016" PRIx64 "%016" PRIx64, hash.high, hash.low);
    return status;
}

fl_status fl_brief_print(fl_plan *plan, const char *state, char **json, fl_error *err)
{
    fl_phrase identity;
    fl_status status = identify(plan, &identity, err);
    if (status != FL_OK)
        return status;
    fl_arena arena = { 0 };
    fl_value root = { FL_VALUE_MAP };
    fl_value_add_int(&arena, &root, "version", VERSION);
    fl_value_add_int(&arena, &root, "rank", plan->ranks.rank);
    fl_value_add_int(&arena, &root, "ranks", plan->ranks.count);
    fl_value_add_int(&arena, &root, "local_ranks", plan->ranks.local_count);
    fl_value_add_text(&arena, &root, "plan", identity.text);
    if (state)
        fl_value_add_text(&arena, &root, "state", state);
    status = fl_value_to_exact_json(&arena, &root, json, err);
    fl_arena_free(&arena);
    return status;
}

static bool read_int(const fl_value *root, const char *key, int *out)
{
    int64_t number;
    bool is_read = fl_value_as_int(fl_value_get(root, key), &number) && number >= 0 && number <= INT32_MAX;
    *out = is_read ? (int)number : 0;
    return is_read;
}

fl_status fl_brief_parse(const char *json, fl_arena *arena, fl_brief *out, fl_error *err)
{
    fl_value *root;
    fl_status status = fl_value_parse(arena, NULL, json, strlen(json), &root, NULL);
    if (status == FL_ERR_NO_MEMORY)
        return fl_fail_memory(err);
    int version;
    root = status == FL_OK ? root : NULL;
    const fl_value *plan = fl_value_get(root, "plan"), *state = fl_value_get(root, "state");
    *out = (fl_brief){ .plan = plan ? plan->text : NULL, .state = state ? state->text : NULL };
    if (read_int(root, "version", &version) && version == VERSION && read_int(root, "rank", &out->rank) &&
        read_int(root, "ranks", &out->ranks) && read_int(root, "local_ranks", &out->local_ranks) &&
        out->rank < out->ranks && out->plan)
        return FL_OK;
    return fl_fail(
        err, FL_ERR_USAGE,
        "this is no brief that this release has given; install the same feedline on every machine");
}

fl_status fl_brief_check(const fl_brief *brief, fl_plan *plan, fl_error *err)
{
    fl_phrase own;
    fl_status status = identify(plan, &own, err);
    return status == FL_OK && strcmp(own.text, brief->plan) != 0 ? fl_refuse_other_plan(err) : status;
}

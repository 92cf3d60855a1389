#include "pipeline/plan/fingerprint.h"

#include <stdio.h>
#include <string.h>

#include "model/order.h"
#include "pipeline/job/node_text.h"
#include "pipeline/job/nodes.h"

static bool is_the_shard(const fl_def *def)
{
    return def->order && def->order->is_the_shard;
}

static bool changes_no_row(const fl_def *def)
{
    return def->role == FL_ROLE_CACHE || def->observes || is_the_shard(def);
}

/* A cached row must not outlive the code that made it. */
static void hash_node(const fl_node *node, bool with_listing, fl_hash *hash)
{
    const fl_def *def = node->def;
    /* No shard comes before a cache, but one with its own numbers picks an output's rows. */
    if (is_the_shard(def) ? fl_written_share(node).is_automatic : changes_no_row(def))
        return;
    fl_hash_text(hash, def->name);
    fl_hash_number(hash, def->version);
    fl_hash_text(hash, def->library_versions ? def->library_versions() : NULL);
    fl_hash_number(hash, node->with_index);
    fl_hash_text(hash, node->key);
    fl_hash_text(hash, node->column);
    for (int i = 0; i < node->columns.count; i++)
        fl_hash_text(hash, node->columns.values[i]);
    for (const fl_param *param = def->params; param && param->name; param++) {
        if (param->is_addition && (param->incidental || !(node->written >> (param - def->params) & 1)))
            continue;
        if (param->lists_rows && !with_listing)
            continue;
        fl_param_hash(param, node->params, hash);
        fl_nodes children = fl_node_children(node, param);
        for (int i = 0; i < children.count; i++)
            hash_node(&children.nodes[i], with_listing, hash);
        fl_hash_text(hash, param->name);
    }
}

/* By the columns that it reads, so that naming the first one is the same as leaving it out. */
static void hash_link(const fl_link *link, fl_hash *hash)
{
    fl_node node = *link->node;
    if (node.def->inputs != FL_EVERY_COLUMN && node.def->inputs != FL_OWN_COLUMNS) {
        node.column = NULL;
        node.columns.count = 0;
        for (int i = 0; i < link->binding.in.count; i++)
            fl_hash_text(hash, link->binding.in.columns[i].name);
    }
    hash_node(&node, true, hash);
}

static void add_note(fl_steps *notes, const fl_node *node, fl_hash hash)
{
    struct fl_step_note *note = &notes->each[FL_MIN(notes->count, FL_MAX_STEPS - 1)];
    bool has_place = notes->count < FL_MAX_STEPS;
    notes->count += has_place;
    note->hash = fl_key(note->hash, hash.low);
    snprintf(note->text, sizeof note->text, "%.*s", (int)sizeof note->text - 1,
             has_place ? fl_node_text(node).text : "...");
}

fl_cache_identity fl_cache_identity_of(const fl_node *reader, const fl_chain *ops, const fl_source *source)
{
    fl_cache_identity identity = { .ops = *ops, .notes.reader_is_data = fl_node_function(reader) != NULL };
    hash_node(reader, true, &identity.steps);
    hash_node(reader, false, &identity.kin);
    add_note(&identity.notes, reader, identity.kin);
    for (const fl_link *link = ops->links; link && link < ops->links + ops->count; link++) {
        fl_hash own = { 0 };
        hash_link(link, &own);
        hash_link(link, &identity.steps);
        fl_hash_bytes(&identity.kin, &own, sizeof own);
        add_note(&identity.notes, link->node, own);
    }
    identity.family = identity.steps;
    char name[4096];
    fl_source_name(source, name, sizeof name);
    fl_hash_text(&identity.family, name);
    return identity;
}

fl_hash fl_output_identity_of(const fl_node *job)
{
    fl_hash hash = { 0 };
    hash_node(job, true, &hash);
    return hash;
}

/*
 * A state must still open after an upgrade. So its hash has no versions, and takes in only the parameters
 * that differ from their defaults, by name and in no order. tests/pipeline/test_stored_states.py holds it to
 * that.
 */
typedef struct state_hasher {
    fl_arena arena;
    const fl_node *last_batch;
    fl_status status;
    fl_error *err;
} state_hasher;

static fl_hash hash_of_value(const fl_param *param, const void *params)
{
    fl_hash hash = { 0 };
    fl_param_hash(param, params, &hash);
    return hash;
}

static fl_hash hash_of_default(state_hasher *hasher, const fl_param *param)
{
    void *params = fl_arena_new(&hasher->arena, 1, param->struct_size);
    fl_value *preset;
    fl_status status = params ? FL_OK : fl_fail_memory(hasher->err);
    if (status == FL_OK && param->preset)
        status = fl_value_parse(&hasher->arena, param->name, param->preset, strlen(param->preset), &preset,
                                hasher->err);
    if (status == FL_OK && param->preset)
        status = fl_param_read(param, preset, &hasher->arena, params, hasher->err);
    if (status != FL_OK)
        hasher->status = status;
    return status == FL_OK ? hash_of_value(param, params) : (fl_hash){ 0 };
}

static void add_setting(fl_hash *sum, const char *name, fl_hash value, fl_hash preset)
{
    if (fl_hash_equal(value, preset))
        return;
    fl_hash_text(&value, name);
    *sum = (fl_hash){ sum->low + value.low, sum->high + value.high };
}

static void hash_settings(state_hasher *hasher, const fl_node *node, fl_hash *hash)
{
    const fl_def *def = node->def;
    if (changes_no_row(def))
        return;
    fl_hash sum = { 0 };
    const fl_param *implicit = fl_implicit_param(def);
    if (implicit)
        add_setting(&sum, implicit->name, hash_of_value(implicit, node), hash_of_default(hasher, implicit));
    bool is_last_batch = hasher->last_batch && node->params == hasher->last_batch->params;
    for (const fl_param *param = def->params; param && param->name; param++) {
        fl_nodes children = fl_node_children(node, param);
        fl_hash nested = { 0 };
        for (int i = 0; i < children.count; i++)
            hash_settings(hasher, &children.nodes[i], &nested);
        if (param->kind >= FL_KIND_STAGES)
            add_setting(&sum, param->name, nested, (fl_hash){ 0 });
        else if (!param->per_rank && !param->only_refuses &&
                 !(is_last_batch && strcmp(param->name, "batch_size") == 0))
            add_setting(&sum, param->name, hash_of_value(param, node->params),
                        hash_of_default(hasher, param));
    }
    fl_hash_text(hash, def->name);
    fl_hash_text(hash, node->key);
    fl_hash_bytes(hash, &sum, sizeof sum);
}

fl_status fl_state_identity_of(const fl_node *job, const fl_node *last_batch, const fl_source *reader,
                               fl_hash *out, fl_error *err)
{
    state_hasher hasher = { .last_batch = last_batch, .err = err };
    fl_hash hash = { 0 };
    hash_settings(&hasher, job, &hash);
    fl_arena_free(&hasher.arena);
    fl_source_identity(reader, FL_IDENTITY_LISTING, &hash);
    if (hasher.status == FL_OK)
        *out = hash;
    return hasher.status;
}

static bool add_versions(const fl_node *node, const void *hash)
{
    const fl_def *def = node->def;
    if (!changes_no_row(def)) {
        fl_hash_number(*(fl_hash *const *)hash, def->version);
        fl_hash_text(*(fl_hash *const *)hash, def->library_versions ? def->library_versions() : NULL);
    }
    return false;
}

fl_status fl_shared_identity_of(const fl_node *job, const fl_source *reader, fl_hash *out, fl_error *err)
{
    fl_status status = fl_state_identity_of(job, NULL, reader, out, err);
    if (status == FL_OK)
        fl_node_find(job, add_versions, &out);
    return status;
}

fl_status fl_refuse_other_plan(fl_error *err)
{
    return fl_fail(
        err, FL_ERR_JOB,
        "this machine has another job, other files or other codecs than the one that shares out the "
        "work; give all of them the same data, and the same build of feedline");
}

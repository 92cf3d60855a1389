#include "pipeline/plan/fingerprint.h"

#include "pipeline/stages/stages.h"

static void hash_node(const fl_node *node, fl_identity kind, fl_hash *hash)
{
    const fl_def *def = node->def;
    if (def->role == FL_ROLE_CACHE || def->observes || def == &fl_stage_shard)
        return;
    fl_hash_text(hash, def->name);
    /* A state must still open after an upgrade; a cached row must not outlive the code that made it. */
    if (kind == FL_IDENTITY_CONTENT) {
        fl_hash_number(hash, def->version);
        fl_hash_text(hash, def->library_versions ? def->library_versions() : NULL);
    }
    fl_hash_number(hash, node->with_index);
    fl_hash_text(hash, node->key);
    fl_hash_text(hash, node->column);
    for (int i = 0; i < node->columns.count; i++)
        fl_hash_text(hash, node->columns.values[i]);
    for (const fl_param *param = def->params; param && param->name; param++) {
        fl_param_hash(param, node->params, hash);
        fl_nodes children = fl_node_children(node, param);
        for (int i = 0; i < children.count; i++)
            hash_node(&children.nodes[i], kind, hash);
        fl_hash_text(hash, param->name);
    }
}

fl_cache_identity fl_cache_identity_of(const fl_node *reader, fl_nodes ops, const fl_source *source)
{
    fl_hash steps = { 0 };
    hash_node(reader, FL_IDENTITY_CONTENT, &steps);
    for (int i = 0; i < ops.count; i++)
        hash_node(&ops.nodes[i], FL_IDENTITY_CONTENT, &steps);
    fl_cache_identity identity = { steps, steps };
    fl_source_identity(source, FL_IDENTITY_CONTENT, &identity.fingerprint);
    char name[4096];
    fl_source_describe(source, -1, name, sizeof name);
    fl_hash_text(&identity.lineage, name);
    return identity;
}

fl_hash fl_state_identity_of(const fl_node *job, const fl_source *reader)
{
    fl_hash hash = { 0 };
    hash_node(job, FL_IDENTITY_LISTING, &hash);
    fl_source_identity(reader, FL_IDENTITY_LISTING, &hash);
    return hash;
}

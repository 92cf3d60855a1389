/* The op amends nothing, so its input arrives rendered: decoded once, however many views then read it. */
#include <inttypes.h>

#include "ops/chain.h"

typedef struct view_params {
    fl_nodes stages;
    int64_t count;
} view_params;

typedef struct views_params {
    fl_nodes views;
} views_params;

typedef struct views {
    fl_nodes entries;
    fl_chain chains[];
} views;

static fl_status bind_view(fl_chain *chain, const fl_node *entry, fl_binding *binding, fl_error *err)
{
    const view_params *p = entry->params;
    fl_arena *arena = &binding->environment->arena;
    fl_status status = fl_chain_bind(chain, p->stages, &binding->in, NULL, binding->environment, err);
    if (status != FL_OK)
        return status;
    if (chain->schema.count != 1)
        return fl_fail(err, FL_ERR_JOB, "its stages leave %d columns; they must leave one",
                       chain->schema.count);
    if (binding->out.count + p->count > FL_MAX_COLUMNS)
        return fl_fail(err, FL_ERR_JOB, "the views would pass the limit of %d columns; lower `count`",
                       FL_MAX_COLUMNS);
    binding->drops |= chain->drops;
    binding->moves_pixels |= chain->moves_pixels;
    for (int64_t i = 0; i < p->count && status == FL_OK; i++) {
        const char *name = p->count > 1 ? fl_arena_printf(arena, "%s_%" PRId64, entry->key, i) : entry->key;
        status = name ? fl_schema_add_like(&binding->out, arena, name, chain->schema.columns, err)
                      : fl_fail_memory(err);
    }
    return status;
}

static fl_status views_bind(const void *params, fl_binding *binding, fl_error *err)
{
    fl_nodes entries = ((const views_params *)params)->views;
    if (entries.count == 0)
        return fl_fail(err, FL_ERR_JOB, "there are no views; name some, as in {NAME: {stages: [...]}}");
    views *self = fl_arena_new(&binding->environment->arena, 1,
                               sizeof *self + (size_t)entries.count * sizeof(fl_chain));
    if (!self)
        return fl_fail_memory(err);
    self->entries = entries;
    binding->state = self;
    binding->out.count = 0;
    for (int i = 0; i < entries.count; i++) {
        fl_status status = bind_view(&self->chains[i], &entries.nodes[i], binding, err);
        if (status != FL_OK) {
            fl_error_prefix(err, "view '%s'", entries.nodes[i].key);
            return status;
        }
    }
    return FL_OK;
}

static fl_status views_apply(const void *state, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    const views *self = state;
    uint64_t row_key = context->row_key;
    fl_status status = FL_OK;
    for (int i = 0; i < self->entries.count; i++) {
        const view_params *p = self->entries.nodes[i].params;
        for (int64_t copy = 0; copy < p->count && status == FL_OK; copy++) {
            /* The copies of a view share their ops, so only the key sets their draws apart. */
            context->row_key = fl_key(row_key, (uint64_t)copy);
            status = fl_chain_run_nested(&self->chains[i], in, out++, context);
        }
    }
    context->row_key = row_key;
    return status;
}

static const fl_def view_entry = {
    .role = FL_ROLE_ENTRY,
    .name = "view",
    .params =
        (const fl_param[]){
            FL_PARAM(STAGES, view_params, stages, .required = true,
                     .help = "The ops that make this view. They see only the one column."),
            FL_PARAM(INT, view_params, count, .preset = "1", .min = 1, .max = 256,
                     .help = "How many to make. Above 1, the columns are NAME_0, NAME_1 and so on."),
            { 0 },
        },
};

const fl_def fl_op_views = {
    .name = "views",
    .summary = "Make several augmentations of one image, each with its own random draws, as SimCLR and DINO "
               "need. The image is decoded once. The views replace its column, and come first in the row.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(TABLE, views_params, views, .required = true, .entry = &view_entry,
                     .help =
                         "Each view by the name of its column, as in {global: {count: 2, stages: [...]}}."),
            { 0 },
        },
    .bind = views_bind,
    .apply = views_apply,
};

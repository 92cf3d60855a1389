#include "ops/chain.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "ops/annotations/keeping.h"
#include "ops/array/shapes.h"
#include "ops/checks.h"
#include "ops/view/view.h"

static bool reads_slot(const fl_link *link, int slot)
{
    for (int i = 0; i < link->binding.in.count; i++)
        if (link->binding.slots[i] == slot)
            return true;
    return false;
}

static bool keeps_places(const fl_link *link)
{
    return link->binding.out.count == link->binding.in.count;
}

static int output_slot(const fl_link *link, int output)
{
    return keeps_places(link) ? link->binding.slots[output] : output;
}

static fl_status take_every_column(fl_binding *binding, fl_error *err)
{
    const fl_schema *row = binding->row;
    fl_arena *arena = &binding->environment->arena;
    binding->in = binding->out = *row;
    binding->out.columns = fl_arena_new(arena, (size_t)row->count, sizeof(fl_column));
    binding->slots = fl_arena_new(arena, (size_t)row->count, sizeof *binding->slots);
    if (!binding->out.columns || !binding->slots)
        return fl_fail_memory(err);
    for (int slot = 0; slot < row->count; slot++) {
        binding->slots[slot] = slot;
        binding->out.columns[slot] = row->columns[slot];
    }
    int slot;
    return binding->node->column ? fl_schema_find(row, binding->node->column, &slot, err) : FL_OK;
}

static fl_status choose_inputs(fl_binding *binding, fl_error *err)
{
    const fl_node *node = binding->node;
    const fl_schema *row = binding->row;
    if (node->def->inputs == FL_EVERY_COLUMN || node->def->inputs == FL_OWN_COLUMNS)
        return take_every_column(binding, err);
    int count = FL_MAX(FL_MAX(node->def->inputs, node->columns.count), 1);
    if (count > row->count && node->columns.count == 0)
        return fl_fail(err, FL_ERR_JOB, "it needs %d columns, and there are only %d", count, row->count);
    binding->in = binding->out = (fl_schema){ .batch_rank = row->batch_rank };
    const char *only = node->column ? node->column : count == 1 ? binding->default_column : NULL;
    fl_status status = FL_OK;
    for (int i = 0; i < count && status == FL_OK; i++)
        status = fl_bind_input(binding,
                               node->columns.count ? node->columns.values[i]
                               : only              ? only
                                                   : row->columns[i].name,
                               err);
    return status;
}

static fl_status check_names(const fl_link *link, const fl_schema *schema, fl_error *err)
{
    if (schema->count > FL_MAX_COLUMNS)
        return fl_fail(err, FL_ERR_JOB, "there would be more columns than the limit of %d", FL_MAX_COLUMNS);
    for (int i = 0; i < link->binding.out.count; i++) {
        const char *name = link->binding.out.columns[i].name;
        int first = fl_schema_slot(schema, name);
        if (fl_schema_slot(&(fl_schema){ schema->count - first - 1, schema->columns + first + 1 }, name) >= 0)
            return fl_fail(err, FL_ERR_JOB, "there would be two columns named '%s'; choose another name",
                           name);
    }
    return FL_OK;
}

/* Turn the `count` entries before the link into those after it: columns at planning, tensors later. */
static int merge(const fl_link *link, const void *before, int count, const void *outputs, size_t size,
                 void *after)
{
    int total = link->binding.out.count;
    if (keeps_places(link)) {
        if (after != before)
            memcpy(after, before, (size_t)count * size);
        for (int i = 0; i < total; i++)
            memcpy((char *)after + (size_t)link->binding.slots[i] * size,
                   (const char *)outputs + (size_t)i * size, size);
        return count;
    }
    memcpy(after, outputs, (size_t)total * size);
    for (int slot = 0; slot < count; slot++)
        if (!reads_slot(link, slot))
            memcpy((char *)after + (size_t)total++ * size, (const char *)before + (size_t)slot * size, size);
    return total;
}

static void add_advice(const fl_link *link, fl_error *err)
{
    if (link->advice)
        fl_error_prefix(err, "%s", link->advice);
}

/* Whether an op may hand on input columns unchanged. Those keep their lineage. */
static bool passes_columns_on(const fl_def *def)
{
    bool holds_ops = false;
    for (const fl_param *param = def->params; param && param->name; param++)
        holds_ops |= param->kind == FL_KIND_STAGES;
    return holds_ops || def->moves_only || def->drops || def->observes;
}

static fl_status trace_outputs(fl_binding *binding, fl_error *err)
{
    const fl_def *def = binding->node->def;
    fl_lineage lineage = { .is_random = def->random, .is_opaque = def->declared_version != NULL };
    for (int i = 0; i < binding->in.count; i++)
        fl_lineage_join(&lineage, binding->in.columns[i].lineage);
    fl_status status = FL_OK;
    for (int i = 0; i < binding->out.count && status == FL_OK; i++)
        if (!binding->out.columns[i].lineage || !passes_columns_on(def))
            status =
                fl_column_set_lineage(&binding->out.columns[i], lineage, &binding->environment->arena, err);
    return status;
}

/* An op that names its outputs anew, as a function does, keeps the roles of those whose names stay. */
static void keep_roles(fl_binding *binding)
{
    for (const fl_column *in = binding->in.columns; in < binding->in.columns + binding->in.count; in++) {
        int slot = in->role ? fl_schema_slot(&binding->out, in->name) : -1;
        if (slot >= 0) {
            binding->out.columns[slot].role = in->role;
            binding->out.columns[slot].parent = in->parent;
            binding->out.columns[slot].is_detachable = in->is_detachable;
        }
    }
}

/* An image op would take a list's values for one image, or one file. */
static fl_status refuse_lists(const fl_binding *binding, fl_error *err)
{
    const fl_def *def = binding->node->def;
    for (int i = 0; i < binding->in.count && !def->general && !def->drops && !def->declared_version; i++) {
        const fl_column *column = &binding->in.columns[i];
        int slot = fl_schema_child(binding->row, column->name, FL_COLUMN_OFFSETS);
        const fl_column *offsets = slot >= 0 ? &binding->row->columns[slot] : NULL;
        if (offsets && fl_schema_slot(&binding->in, offsets->name) < 0 &&
            (!offsets->is_detachable || def->amends & FL_AMENDS_DECODE))
            return fl_fail(err, FL_ERR_JOB, "column '%s' holds lists; add decode or pad_lists before it",
                           column->name);
    }
    return FL_OK;
}

typedef struct fl_touched_group {
    struct fl_touched_group *next;
    const char *name;
    fl_group group; /* In the row after the link. */
} fl_touched_group;

static void find_touched_groups(fl_link *link, const fl_schema *after, fl_arena *arena)
{
    for (int i = 0; i < link->binding.out.count; i++) {
        int slot = output_slot(link, i);
        for (int level = 0; level < FL_MAX_DEPTH && after->columns[slot].role; level++)
            slot = fl_schema_slot(after, after->columns[slot].parent);
        const fl_group group = fl_schema_firm_group(after, slot);
        fl_touched_group *touched =
            group.depth > 0 || group.validity >= 0 ? fl_arena_new(arena, 1, sizeof *touched) : NULL;
        if (touched) {
            *touched = (fl_touched_group){ link->touched, after->columns[slot].name, group };
            link->touched = touched;
        }
    }
}

static fl_status bind_link(fl_link *link, fl_schema *schema, const char *default_column,
                           fl_environment *environment, fl_error *err)
{
    const fl_def *def = link->node->def;
    fl_arena *arena = &environment->arena;
    fl_binding *binding = &link->binding;
    *binding = (fl_binding){ .node = link->node,
                             .environment = environment,
                             .default_column = default_column,
                             .row = schema,
                             .state = link->node->params,
                             .drops = def->drops,
                             .amends = def->amends,
                             .takes_pending = def->moves_only };
    if (def->state_size && !(binding->state = binding->own = fl_arena_new(arena, 1, def->state_size)))
        return fl_fail_memory(err);
    if (def->random)
        link->random_key = fl_key(environment->seed, (uint64_t)environment->random_ops++);
    fl_status status = choose_inputs(binding, err);
    if (status == FL_OK && def->amends & FL_AMENDS_DECODE)
        link->advice = fl_advise_on_images(schema, binding->slots[0], arena);
    if (status == FL_OK && def->bind) {
        link->frames = fl_frames_hide(binding);
        status = fl_frames_restore(&link->frames, binding, def->bind(link->node->params, binding, err), err);
    }
    if (status == FL_OK && def->type_rule)
        status = fl_bind_by_rule(def->type_rule, binding, err);
    if (status == FL_OK)
        status = refuse_lists(binding, err);
    if (status == FL_OK)
        status = fl_refuse_leaving_annotations(binding, err);
    if (status == FL_OK)
        status = trace_outputs(binding, err);
    if (status != FL_OK)
        return status;
    if (!passes_columns_on(def))
        keep_roles(binding);
    link->is_final = fl_arena_new(arena, (size_t)binding->out.count, sizeof *link->is_final);
    fl_column *columns =
        fl_arena_new(arena, (size_t)schema->count + (size_t)binding->out.count, sizeof *columns);
    if (arena->failed)
        return fl_fail_memory(err);
    schema->count =
        merge(link, schema->columns, schema->count, binding->out.columns, sizeof *columns, columns);
    schema->columns = columns;
    status = check_names(link, schema, err);
    fl_carry_annotations(binding, schema);
    fl_schema_detach_strays(schema);
    if (status == FL_OK && !def->moves_only && !def->drops && !def->observes)
        find_touched_groups(link, schema, arena);
    return arena->failed ? fl_fail_memory(err) : status;
}

static void mark_final_outputs(fl_chain *chain)
{
    for (fl_link *link = chain->links, *end = link + chain->count; link < end; link++) {
        for (int i = 0; i < link->binding.out.count; i++) {
            const fl_link *later = link + 1;
            while (later < end && keeps_places(later) && !reads_slot(later, output_slot(link, i)))
                later++;
            link->is_final[i] = later == end;
        }
    }
}

fl_status fl_chain_bind(fl_chain *chain, fl_nodes ops, const fl_schema *schema, const char *default_column,
                        fl_environment *environment, fl_error *err)
{
    const char *fusion = getenv("FEEDLINE_FUSION");
    *chain = (fl_chain){
        .links = fl_arena_new(&environment->arena, (size_t)ops.count, sizeof(fl_link)),
        .inputs = schema->count,
        .schema = *schema,
        .fuses = !fusion || strcmp(fusion, "none") != 0,
    };
    if (!chain->links)
        return fl_fail_memory(err);
    for (int i = 0; i < ops.count; i++) {
        fl_link *link = &chain->links[chain->count];
        *link = (fl_link){ &ops.nodes[i], .columns_before = chain->schema.count };
        link->stage = fl_profile_add_stage(environment->profile, FL_STAGE_OP, link->node);
        fl_status status = bind_link(link, &chain->schema, default_column, environment, err);
        if (status != FL_OK) {
            add_advice(link, err);
            fl_node_blame(link->node, err);
            return status;
        }
        /* A filter that the planner has applied is left out. Binding it kept the later ops' random keys. */
        if (link->node->is_settled)
            continue;
        chain->count++;
        chain->drops |= link->binding.drops;
        chain->moves_pixels |= link->binding.moves_pixels;
        chain->amends |= link->binding.amends;
    }
    mark_final_outputs(chain);
    return FL_OK;
}

static fl_status render(fl_tensor *tensor, const fl_tensor *slot, fl_context *context)
{
    if (!tensor->view)
        return FL_OK;
    fl_tensor pending = *tensor;
    *tensor = slot ? *slot : (fl_tensor){ 0 };
    return fl_view_render(&pending, tensor, context);
}

static fl_status render_row(fl_row *row, const fl_tensor *slots, fl_context *context)
{
    fl_status status = FL_OK;
    for (int i = 0; i < row->count && status == FL_OK; i++)
        status = render(&row->columns[i], slots ? &slots[i] : NULL, context);
    return status;
}

/* Ops see dense tensors, so nothing else keeps one from cutting values off their offsets. */
static fl_status check_groups(const fl_link *link, const fl_row *row, fl_error *err)
{
    for (const fl_touched_group *touched = link->touched; touched; touched = touched->next) {
        const fl_group *group = &touched->group;
        /* An excerpt leaves out the columns that it does not need. */
        bool is_whole =
            row->columns[group->values].data && (group->validity < 0 || row->columns[group->validity].data);
        for (int level = 0; level < group->depth; level++)
            is_whole &= row->columns[group->offsets[level]].data != NULL;
        if (is_whole && !fl_group_is_sound(group, row->columns))
            return fl_fail(err, FL_ERR_JOB,
                           "%s: column '%s', now %s, no longer fits its offsets or validity; add pad_lists "
                           "before it, or change them together in one function",
                           fl_node_mention(link->node).message, touched->name,
                           fl_type_text(&row->columns[group->values].type).text);
    }
    return FL_OK;
}

/* One that takes every column chooses among them, or leaves that to the ops inside it. */
static bool reads_inputs(const fl_def *def)
{
    return !def->declared_version && !def->drops && !def->moves_only && !def->copy_suffix &&
           (def->inputs != FL_EVERY_COLUMN || def->observes);
}

static fl_status apply(const fl_link *link, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    const fl_binding *binding = &link->binding;
    const fl_def *def = link->node->def;
    if (fl_frames_are_in(&link->frames, in))
        return fl_frames_apply(&link->frames, binding, in, out, context);
    fl_status status = binding->check ? binding->check(&in->type, &context->error) : FL_OK;
    if (status != FL_OK)
        return status;
    return def->type_rule ? fl_apply_by_rule(def, binding->state, in, out, context)
                          : def->apply(binding->state, in, out, context);
}

static fl_status run_link(const fl_link *link, fl_row *row, const fl_tensor *slots, fl_context *context)
{
    const fl_binding *binding = &link->binding;
    size_t merged_count = keeps_places(link) ? 0 : (size_t)row->count + (size_t)binding->out.count;
    size_t count = (size_t)binding->in.count + (size_t)binding->out.count + merged_count;
    fl_tensor *in = fl_arena_alloc(&context->scratch, count * sizeof *in);
    if (!in)
        return fl_fail_memory(&context->error);
    fl_tensor *out = in + binding->in.count;
    for (int i = 0; i < binding->in.count; i++) {
        fl_tensor *column = &row->columns[link->binding.slots[i]];
        fl_status status = binding->amends || binding->takes_pending ? FL_OK : render(column, NULL, context);
        if (status != FL_OK)
            return status;
        if (column->type.dtype == FL_OPAQUE && reads_inputs(link->node->def)) {
            status = fl_refuse_opaque(binding->in.columns[i].name, &column->type, &context->error);
            fl_node_blame(link->node, &context->error);
            return status;
        }
        in[i] = *column;
    }
    for (int i = 0; i < binding->out.count; i++)
        out[i] = slots && link->is_final[i] ? slots[output_slot(link, i)] : (fl_tensor){ 0 };

    const fl_def *def = link->node->def;
    if (def->random)
        context->random.counter = fl_key(link->random_key, context->row_key);
    fl_visit visit = FL_VISIT_BEGIN(context->probe, link->stage);
    fl_status status = apply(link, in, out, context);
    fl_visit_end(context->probe, visit);
    if (status < 0) {
        add_advice(link, &context->error);
        fl_error_prefix(&context->error, "%s", fl_node_mention(link->node).message);
    }
    if (status != FL_OK)
        return status;
    fl_tensor *merged = merged_count ? out + binding->out.count : row->columns;
    row->count = merge(link, row->columns, row->count, out, sizeof *out, merged);
    row->columns = merged;
    return link->touched ? check_groups(link, row, &context->error) : FL_OK;
}

static fl_status run_links(const fl_chain *chain, fl_row *row, const fl_tensor *slots, fl_context *context)
{
    fl_status status = FL_OK;
    for (int i = 0; i < chain->count && status == FL_OK; i++) {
        status = run_link(&chain->links[i], row, slots, context);
        if (status == FL_OK && !chain->fuses)
            status = render_row(row, NULL, context);
    }
    return status;
}

static void begin_row(fl_row *row, uint64_t variation, fl_context *context)
{
    context->row = row;
    context->row_key = fl_key(fl_key((uint64_t)row->key.epoch, (uint64_t)row->key.index), variation);
}

fl_status fl_chain_run(const fl_chain *chain, fl_row *row, uint64_t variation, const fl_tensor *slots,
                       fl_context *context)
{
    begin_row(row, variation, context);
    fl_status status = run_links(chain, row, slots, context);
    return status == FL_OK ? render_row(row, slots, context) : status;
}

fl_status fl_chain_run_nested(const fl_chain *chain, const fl_tensor *in, fl_tensor *out, fl_context *context)
{
    size_t size = (size_t)chain->inputs * sizeof *in;
    fl_row row = { .count = chain->inputs, .columns = fl_arena_alloc(&context->scratch, size) };
    if (!row.columns)
        return fl_fail_memory(&context->error);
    memcpy(row.columns, in, size);
    fl_status status = run_links(chain, &row, out, context);
    if (status == FL_OK)
        memcpy(out, row.columns, (size_t)row.count * sizeof *out);
    return status;
}

/* The input that an output is an unchanged copy of, or -1. */
static int passed_input(const fl_binding *binding, int output)
{
    for (int i = 0; i < binding->in.count; i++)
        if (binding->in.columns[i].lineage == binding->out.columns[output].lineage)
            return i;
    return -1;
}

/* From the columns that are wanted after the link to those before it. Returns whether it must run. */
static bool trace_back(const fl_link *link, const bool *after, bool *before)
{
    const fl_binding *binding = &link->binding;
    for (int slot = 0, kept = binding->out.count; slot < link->columns_before; slot++)
        before[slot] = !reads_slot(link, slot) && after[keeps_places(link) ? slot : kept++];
    bool runs = false;
    for (int i = 0; i < binding->out.count; i++) {
        if (!after[output_slot(link, i)])
            continue;
        int input = passed_input(binding, i);
        runs |= input < 0;
        if (input >= 0)
            before[binding->slots[input]] = true;
    }
    for (int i = 0; runs && i < binding->in.count; i++)
        before[binding->slots[i]] = true;
    return runs;
}

fl_status fl_chain_excerpt(const fl_chain *chain, const bool *wanted, fl_context *context, fl_excerpt *out)
{
    bool *runs = fl_arena_new(&context->scratch, (size_t)chain->count + 1, sizeof *runs);
    *out = (fl_excerpt){ wanted, runs };
    for (int i = chain->count - 1; runs && out->inputs && i >= 0; i--) {
        bool *before =
            fl_arena_new(&context->scratch, (size_t)chain->links[i].columns_before, sizeof *before);
        runs[i] = before && trace_back(&chain->links[i], out->inputs, before);
        out->inputs = before;
    }
    return runs && out->inputs ? FL_OK : fl_fail_memory(&context->error);
}

static fl_status skip_link(const fl_link *link, fl_row *row, fl_context *context)
{
    const fl_binding *binding = &link->binding;
    fl_tensor *out =
        fl_arena_new(&context->scratch, 2 * (size_t)binding->out.count + (size_t)row->count, sizeof *out);
    if (!out)
        return fl_fail_memory(&context->error);
    for (int i = 0; i < binding->out.count; i++) {
        int input = passed_input(binding, i);
        if (input >= 0)
            out[i] = row->columns[binding->slots[input]];
    }
    row->count = merge(link, row->columns, row->count, out, sizeof *out, out + binding->out.count);
    row->columns = out + binding->out.count;
    return FL_OK;
}

fl_status fl_chain_run_excerpt(const fl_chain *chain, const fl_excerpt *excerpt, fl_row *row,
                               fl_context *context)
{
    begin_row(row, 0, context);
    fl_status status = FL_OK;
    for (int i = 0; i < chain->count && status == FL_OK; i++)
        status = excerpt->runs[i] ? run_link(&chain->links[i], row, NULL, context)
                                  : skip_link(&chain->links[i], row, context);
    return status == FL_OK ? render_row(row, NULL, context) : status;
}

/* The parameter tables as JSON. */
#include <float.h>
#include <string.h>

#include "pipeline/job/nodes.h"
#include "pipeline/registry.h"

static void add_def_params(fl_arena *arena, fl_value *entry, const fl_def *def);

static void add_limits(fl_arena *arena, fl_value *entry, const fl_param *param)
{
    if (param->min != 0 || param->max != 0) {
        fl_value_add_float(arena, entry, "min", param->min, DBL_DECIMAL_DIG);
        fl_value_add_float(arena, entry, "max", param->max, DBL_DECIMAL_DIG);
    }
    if (param->min_count)
        fl_value_add_int(arena, entry, "min_count", param->min_count);
    if (param->max_count)
        fl_value_add_int(arena, entry, "max_count", param->max_count);
    if (param->takes_keys)
        fl_value_add_bool(arena, entry, "takes_keys", true);
    if (param->in_pairs)
        fl_value_add_bool(arena, entry, "in_pairs", true);
}

static void add_param(fl_arena *arena, fl_value *list, const fl_param *param)
{
    fl_value *entry = fl_value_add(arena, list, NULL, FL_VALUE_MAP), *preset;
    fl_value_add_text(arena, entry, "name", param->name);
    fl_value_add_text(arena, entry, "type", fl_param_kind_name(param->kind));
    fl_value_add_bool(arena, entry, "required", param->required);
    if (!param->preset)
        fl_value_add(arena, entry, "default", FL_VALUE_NULL);
    else if (fl_value_parse(arena, param->name, param->preset, strlen(param->preset), &preset, NULL) == FL_OK)
        fl_value_add_copy(arena, entry, "default", preset);
    else
        arena->failed = true;
    fl_value *choices = param->choices ? fl_value_add(arena, entry, "choices", FL_VALUE_LIST) : NULL;
    for (const char *const *choice = param->choices; choice && *choice; choice++)
        fl_value_add_text(arena, choices, NULL, *choice);
    add_limits(arena, entry, param);
    if (param->names_columns)
        fl_value_add_bool(arena, entry, "names_columns", true);
    fl_value_add_text(arena, entry, "help", param->help);
    if (param->entry)
        add_def_params(arena, entry, param->entry);
}

static void add_def_params(fl_arena *arena, fl_value *entry, const fl_def *def)
{
    fl_value_add_bool(arena, entry, "short_form", def->params != NULL);
    fl_value *params = fl_value_add(arena, entry, "parameters", FL_VALUE_LIST);
    for (const fl_param *param = def->params; param && param->name; param++)
        add_param(arena, params, param);
    if (fl_implicit_param(def))
        add_param(arena, params, fl_implicit_param(def));
}

static void add_def(fl_arena *arena, fl_value *list, const fl_def *def)
{
    fl_value *entry = fl_value_add(arena, list, NULL, FL_VALUE_MAP);
    fl_value_add_text(arena, entry, "name", def->name);
    fl_value_add_text(arena, entry, "kind",
                      def->role == FL_ROLE_OP       ? "op"
                      : def->role == FL_ROLE_SOURCE ? "source"
                      : def->role == FL_ROLE_OUTPUT ? "output"
                                                    : "stage");
    fl_value_add_text(arena, entry, "summary", def->summary);
    fl_value_add_text(arena, entry, "matches", def->matches);
    fl_value_add_bool(arena, entry, "random", def->random);
    fl_value_add_bool(arena, entry, "general", def->general);
    fl_value_add_bool(arena, entry, "needs_batch", def->needs_batch);
    fl_value_add_bool(arena, entry, "ends_image", def->converts || def->encodes);
    fl_value_add_bool(arena, entry, "joins_columns", def->joins_columns);
    fl_value_add_text(arena, entry, "copy_suffix", def->copy_suffix);
    add_def_params(arena, entry, def);
}

fl_status fl_describe_ops(char **json, fl_error *err)
{
    fl_arena arena = { 0 };
    fl_value *root = fl_value_add(&arena, NULL, NULL, FL_VALUE_MAP);
    fl_value *list = fl_value_add(&arena, root, "ops", FL_VALUE_LIST);
    /* Outputs are listed apart, since they have the names of sources. */
    fl_value *outputs = fl_value_add(&arena, root, "outputs", FL_VALUE_LIST);
    for (const fl_def *const *def = fl_registry; *def; def++)
        add_def(&arena, (*def)->role == FL_ROLE_OUTPUT ? outputs : list, *def);
    add_def_params(&arena, fl_value_add(&arena, root, "job", FL_VALUE_MAP), &fl_job_def);
    fl_status status = fl_value_to_json(&arena, root, json, err);
    fl_arena_free(&arena);
    return status;
}

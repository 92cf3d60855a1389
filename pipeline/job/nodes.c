#include "pipeline/job/nodes.h"

#include <string.h>

#include "pipeline/job/advice.h"
#include "pipeline/stages/stages.h"

const fl_def fl_job_def = {
    .role = FL_ROLE_JOB,
    .name = "job",
    .summary = "The keys at the top of a job file.",
    .params =
        (const fl_param[]){
            FL_PARAM(SOURCE, fl_job_params, source, .required = true,
                     .help = "Where rows come from, such as {image_folder: {path: DIR}}."),
            FL_PARAM(INT, fl_job_params, seed, .preset = "0", .help = "Decides every shuffle and random op."),
            FL_PARAM(INT, fl_job_params, engine_seed, .preset = "0", .max = UINT32_MAX, .incidental = true,
                     .is_addition = true,
                     .help = "A training engine's seed, which is added to `seed`. It may differ between "
                             "ranks, so with several shards it decides only the random ops."),
            FL_PARAM(STAGE, fl_job_params, shuffle, .preset = "false",
                     .help = "Shuffle the source anew in each epoch."),
            FL_PARAM(STAGE, fl_job_params, shard,
                     .help = "'auto', or the shard stage's parameters. It follows the shuffle."),
            FL_PARAM(STAGE, fl_job_params, cache, .incidental = true, .is_addition = true,
                     .help = "'auto', or the cache stage's parameters: put a cache where it saves most work "
                             "within its memory. It changes no byte."),
            FL_PARAM(CHOICE, fl_job_params, on_error, .preset = "raise",
                     .choices = (const char *const[]){ "raise", "skip", "replace", NULL },
                     .help = "What becomes of a row that cannot be read or processed."),
            FL_PARAM(STAGES, fl_job_params, stages, .help = "Ops and stages, in order."),
            FL_PARAM(OUTPUT, fl_job_params, output,
                     .help = "Where rows are written, such as {tfrecord: {path: out/train}}."),
            { 0 },
        },
};

const fl_param *fl_implicit_param(const fl_def *def)
{
    static const fl_param column =
        FL_PARAM(TEXT, fl_node, column, .help = "The column to work on; by default the first.");
    static const fl_param columns =
        FL_PARAM(TEXTS, fl_node, columns, .help = "The columns to work on; by default the first ones.");
    static const fl_param with_index = FL_PARAM(BOOL, fl_node, with_index, .preset = "false",
                                                .help = "Add each row's number as the column 'index'.");
    static const fl_param force = FL_PARAM(BOOL, fl_node, force, .preset = "false",
                                           .help = "Write every file anew, even over another job's.");
    if (def->role == FL_ROLE_OUTPUT)
        return &force;
    if (def->role == FL_ROLE_OP && def->inputs != FL_OWN_COLUMNS)
        return def->inputs > 1 || def->inputs == FL_SOME_COLUMNS ? &columns : &column;
    return def->role == FL_ROLE_SOURCE ? &with_index : NULL;
}

typedef struct reader {
    const fl_job *job;
    fl_arena *arena;
    fl_error *err;
    bool is_part; /* Of a job, so it needs no source. */
} reader;

/* Where a name may stand. */
typedef enum position {
    AS_SOURCE,
    AS_STAGE,
    AS_OP,
    AS_OUTPUT
} position;

static const char *place_of(const reader *r, const fl_value *value)
{
    if (!r->job->name)
        return NULL;
    const char *place = value->line ? fl_arena_printf(r->arena, "%s, line %d", r->job->name, value->line)
                                    : fl_arena_printf(r->arena, "%s, as overridden", r->job->name);
    return place ? place : "the job";
}

static fl_status refuse_at(const reader *r, const fl_value *value, fl_status status)
{
    if (r->job->name)
        fl_error_prefix(r->err, "%s", place_of(r, value));
    return status;
}

#define REFUSE(r, value, ...) refuse_at(r, value, fl_fail((r)->err, FL_ERR_JOB, __VA_ARGS__))

static fl_status read_node(const reader *r, const fl_def *def, const fl_value *value, fl_node *node);

static bool fits(const fl_def *def, position where)
{
    if (where == AS_OUTPUT || def->role == FL_ROLE_OUTPUT)
        return where == AS_OUTPUT && def->role == FL_ROLE_OUTPUT;
    return where == AS_OP ? def->role == FL_ROLE_OP : (def->role == FL_ROLE_SOURCE) == (where == AS_SOURCE);
}

static fl_status refuse_name(const reader *r, const fl_value *value, const char *name, position where)
{
    static const char *const nouns[] = { "source", "stage", "op", "output" };
    if (fl_job_find_def(r->job, name))
        return REFUSE(r, value, "'%s' cannot stand here, where only %ss can; see `feedline ops`", name,
                      nouns[where]);
    fl_suggestion suggestion = { .typed = name };
    for (const fl_def *const *def = r->job->defs; *def; def++)
        if (fits(*def, where))
            fl_suggestion_offer(&suggestion, (*def)->name);
    return REFUSE(r, value, "unknown %s '%s'; %s", nouns[where], name, fl_advise_on_name(&suggestion).text);
}

/* `NAME`, or `NAME: PARAMETERS`. */
static fl_status read_named(const reader *r, const fl_value *value, position where, fl_node *node)
{
    fl_value bare = { .line = value->line, .key = value->text };
    const fl_value *named = value->kind == FL_VALUE_MAP ? value->first : &bare;
    if (!named || !named->key)
        return REFUSE(r, value, "expected a name, or 'name: {parameters}', got %s",
                      fl_value_summary(value).text);
    const fl_def *def = where == AS_OUTPUT ? fl_find_output(named->key) : fl_job_find_def(r->job, named->key);
    if (!def || !fits(def, where))
        return refuse_name(r, named, named->key, where);
    if (named->next)
        return REFUSE(r, named->next,
                      "'%s' stands beside '%s', where one name is expected; if it is a parameter, "
                      "indent it under '%s'",
                      named->next->key, named->key, named->key);
    bool is_automatic = named->text && strcmp(named->text, "auto") == 0;
    if (is_automatic && def->role == FL_ROLE_CACHE)
        return REFUSE(r, named,
                      "a cache among the stages stays where it is; write `cache: auto` at the top of the "
                      "job, beside `source`");
    is_automatic &= def == &fl_stage_shard;
    return read_node(r, def, is_automatic ? &(fl_value){ .line = named->line } : named, node);
}

/* `shuffle: true`, `shard: auto`, `cache: auto` and `shard: {...}` at the top of a job. */
static fl_status read_switched_stage(const reader *r, const fl_value *value, fl_nodes *out)
{
    const fl_def *def = fl_job_find_def(r->job, value->key);
    bool wanted = true, takes_auto = def == &fl_stage_shard || def->role == FL_ROLE_CACHE;
    bool is_switch =
        fl_value_as_bool(value, &wanted) || (takes_auto && value->text && strcmp(value->text, "auto") == 0);
    if (!is_switch && value->kind != FL_VALUE_MAP)
        return REFUSE(r, value, "%s: expected %s, got %s", value->key,
                      takes_auto ? "'auto' or a mapping of its parameters"
                                 : "true or false, or {buffer_size: N} or {by: blocks}",
                      fl_value_summary(value).text);
    out->count = wanted;
    return wanted ? read_node(r, def, is_switch ? &(fl_value){ .line = value->line } : value, out->nodes)
                  : FL_OK;
}

/* [a, b] as {a: , b: }, and one name likewise. */
static fl_status keys_to_map(const reader *r, const fl_param *param, const fl_value **value)
{
    fl_value *map = fl_value_add(r->arena, NULL, NULL, FL_VALUE_MAP);
    bool is_list = (*value)->kind == FL_VALUE_LIST;
    for (const fl_value *key = is_list ? (*value)->first : *value; map && key;
         key = is_list ? key->next : NULL) {
        if (!fl_value_is_scalar(key))
            return REFUSE(r, key, "%s: expected a name, got %s", param->name, fl_value_summary(key).text);
        if (fl_value_get(map, key->text))
            return REFUSE(r, key, "%s: '%s' is named twice", param->name, key->text);
        fl_value *entry = fl_value_add(r->arena, map, key->text, FL_VALUE_NULL);
        if (!entry)
            return fl_fail_memory(r->err);
        entry->line = key->line;
    }
    *value = map;
    return map ? FL_OK : fl_fail_memory(r->err);
}

static fl_status read_table(const reader *r, const fl_param *param, const fl_value *value, fl_nodes *out)
{
    if (param->takes_keys && value->kind != FL_VALUE_MAP) {
        fl_status status = keys_to_map(r, param, &value);
        if (status != FL_OK)
            return status;
    }
    if (value->kind != FL_VALUE_MAP)
        return REFUSE(r, value, "%s: expected a mapping, got %s", param->name, fl_value_summary(value).text);
    *out = (fl_nodes){ 0, fl_arena_new(r->arena, (size_t)value->count, sizeof *out->nodes) };
    fl_status status = out->nodes ? FL_OK : fl_fail_memory(r->err);
    for (const fl_value *entry = value->first; entry && status == FL_OK; entry = entry->next) {
        status = read_node(r, param->entry, entry, &out->nodes[out->count]);
        out->nodes[out->count++].key = entry->key;
    }
    return status;
}

static fl_status read_children(const reader *r, const fl_def *owner, const fl_param *param,
                               const fl_value *value, fl_nodes *out)
{
    if (param->kind == FL_KIND_TABLE)
        return read_table(r, param, value, out);
    bool is_wanted;
    if (param->kind == FL_KIND_OUTPUT && fl_value_as_bool(value, &is_wanted) && !is_wanted)
        return FL_OK;
    bool is_list = param->kind == FL_KIND_STAGES || param->kind == FL_KIND_JOBS;
    if (is_list && value->kind != FL_VALUE_LIST)
        return REFUSE(r, value, "%s: expected a list, with '- ' before each item, got %s", param->name,
                      fl_value_summary(value).text);
    out->count = is_list ? value->count : 1;
    out->nodes = fl_arena_new(r->arena, (size_t)out->count, sizeof *out->nodes);
    if (!out->nodes)
        return fl_fail_memory(r->err);
    if (param->kind == FL_KIND_OUTPUT)
        return read_named(r, value, AS_OUTPUT, out->nodes);
    if (!is_list)
        return param->kind == FL_KIND_SOURCE ? read_named(r, value, AS_SOURCE, out->nodes)
                                             : read_switched_stage(r, value, out);
    fl_node *node = out->nodes;
    FL_EACH (item, value) {
        fl_status status = param->kind == FL_KIND_JOBS
                               ? read_node(r, &fl_job_def, item, node++)
                               : read_named(r, item, owner == &fl_job_def ? AS_STAGE : AS_OP, node++);
        if (status != FL_OK)
            return status;
    }
    return FL_OK;
}

/* `{array: NAME}` */
static fl_status read_array(const reader *r, const fl_param *param, const char *name, void *params)
{
    const fl_job_array *array = fl_job_find_array(r->job, name);
    if (!array)
        return fl_fail(r->err, FL_ERR_JOB, "the program has added no array '%s'; see fl_job_add_array()",
                       name);
    if (array->kind != param->kind)
        return fl_fail(r->err, FL_ERR_JOB, "its type is %s, and that of the array '%s' is %s",
                       fl_param_kind_name(param->kind), name, fl_param_kind_name(array->kind));
    return fl_param_borrow(param, array->count, array->values, params, r->err);
}

/* `value` is NULL if the job leaves the parameter out of `parent`. */
static fl_status read_param(const reader *r, const fl_def *def, const fl_param *param, const fl_value *parent,
                            const fl_value *value, void *params)
{
    if (!value || value->kind == FL_VALUE_NULL) {
        if (param->required && !(r->is_part && param->kind == FL_KIND_SOURCE))
            return REFUSE(r, parent, "%s needs '%s': %s", def->name, param->name, param->help);
        if (!param->preset || param->kind >= FL_KIND_STAGES)
            return FL_OK;
        fl_value *preset;
        fl_status status =
            fl_value_parse(r->arena, def->name, param->preset, strlen(param->preset), &preset, r->err);
        if (status != FL_OK)
            return status;
        value = preset;
    }
    if (param->kind >= FL_KIND_STAGES)
        return read_children(r, def, param, value, (fl_nodes *)((char *)params + param->offset));
    const fl_value *array = value->count == 1 ? fl_value_get(value, "array") : NULL;
    fl_status status = array && array->text ? read_array(r, param, array->text, params)
                                            : fl_param_read(param, value, r->arena, params, r->err);
    if (status == FL_OK)
        return FL_OK;
    if (def == &fl_job_def)
        fl_error_prefix(r->err, "%s", param->name);
    else
        fl_error_prefix(r->err, "%s.%s", def->name, param->name);
    return refuse_at(r, value, status);
}

static fl_status check_key(const reader *r, const fl_def *def, const fl_value *value)
{
    fl_suggestion suggestion = { .typed = value->key };
    for (const fl_param *param = def->params; param && param->name; param++)
        fl_suggestion_offer(&suggestion, param->name);
    if (fl_implicit_param(def))
        fl_suggestion_offer(&suggestion, fl_implicit_param(def)->name);
    if (suggestion.best && strcmp(suggestion.best, value->key) == 0)
        return FL_OK;
    return REFUSE(r, value, "%s has no key '%s'; %s", def->name, value->key,
                  fl_advise_on_key(def, &suggestion, value->line == 0).text);
}

static fl_status read_node(const reader *r, const fl_def *def, const fl_value *value, fl_node *node)
{
    void *params = fl_arena_new(r->arena, 1, fl_params_size(def->params));
    if (!params)
        return fl_fail_memory(r->err);
    *node = (fl_node){ .def = def, .params = params, .where = place_of(r, value) };
    /* A mapping lists parameters, unless it is the short form of a required table. */
    const fl_param *first = def->params;
    bool is_table =
        first && first->kind == FL_KIND_TABLE && first->required && !fl_value_get(value, first->name);
    bool is_map = value->kind == FL_VALUE_MAP && !is_table;
    const fl_value *map = is_map ? value : NULL;
    if (!is_map && value->kind != FL_VALUE_NULL && !def->params)
        return REFUSE(r, value, "%s takes no value, got %s; write just '- %s'", def->name,
                      fl_value_summary(value).text, def->name);
    fl_status status = FL_OK;
    for (const fl_value *child = is_map ? value->first : NULL; child && status == FL_OK; child = child->next)
        status = check_key(r, def, child);
    for (const fl_param *param = def->params; param && param->name && status == FL_OK; param++) {
        const fl_value *given = !is_map && param == first ? value : fl_value_get(map, param->name);
        status = read_param(r, def, param, value, given, params);
        node->written |= (uint64_t)(given && given->kind != FL_VALUE_NULL) << (param - first);
    }
    const fl_param *implicit = fl_implicit_param(def);
    if (status == FL_OK && implicit)
        status = read_param(r, def, implicit, value, fl_value_get(map, implicit->name), node);
    if (status == FL_OK && def->inputs > 1 && node->columns.count && node->columns.count != def->inputs)
        return REFUSE(r, value, "%s.columns: expected %d names, got %d", def->name, def->inputs,
                      node->columns.count);
    return status;
}

fl_status fl_job_nodes(const fl_job *job, bool is_part, fl_arena *arena, fl_node *out, fl_error *err)
{
    const fl_value *root = fl_value_add_copy(arena, NULL, NULL, job->root);
    return root ? read_node(&(reader){ job, arena, err, is_part }, &fl_job_def, root, out)
                : fl_fail_memory(err);
}

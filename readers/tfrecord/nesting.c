#include "readers/tfrecord/nesting.h"

#include "base/numbers.h"
#include "readers/companions.h"

enum {
    MOST_LEVELS = 2 /* The steps of a feature list, and the strings of each step. */
};

typedef struct nesting {
    int64_t depth;
    bool is_nullable;
} nesting;

static bool is_among(fl_texts names, const char *name)
{
    for (int i = 0; i < names.count; i++)
        if (strcmp(names.values[i], name) == 0)
            return true;
    return false;
}

static const fl_feature_facts *facts_of(const fl_survey *survey, const char *name)
{
    static const fl_feature_facts unseen = { 0 };
    for (int i = 0; i < survey->count; i++)
        if (strcmp(survey->features[i].name, name) == 0)
            return &survey->features[i];
    return &unseen;
}

/* One level for steps and one for strings. A feature that no record has shown yet is taken to have one. */
static int depth_of(const fl_feature_facts *facts, const fl_type *type)
{
    bool may_be_bytes = type->dtype == FL_U8 || type->dtype == FL_STRING || type->dtype == FL_ANY_DTYPE;
    if (facts->kind == FL_LIST_UNSET && !facts->has_steps)
        return 1;
    return facts->has_steps + (may_be_bytes && facts->kind == FL_LIST_BYTES);
}

/* Zeros pad text, so padding would lose the ends of binary strings, unless they all have one length. */
static nesting choose(const fl_column_choice *choice, const fl_feature_facts *facts, bool is_declared,
                      fl_column *column, fl_feature_column *feature)
{
    const fl_string_facts *strings = &facts->strings;
    bool is_binary =
        !is_declared && facts->has_steps && (strings->has_zeros || strings->not_text > strings->count / 2);
    bool is_list = is_among(choice->lists, column->name) || strings->has_image_lists ||
                   (is_binary && strings->shortest != strings->longest);
    column->is_binary = is_binary && !is_list;
    feature->string_size = column->is_binary ? strings->longest : 0;
    return (nesting){ is_list ? depth_of(facts, &column->type) : 0,
                      is_among(choice->nullable, column->name) };
}

/* What the output `tfrecord` noted of a column that it wrote. */
static void recall(const fl_value *entry, fl_column *column, nesting *out)
{
    if (fl_value_as_int(fl_value_get(entry, "depth"), &out->depth))
        out->depth = FL_MIN(out->depth, MOST_LEVELS);
    bool truth;
    out->is_nullable |= fl_value_as_bool(fl_value_get(entry, "nullable"), &truth) && truth;
    column->is_binary |= fl_value_as_bool(fl_value_get(entry, "binary"), &truth) && truth;
}

/* The values of all the lists lie along the first dimension. */
static fl_status flatten(fl_column *column, bool is_declared, bool has_steps, fl_error *err)
{
    fl_type *type = &column->type;
    bool is_bytes = type->dtype == FL_STRING || (type->dtype == FL_ANY_DTYPE && !has_steps);
    if (is_bytes || !is_declared || type->rank <= 0)
        *type = (fl_type){ is_bytes ? FL_U8 : type->dtype, 1, { FL_ANY_SIZE } };
    column->is_binary = false;
    if (type->shape[0] == FL_ANY_SIZE)
        return FL_OK;
    return fl_fail(err, FL_ERR_JOB, "lists: the schema says that '%s' is %s; make its first size -1",
                   column->name, fl_type_text(type).text);
}

static fl_status check_names(const fl_schema *schema, fl_texts names, const char *key, fl_error *err)
{
    fl_status status = FL_OK;
    for (int i = 0, slot; i < names.count && status == FL_OK; i++)
        status = fl_schema_find(schema, names.values[i], &slot, err);
    if (status != FL_OK)
        fl_error_prefix(err, "%s", key);
    return status;
}

fl_status fl_record_columns_nest(fl_record_columns *columns, const fl_column_choice *choice,
                                 const fl_survey *survey, fl_arena *arena, fl_error *err)
{
    fl_schema *schema = &columns->schema;
    const fl_value *written = NULL;
    fl_status status = choice->shapes_path
                           ? fl_companion_load(choice->shapes_path, FL_NESTED_KEY, arena, &written, err)
                           : FL_OK;
    if (status == FL_OK)
        status = check_names(schema, choice->lists, "lists", err);
    if (status == FL_OK)
        status = check_names(schema, choice->nullable, "nullable", err);
    for (int slot = 0; slot < columns->count && status == FL_OK; slot++) {
        fl_column *column = &schema->columns[slot];
        fl_feature_column *feature = &columns->features[slot];
        const fl_feature_facts *facts = facts_of(survey, column->name);
        nesting wanted = choose(choice, facts, columns->is_declared, column, feature);
        recall(fl_value_get(written, column->name), column, &wanted);
        column->holds_images = facts->strings.has_image_lists;
        feature->has_steps = !columns->is_declared && facts->has_steps;
        feature->is_plain = !feature->has_steps && wanted.depth <= 0 && !wanted.is_nullable;
        if (wanted.depth > 0)
            status = flatten(column, columns->is_declared, facts->has_steps, err);
        for (int level = 0; level < wanted.depth && status == FL_OK; level++)
            status = fl_schema_add_offsets(schema, arena, slot, FL_ANY_SIZE, err);
        if (status == FL_OK && wanted.is_nullable)
            status = fl_schema_add_validity(schema, arena, slot, err);
        feature->group = fl_schema_group(schema, slot);
    }
    if (status == FL_OK && schema->count > FL_MAX_COLUMNS)
        return fl_fail(
            err, FL_ERR_JOB,
            "with offsets and validities there would be more than %d columns; choose some with `columns`",
            FL_MAX_COLUMNS);
    return arena->failed ? fl_fail_memory(err) : status;
}

#include "readers/tfrecord/columns.h"

#include "readers/companions.h"
#include "readers/records/reader.h"
#include "readers/tfrecord/schema_file.h"
#include "readers/tfrecord/survey.h"

enum {
    MOST_LEVELS = 2 /* The steps of a feature list, and the strings of each step. */
};

static fl_status keep_chosen(fl_schema *schema, fl_texts chosen, const char *path, fl_arena *arena,
                             fl_error *err)
{
    fl_column *kept = fl_arena_new(arena, (size_t)chosen.count, sizeof *kept);
    if (!kept)
        return fl_fail_memory(err);
    for (int i = 0, slot; i < chosen.count; i++) {
        fl_status status = fl_schema_find(schema, chosen.values[i], &slot, err);
        if (status != FL_OK) {
            fl_error_prefix(err, "columns: %s", path);
            return status;
        }
        kept[i] = schema->columns[slot];
    }
    *schema = (fl_schema){ chosen.count, kept };
    return FL_OK;
}

/* Rank 0 is a scalar if the leading records agree, so that later stages can be planned for one. */
static fl_status settle_scalars(fl_record_index *index, fl_schema *schema, fl_arena *temporary, fl_error *err)
{
    const char **names = fl_arena_new(temporary, (size_t)schema->count, sizeof *names);
    if (!names)
        return fl_fail_memory(err);
    int count = 0;
    for (int i = 0; i < schema->count; i++)
        if (schema->columns[i].type.rank == FL_ANY_RANK)
            names[count++] = schema->columns[i].name;
    if (count == 0)
        return FL_OK;
    fl_survey survey;
    fl_status status =
        fl_survey_take(index, (fl_texts){ count, names }, (fl_nodes){ 0 }, false, temporary, &survey, err);
    for (int i = 0; i < count && status == FL_OK; i++) {
        const fl_feature_facts *facts = &survey.features[i];
        fl_type *type = &schema->columns[fl_schema_slot(schema, names[i])].type;
        /* As in MindSpore, a string's bytes have a dimension even if there is only one. */
        if (facts->kind == FL_LIST_BYTES && type->dtype != FL_STRING)
            *type = (fl_type){ type->dtype, 1, { FL_ANY_SIZE } };
        else if (!facts->is_ever_not_one_value)
            type->rank = 0;
    }
    return status;
}

/* `survey` covers the lists, since a schema does not tell whether a feature has steps. */
static fl_status declare(fl_record_index *index, const fl_column_choice *choice, fl_arena *temporary,
                         fl_survey *survey, fl_record_columns *out, fl_error *err)
{
    fl_arena *arena = &index->storage.environment->arena;
    fl_texts chosen = choice->names;
    const char *path = choice->schema_path;
    fl_status status = fl_schema_file_load(path, arena, &out->schema, &out->most_rows, err);
    if (status == FL_OK && chosen.count > 0)
        status = keep_chosen(&out->schema, chosen, fl_schema_file_name(path), arena, err);
    for (int i = 0; status == FL_OK && i < out->schema.count; i++)
        out->has_float64 |= out->schema.columns[i].type.dtype == FL_F64;
    if (status == FL_OK && choice->lists.count > 0)
        status = fl_survey_take(index, choice->lists, (fl_nodes){ 0 }, false, temporary, survey, err);
    return status == FL_OK ? settle_scalars(index, &out->schema, temporary, err) : status;
}

/* The strings of a feature list stay apart, or its steps could not. */
static fl_type type_of(const fl_feature_facts *facts)
{
    fl_dtype dtype = fl_list_dtype(facts->kind);
    if (!facts->has_steps)
        return (fl_type){ dtype, 1, { FL_ANY_SIZE } };
    return (fl_type){ facts->kind == FL_LIST_BYTES ? FL_STRING : dtype, 2, { FL_ANY_SIZE, FL_ANY_SIZE } };
}

static fl_status discover(fl_record_index *index, const fl_column_choice *choice, fl_arena *temporary,
                          fl_survey *survey, fl_schema *schema, fl_error *err)
{
    fl_status status = fl_survey_take(index, choice->names, choice->defaults, true, temporary, survey, err);
    if (status != FL_OK)
        return status;
    fl_arena *arena = &index->storage.environment->arena;
    *schema = (fl_schema){ survey->count, fl_arena_new(arena, (size_t)survey->count, sizeof(fl_column)) };
    if (!schema->columns)
        return fl_fail_memory(err);
    for (int i = 0; i < survey->count; i++)
        schema->columns[i] = (fl_column){ survey->features[i].name, type_of(&survey->features[i]) };
    if (choice->names.count == 0)
        fl_schema_sort_by_name(schema);
    return FL_OK;
}

/* This also moves the names into `arena`. */
static fl_status index_names(fl_record_columns *columns, fl_arena *arena, fl_error *err)
{
    if (!fl_names_init(&columns->slots, columns->schema.count, arena))
        return fl_fail_memory(err);
    for (int i = 0; i < columns->schema.count; i++) {
        const char **name = &columns->schema.columns[i].name;
        *name = fl_names_add(&columns->slots, *name, strlen(*name), i, arena);
        if (!*name)
            return fl_fail_memory(err);
    }
    return FL_OK;
}

static fl_status read_defaults(fl_record_columns *columns, fl_nodes entries, fl_arena *arena, fl_error *err)
{
    columns->count = columns->schema.count;
    columns->features = fl_arena_new(arena, (size_t)columns->count, sizeof *columns->features);
    fl_status status = columns->features ? FL_OK : fl_fail_memory(err);
    for (int i = 0, slot; i < entries.count && status == FL_OK; i++) {
        status = fl_schema_find(&columns->schema, entries.nodes[i].key, &slot, err);
        if (status == FL_OK)
            status = fl_default_read(&entries.nodes[i], &columns->schema.columns[slot], arena,
                                     &columns->features[slot].fallback, err);
        else
            fl_error_prefix(err, "defaults");
    }
    for (int slot = 0; slot < columns->count && status == FL_OK; slot++)
        columns->features[slot].dense = columns->schema.columns[slot].type;
    return status;
}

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
static nesting choose_nesting(const fl_column_choice *choice, const fl_feature_facts *facts, bool is_declared,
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
static void recall_nesting(const fl_value *entry, fl_column *column, nesting *out)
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

/*
 * Add the offsets and validities, for the features that the job names and those that a dense column would
 * damage. `survey` covers at least the features in `lists`.
 */
static fl_status nest(fl_record_columns *columns, const fl_column_choice *choice, const fl_survey *survey,
                      fl_arena *arena, fl_error *err)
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
        nesting wanted = choose_nesting(choice, facts, columns->is_declared, column, feature);
        recall_nesting(fl_value_get(written, column->name), column, &wanted);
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

static bool is_an_image(fl_span fields, fl_arena *scratch)
{
    fl_list list;
    return fl_feature_list(fields, scratch, &list) == FL_OK && list.kind == FL_LIST_BYTES &&
           fl_list_holds_images(list.values, 1);
}

/* The marks only serve messages, so one record is enough, and its faults are left for the job to meet. */
static void mark_images(fl_record_index *index, fl_record_columns *columns, fl_arena *scratch)
{
    fl_record_reader reader = { index };
    fl_record record;
    fl_error fault;
    int64_t rows;
    if (fl_record_index_reach(index, 1, &rows, &fault) == FL_OK && rows > 0 &&
        fl_record_read(&reader, 0, scratch, &record, &fault) == FL_OK) {
        fl_example example = { .record = record.payload };
        for (fl_feature feature = { 0 }; fl_example_next(&example, &feature);) {
            int slot = fl_names_find(&columns->slots, feature.name);
            if (slot >= 0)
                columns->schema.columns[slot].holds_images |= is_an_image(feature.fields, scratch);
        }
    }
    fl_record_reader_free(&reader);
}

static fl_status check_distinct(fl_texts names, const char *key, fl_error *err)
{
    for (int i = 0; i < names.count; i++)
        if (is_among((fl_texts){ i, names.values }, names.values[i]))
            return fl_fail(err, FL_ERR_JOB, "%s: '%s' is named twice", key, names.values[i]);
    return FL_OK;
}

fl_status fl_record_columns_resolve(fl_record_index *index, const fl_column_choice *choice,
                                    fl_record_columns *out, fl_error *err)
{
    fl_arena *arena = &index->storage.environment->arena, temporary = { 0 };
    *out = (fl_record_columns){
        .is_declared = choice->schema_path != NULL,
        .is_everything = !choice->schema_path && choice->names.count == 0,
    };
    fl_survey survey = { 0 };
    fl_status status = check_distinct(choice->names, "columns", err);
    if (status == FL_OK)
        status = check_distinct(choice->lists, "lists", err);
    if (status == FL_OK)
        status = choice->schema_path ? declare(index, choice, &temporary, &survey, out, err)
                                     : discover(index, choice, &temporary, &survey, &out->schema, err);
    if (status == FL_OK)
        status = index_names(out, arena, err);
    if (status == FL_OK)
        status = read_defaults(out, choice->defaults, arena, err);
    if (status == FL_OK)
        status = nest(out, choice, &survey, arena, err);
    if (status == FL_OK)
        mark_images(index, out, &temporary);
    fl_arena_free(&temporary);
    return status;
}

/* Nesting follows from the parameters and the files, which are hashed already. */
void fl_record_columns_hash(const fl_record_columns *columns, fl_hash *hash)
{
    fl_hash_number(hash, columns->is_declared);
    fl_hash_number(hash, columns->count);
    for (int i = 0; i < columns->count; i++) {
        fl_hash_text(hash, columns->schema.columns[i].name);
        fl_hash_text(hash, fl_type_text(&columns->features[i].dense).text);
    }
}

#include "readers/tfrecord/columns.h"

#include "readers/tfrecord/fill.h"
#include "readers/tfrecord/nesting.h"
#include "readers/tfrecord/schema_file.h"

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
        for (int j = 0; j < i; j++)
            if (strcmp(names.values[i], names.values[j]) == 0)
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
        status = out->is_declared ? declare(index, choice, &temporary, &survey, out, err)
                                  : discover(index, choice, &temporary, &survey, &out->schema, err);
    if (status == FL_OK)
        status = index_names(out, arena, err);
    if (status == FL_OK)
        status = read_defaults(out, choice->defaults, arena, err);
    if (status == FL_OK)
        status = fl_record_columns_nest(out, choice, &survey, arena, err);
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

#include "readers/tfrecord/columns.h"

#include "readers/tfrecord/fill.h"
#include "readers/tfrecord/schema_file.h"
#include "readers/tfrecord/survey.h"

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
    fl_status status = fl_survey_take(index, (fl_texts){ count, names }, false, temporary, &survey, err);
    for (int i = 0; i < count && status == FL_OK; i++) {
        const fl_feature_facts *facts = &survey.features[i];
        fl_type *type = &schema->columns[fl_schema_slot(schema, names[i])].type;
        bool counts_bytes = facts->kind == FL_LIST_BYTES && type->dtype != FL_STRING;
        if (!(counts_bytes ? facts->is_ever_not_one_byte : facts->is_ever_not_one_value))
            type->rank = 0;
    }
    return status;
}

static fl_status declare(fl_record_index *index, fl_texts chosen, const char *path, fl_arena *temporary,
                         fl_record_columns *out, fl_error *err)
{
    fl_arena *arena = &index->storage.environment->arena;
    fl_status status = fl_schema_file_load(path, arena, &out->schema, &out->most_rows, err);
    if (status == FL_OK && chosen.count > 0)
        status = keep_chosen(&out->schema, chosen, path, arena, err);
    return status == FL_OK ? settle_scalars(index, &out->schema, temporary, err) : status;
}

static fl_status discover(fl_record_index *index, fl_texts chosen, fl_arena *temporary, fl_schema *schema,
                          fl_error *err)
{
    fl_survey survey;
    fl_status status = fl_survey_take(index, chosen, true, temporary, &survey, err);
    if (status != FL_OK)
        return status;
    fl_arena *arena = &index->storage.environment->arena;
    *schema = (fl_schema){ survey.count, fl_arena_new(arena, (size_t)survey.count, sizeof(fl_column)) };
    if (!schema->columns)
        return fl_fail_memory(err);
    for (int i = 0; i < survey.count; i++) {
        const fl_feature_facts *facts = &survey.features[i];
        schema->columns[i] = (fl_column){ facts->name, { fl_list_dtype(facts->kind), 1, { FL_ANY_SIZE } } };
    }
    if (chosen.count == 0)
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

fl_status fl_record_columns_resolve(fl_record_index *index, fl_texts chosen, const char *schema_path,
                                    fl_record_columns *out, fl_error *err)
{
    for (int i = 0; i < chosen.count; i++)
        for (int j = 0; j < i; j++)
            if (strcmp(chosen.values[i], chosen.values[j]) == 0)
                return fl_fail(err, FL_ERR_JOB, "columns: '%s' is named twice", chosen.values[i]);
    *out = (fl_record_columns){
        .is_declared = schema_path != NULL,
        .is_everything = !schema_path && chosen.count == 0,
    };
    fl_arena temporary = { 0 };
    fl_status status = schema_path ? declare(index, chosen, schema_path, &temporary, out, err)
                                   : discover(index, chosen, &temporary, &out->schema, err);
    if (status == FL_OK)
        status = index_names(out, &index->storage.environment->arena, err);
    fl_arena_free(&temporary);
    return status;
}

void fl_record_columns_hash(const fl_record_columns *columns, fl_hash *hash)
{
    fl_hash_number(hash, columns->is_declared);
    fl_hash_number(hash, columns->schema.count);
    for (int i = 0; i < columns->schema.count; i++) {
        fl_hash_text(hash, columns->schema.columns[i].name);
        fl_hash_text(hash, fl_type_text(&columns->schema.columns[i].type).text);
    }
}

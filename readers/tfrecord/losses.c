#include "readers/tfrecord/losses.h"

#include "formats/companions.h"
#include "formats/sequence_example.h"
#include "readers/tfrecord/companions.h"
#include "readers/tfrecord/schema_file.h"

enum {
    LONGEST_NAME_SHOWN = 200
};

static bool has_list_column(const fl_record_columns *columns, fl_span name)
{
    for (int slot = 0; slot < columns->count; slot++)
        if (columns->features[slot].has_steps &&
            fl_span_is(name, fl_feature_list_name(columns->schema.columns[slot].name)))
            return true;
    return false;
}

static bool has_steps(const fl_feature *list, fl_arena *scratch)
{
    fl_steps steps;
    fl_status status = fl_steps_read(list->fields, scratch, &steps);
    return status == FL_ERR_NO_MEMORY || (status == FL_OK && steps.count > 0);
}

fl_status fl_refuse_strays(const fl_filler *filler, const fl_record *record, fl_context *context)
{
    fl_span stray = filler->stray;
    fl_example example = { .record = record->payload };
    for (fl_feature list; !stray.next && fl_feature_lists_next(&example, &list);)
        if (!has_list_column(filler->columns, list.name) && has_steps(&list, &context->scratch))
            stray = list.name;
    if (!stray.next)
        return FL_OK;
    return fl_fail(&context->error, FL_ERR_JOB,
                   "the output would lose the feature '%.*s', which the first records do not have; list the "
                   "features to write in `columns`, with it or without",
                   (int)FL_MIN(fl_span_size(stray), LONGEST_NAME_SHOWN), (const char *)stray.next);
}

static fl_status check_own_schema(const fl_record_files *one, const fl_record_columns *columns,
                                  fl_arena *arena, fl_error *err)
{
    const char *path, *shapes = NULL;
    fl_schema own;
    int64_t rows;
    fl_status status = fl_companion_of(one, FL_SCHEMA_SUFFIX, arena, &path, err);
    if (path)
        status = fl_schema_file_load(path, arena, &own, &rows, err);
    if (path && status == FL_OK)
        status = fl_companion_of(one, FL_SHAPES_SUFFIX, arena, &shapes, err);
    if (!path || status != FL_OK)
        return status;
    for (const fl_column *column = own.columns; column < own.columns + own.count; column++) {
        const fl_type *type = &column->type;
        bool needs_it = type->rank > 1 || type->dtype == FL_F64 || (shapes && type->rank == 1);
        if (needs_it && fl_schema_slot(&columns->schema, column->name) >= 0)
            return fl_fail(
                err, FL_ERR_JOB,
                "the files' schemas differ, so the output would lose what '%s' says of the column '%s'; "
                "write each dataset by itself, join them with concat, or give one `schema`",
                path, column->name);
    }
    return FL_OK;
}

fl_status fl_refuse_unused_schemas(const fl_record_files *files, const fl_record_columns *columns,
                                   fl_error *err)
{
    fl_arena arena = { 0 };
    fl_status status = FL_OK;
    for (int i = 0; i < files->count && status == FL_OK; i++)
        if (fl_is_first_of_its_output(&files->files[i]))
            status = check_own_schema(&(fl_record_files){ 1, &files->files[i] }, columns, &arena, err);
    fl_arena_free(&arena);
    return status;
}

/* One .npy file for each column, with the rows along its first axis. */
#include "formats/npy.h"

#include <inttypes.h>
#include <string.h>

#include "model/node.h"
#include "readers/arrays/array_source.h"
#include "readers/companions.h"
#include "readers/detect/splits.h"
#include "readers/unfinished.h"

typedef struct npy_params {
    fl_nodes columns;
} npy_params;

typedef struct column_params {
    const char *path;
} column_params;

static void swap_bytes(const void *stored, fl_tensor *out)
{
    size_t last = fl_type_item_size(&out->type) - 1;
    for (size_t i = 0; i < out->size; i++)
        ((uint8_t *)out->data)[i] = ((const uint8_t *)stored)[i ^ last];
}

/* NumPy takes any byte but zero for true. */
static void settle_truth(const void *stored, fl_tensor *out)
{
    fl_cast(out->data, FL_BOOL, stored, FL_U8, out->size);
}

static fl_status read_layout(const fl_data_file *file, fl_npy_layout *layout, fl_error *err)
{
    char start[FL_NPY_LONGEST_HEADER + 1];
    size_t size = FL_MIN(file->size, FL_NPY_LONGEST_HEADER);
    fl_status status = fl_data_file_peek(file, 0, size, start, err);
    if (status != FL_OK)
        return status;
    start[size] = '\0';
    status = fl_npy_parse(start, size, layout, err);
    if (status != FL_OK)
        fl_error_prefix(err, "%s", file->object.path);
    return status;
}

static fl_status open_column(const char *path, fl_environment *environment, fl_type *type,
                             fl_array_field *field, int64_t *rows, fl_error *err)
{
    const fl_data_file *file;
    fl_npy_layout layout;
    fl_status status = fl_check_finished_file(path, err);
    if (status == FL_OK)
        status = fl_data_file_open(path, environment, &file, err);
    if (status == FL_OK)
        status = read_layout(file, &layout, err);
    if (status != FL_OK)
        return status;
    *type = layout.type;
    if (type->rank == 0)
        return fl_fail(err, FL_ERR_DATA,
                       "%s: it holds one scalar; save an array whose first axis is the rows", path);
    *rows = type->shape[0];
    memmove(type->shape, type->shape + 1, (size_t)--type->rank * sizeof *type->shape);
    type->shape[type->rank] = 0;
    size_t row_size = fl_type_bytes(type);
    if (row_size > FL_MAX_LOADED_BYTES)
        return fl_fail(err, FL_ERR_DATA, "%s: a row of %s is beyond the limit of %s; save smaller rows", path,
                       fl_type_text(type).text, fl_size_text(FL_MAX_LOADED_BYTES).text);
    if (row_size > 0 && (file->size - layout.offset) / row_size < (uint64_t)*rows)
        return fl_fail(err, FL_ERR_DATA,
                       "%s: the file is cut short: it holds %" PRIu64 " of its %" PRId64
                       " rows; save or fetch it again",
                       path, (file->size - layout.offset) / row_size, *rows);
    *field = (fl_array_field){ file, layout.offset, row_size, .stored_size = row_size };
    field->convert = type->dtype == FL_BOOL ? settle_truth : layout.is_big_endian ? swap_bytes : NULL;
    return FL_OK;
}

/* Those that the output `npy` wrote beside the file. */
static fl_status load_classes(fl_array_source *self, const char *file, fl_arena *arena, fl_error *err)
{
    const char *path = fl_arena_printf(arena, "%.*s" FL_NPY_CLASSES_NAME, (int)(basename(file) - file), file);
    fl_status status =
        path ? fl_classes_load(path, arena, &self->source.classes, &self->source.class_count, err)
             : fl_fail_memory(err);
    self->classes_path = self->source.class_count > 0 ? path : NULL;
    return status;
}

static fl_status npy_open(const void *params, fl_source *const *jobs, fl_environment *environment,
                          fl_source **out, fl_error *err)
{
    fl_nodes entries = ((const npy_params *)params)->columns;
    if (entries.count < 1 || entries.count > FL_MAX_COLUMNS)
        return fl_fail(err, FL_ERR_JOB, "expected 1 to %d columns, such as {image: x.npy, label: y.npy}",
                       FL_MAX_COLUMNS);
    fl_arena *arena = &environment->arena;
    fl_column *columns = fl_arena_new(arena, (size_t)entries.count, sizeof *columns);
    fl_array_field *fields = fl_arena_new(arena, (size_t)entries.count, sizeof *fields);
    fl_array_source *self = fl_arena_new(arena, 1, sizeof *self);
    if (!self || !columns || !fields)
        return fl_fail_memory(err);
    *self = fl_array_source_empty();
    self->source.schema = (fl_schema){ entries.count, columns };
    int64_t rows = 0;
    for (int i = 0; i < entries.count; i++) {
        columns[i].name = entries.nodes[i].key;
        if (strcmp(columns[i].name, "with_index") == 0)
            return fl_fail(err, FL_ERR_JOB,
                           "with_index stands among the columns; write {columns: {...}, with_index: true}");
        const column_params *column = entries.nodes[i].params;
        int64_t own_rows;
        fl_status status =
            open_column(column->path, environment, &columns[i].type, &fields[i], &own_rows, err);
        if (status != FL_OK)
            return status;
        if (i > 0 && own_rows != rows)
            return fl_fail(err, FL_ERR_DATA,
                           "'%s' has %" PRId64 " rows, but '%s' has %" PRId64
                           "; the first axes must be equal",
                           column->path, own_rows, fields[0].file->object.path, rows);
        rows = own_rows;
    }
    *out = &self->source;
    fl_status status = load_classes(self, fields[0].file->object.path, arena, err);
    return status == FL_OK ? fl_array_source_add(self, rows, fields, arena, err) : status;
}

static fl_claim claim_npy(fl_detection *detection, fl_match *file)
{
    return file->depth <= 1 && fl_is_named(detection, file->path, "*.npy") ? FL_CLAIM_AUXILIARY
                                                                           : FL_CLAIM_NONE;
}

/* Each file is a column with the file's name. */
static void configure_npy(fl_detection *detection)
{
    fl_matches all = detection->folder
                         ? fl_detection_list(detection, detection->folder, FL_LIST_OWN_FILES, SIZE_MAX)
                         : detection->files;
    detection->files = (fl_matches){ 0 };
    for (size_t i = 0; i < all.count; i++) {
        if (claim_npy(detection, &all.items[i]))
            fl_matches_add(&detection->files, all.items[i], &detection->environment.arena);
        else if (!detection->folder)
            fl_detection_fail(detection, FL_ERR_IO, "'%s' is among .npy files, and is none; name only those",
                              all.items[i].path);
    }
    fl_choose_split_files(detection);
    fl_arena *arena = &detection->environment.arena;
    fl_value *columns = fl_value_add(arena, detection->parameters, "columns", FL_VALUE_MAP);
    for (size_t i = 0; i < detection->files.count; i++) {
        const char *path = detection->files.items[i].path, *name = basename(path);
        fl_value_add_text(arena, columns,
                          fl_detection_text(detection, "%.*s", (int)(strlen(name) - strlen(".npy")), name),
                          path);
    }
}

static const fl_def column_entry = {
    .role = FL_ROLE_ENTRY,
    .name = "column",
    .params =
        (const fl_param[]){
            FL_PARAM(PATH, column_params, path, .required = true, .help = "The column's .npy file."),
            { 0 },
        },
};

const fl_def fl_source_npy = {
    .role = FL_ROLE_SOURCE,
    .name = "npy",
    .summary = "Read one NumPy .npy file for each column, with the rows along the first axis.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(TABLE, npy_params, columns, .required = true, .entry = &column_entry,
                     .help = "Each column's name and file, as {image: x.npy, label: y.npy}."),
            { 0 },
        },
    .open = npy_open,
    .detect = &(const fl_detector){ claim_npy, configure_npy, .takes_files = true },
};

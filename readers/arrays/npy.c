/* An array of an .npy or .npz file for each column, with the rows along its first axis. */
#include <inttypes.h>
#include <string.h>

#include "model/node.h"
#include "readers/arrays/array_source.h"
#include "readers/arrays/npy_file.h"
#include "readers/companions.h"
#include "readers/detect/splits.h"

typedef struct npy_params {
    fl_nodes columns;
} npy_params;

typedef struct column_params {
    const char *path, *from;
} column_params;

typedef struct builder {
    fl_environment *environment;
    fl_schema schema;
    fl_array_field *fields;
    const fl_stored_array *first;
} builder;

static void convert(const void *row, const void *stored, fl_tensor *out)
{
    fl_npy_convert(row, stored, out->data);
}

static fl_status add_column(builder *self, const char *name, const fl_stored_array *array, fl_error *err)
{
    self->first = self->first ? self->first : array;
    int64_t rows = array->layout.type.shape[0], usual = self->first->layout.type.shape[0];
    if (rows != usual)
        return fl_fail(err, FL_ERR_DATA,
                       "%s has %" PRId64 " rows, but %s has %" PRId64 "; the first axes must be equal%s",
                       array->place, rows, self->first->place, usual,
                       *array->name ? ", so choose each column's array with `from`" : "");
    if (fl_schema_slot(&self->schema, name) >= 0)
        return fl_fail(
            err, FL_ERR_JOB,
            "%s would be a second column '%s'; choose each column's array, as in {image: {path: data.npz, "
            "from: x}}",
            array->place, name);
    if (self->schema.count == FL_MAX_COLUMNS)
        return fl_fail(err, FL_ERR_JOB, "there are more columns than the limit of %d", FL_MAX_COLUMNS);
    fl_arena *arena = &self->environment->arena;
    size_t count = (size_t)self->schema.count;
    fl_npy_array *row = fl_arena_new(arena, 1, sizeof *row);
    self->fields = fl_arena_grow(arena, self->fields, count, sizeof *self->fields);
    self->schema.columns = fl_arena_grow(arena, self->schema.columns, count, sizeof(fl_column));
    if (!row || !self->fields || !self->schema.columns)
        return fl_fail_memory(err);
    *row = fl_npy_first_item(&array->layout);
    self->fields[count] = (fl_array_field){
        array->file,        row->offset, array->layout.strides[0], fl_npy_is_native(row) ? NULL : convert,
        fl_npy_extent(row), row
    };
    self->schema.columns[self->schema.count++] = (fl_column){ name, row->type };
    return FL_OK;
}

/* Where it stands for several arrays, they keep their own names. */
static fl_status add_entry(builder *self, const fl_node *entry, fl_error *err)
{
    const column_params *column = entry->params;
    if (strcmp(entry->key, "with_index") == 0)
        return fl_fail(err, FL_ERR_JOB,
                       "with_index stands among the columns; write {columns: {...}, with_index: true}");
    fl_stored_arrays arrays;
    fl_status status = fl_npy_file_open(column->path, column->from ? column->from : entry->key, column->from,
                                        self->environment, &arrays, err);
    for (int i = 0; i < arrays.count && status == FL_OK; i++)
        status =
            add_column(self, arrays.count > 1 ? arrays.items[i].name : entry->key, &arrays.items[i], err);
    return status;
}

/* Those that the output `npy` wrote beside the file. */
static fl_status load_classes(fl_array_source *self, const char *file, fl_environment *environment,
                              fl_error *err)
{
    fl_arena *arena = &environment->arena;
    const char *path = fl_arena_printf(arena, "%.*s" FL_NPY_CLASSES_NAME, (int)(basename(file) - file), file);
    fl_status status =
        path ? fl_classes_load(path, environment, &self->source.classes, &self->source.class_count, err)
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
    fl_array_source *self = fl_arena_new(arena, 1, sizeof *self);
    builder built = { environment };
    fl_status status = self ? FL_OK : fl_fail_memory(err);
    for (int i = 0; i < entries.count && status == FL_OK; i++)
        status = add_entry(&built, &entries.nodes[i], err);
    if (status != FL_OK || !built.first)
        return status;
    *self = fl_array_source_empty();
    self->source.schema = built.schema;
    *out = &self->source;
    status = load_classes(self, built.first->file->object.path, environment, err);
    return status == FL_OK
               ? fl_array_source_add(self, built.first->layout.type.shape[0], built.fields, arena, err)
               : status;
}

static fl_claim claim_npy(fl_detection *detection, fl_match *file)
{
    return file->depth <= 1 && fl_is_named(detection, file->path, "*.np[yz]") ? FL_CLAIM_AUXILIARY
                                                                              : FL_CLAIM_NONE;
}

/* Each file is a column with the file's name. */
static void configure_npy(fl_detection *detection)
{
    fl_matches all = detection->folder
                         ? fl_detection_list(detection, detection->folder, FL_LIST_OWN_FILES, SIZE_MAX)
                         : detection->files;
    detection->files = (fl_matches){ 0 };
    /* In a folder of .npy files, an archive is their download or their statistics. */
    bool has_plain = false;
    for (size_t i = 0; detection->folder && i < all.count; i++)
        has_plain |= fl_is_named(detection, all.items[i].path, "*.npy");
    for (size_t i = 0; i < all.count; i++) {
        if (has_plain && fl_is_named(detection, all.items[i].path, "*.npz"))
            continue;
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
            FL_PARAM(PATH, column_params, path, .required = true, .help = "The column's .npy or .npz file."),
            FL_PARAM(
                TEXT, column_params, from, .is_addition = true,
                .help =
                    "Its array in an archive, or its field in a structured array. By default the one with "
                    "the column's name, or else all of them."),
            { 0 },
        },
};

const fl_def fl_source_npy = {
    .role = FL_ROLE_SOURCE,
    .name = "npy",
    .summary = "Read NumPy arrays from .npy or .npz files as columns, with the rows along the first axis.",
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

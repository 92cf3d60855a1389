/* The source: rows of files and labels, from a CSV or TSV file or from lists in the job. */
#include <stdio.h>
#include <string.h>

#include "formats/extensions.h"
#include "model/snapshot.h"
#include "readers/file_list/list.h"
#include "storage/proof.h"
#include "storage/read_ahead.h"
#include "storage/remote/recheck.h"

typedef struct file_list {
    fl_source source;
    const fl_root *root;
    fl_list_origin origin;
    fl_list_column *columns;
    int64_t rows;

    /* The above is a copy of the snapshot's, and these are each plan's own. */
    fl_environment *environment;
    atomic_bool *confirmed; /* With an older listing: for each row, whether its files are known to match. */
    int file_columns;
    bool has_rechecked;
} file_list;

static fl_object file_at(const file_list *self, int slot, int64_t index)
{
    return fl_listed_object(self->root, self->columns[slot].files[index]);
}

/* Where a row's numbers begin, in bytes. */
static size_t offset_of(const fl_list_column *column, int64_t index)
{
    return (size_t)(column->starts ? column->starts[index] : index) * column->number_size;
}

static fl_status fill_value(const fl_list_column *column, int64_t index, fl_context *context, fl_tensor *out)
{
    fl_type type = column->type;
    if (column->starts && !column->is_multi_hot)
        type.shape[0] = column->starts[index + 1] - column->starts[index];
    fl_status status = fl_output(context, out, &type);
    if (status != FL_OK || out->size == 0)
        return status;
    if (column->strings) {
        strncpy(out->data, column->strings[index], out->size);
    } else if (column->starts && column->is_multi_hot) {
        float *vector = memset(out->data, 0, out->size);
        for (int64_t i = column->starts[index]; i < column->starts[index + 1]; i++)
            vector[((const int32_t *)column->numbers)[i]] = 1;
    } else {
        memcpy(out->data, (const char *)column->numbers + offset_of(column, index), out->size);
    }
    return FL_OK;
}

static fl_status list_get(fl_source *source, const fl_request *request, fl_context *context, fl_row *row)
{
    const file_list *self = (const file_list *)source;
    int64_t index = request->place.index;
    fl_status status = fl_row_begin(source, request, context, row);
    for (int slot = 0; slot < source->schema.count && status == FL_OK; slot++) {
        const fl_list_column *column = &self->columns[slot];
        if (fl_request_wants(request, slot) && column->files) {
            const fl_object file = file_at(self, slot, index);
            status = fl_read_whole_object(&file, self->environment, context, row, slot);
        } else if (fl_request_wants(request, slot)) {
            status = fill_value(column, index, context, &row->columns[slot]);
        }
    }
    if (status == FL_ERR_DATA)
        fl_error_prefix(&context->error, "%s", fl_list_place(&self->origin, index).message);
    return status;
}

static void list_hint(fl_source *source, fl_place place, fl_context *context)
{
    const file_list *self = (const file_list *)source;
    for (int slot = 0; slot < source->schema.count; slot++) {
        if (!self->columns[slot].files)
            continue;
        const fl_object file = file_at(self, slot, place.index);
        fl_read_ahead_hint(self->environment, &file, 0, (uint64_t)file.stamp.size);
    }
}

static fl_status list_reach(fl_source *source, int64_t wanted, int64_t *count, fl_error *err)
{
    *count = FL_MIN(wanted, ((const file_list *)source)->rows);
    return FL_OK;
}

/* The list counts by what it says, so saving it again outdates no cache. */
static fl_object file_of_row(const void *list, int64_t index, int number)
{
    const file_list *self = list;
    int slot = 0;
    while (!self->columns[slot].files || number-- > 0)
        slot++;
    return file_at(self, slot, index);
}

static void list_identity(const fl_source *source, fl_identity kind, fl_hash *hash)
{
    file_list *self = (file_list *)source;
    if (kind == FL_IDENTITY_CONTENT && source->may_be_outdated && !self->has_rechecked) {
        self->has_rechecked = true;
        fl_recheck_remote_files((fl_row_files){ self, self->rows, self->file_columns, file_of_row },
                                self->environment, self->confirmed);
    }
    if (kind != FL_IDENTITY_LISTING)
        fl_hash_text(hash, self->root->real);
    for (int slot = 0; slot < source->schema.count; slot++) {
        const fl_list_column *column = &self->columns[slot];
        fl_hash_text(hash, source->schema.columns[slot].name);
        fl_hash_text(hash, fl_type_text(&column->type).text);
        if (column->numbers)
            fl_hash_bytes(hash, column->numbers, offset_of(column, self->rows));
        if (column->starts)
            fl_hash_bytes(hash, column->starts, (size_t)self->rows * sizeof *column->starts);
        for (int64_t row = 0; column->files && row < self->rows; row++) {
            const fl_object file = file_at(self, slot, row);
            fl_object_hash(&file, source->may_be_outdated, kind, hash);
        }
        for (int64_t row = 0; column->strings && row < self->rows; row++)
            fl_hash_text(hash, column->strings[row]);
    }
}

static void list_stamp_row(const fl_source *source, int64_t index, const bool *wanted, fl_hash *hash)
{
    const file_list *self = (const file_list *)source;
    fl_hash_text(hash, self->root->real);
    for (int slot = 0; slot < source->schema.count; slot++) {
        const fl_list_column *column = &self->columns[slot];
        if (column->files) {
            const fl_object file = file_at(self, slot, index);
            fl_object_hash(&file, false, FL_IDENTITY_CONTENT, hash);
        } else if (!wanted || wanted[slot]) {
            size_t start = offset_of(column, index), size = offset_of(column, index + 1) - start;
            fl_hash_number(hash, column->type.dtype);
            if (column->starts)
                fl_hash_number(hash, column->is_multi_hot ? -column->type.shape[0] : (int64_t)size);
            if (column->strings)
                fl_hash_text(hash, column->strings[index]);
            else
                fl_hash_bytes(hash, (const char *)column->numbers + start, size);
        }
    }
}

static bool all_files_pass(const file_list *self, int64_t index,
                           bool (*test)(const fl_object *, fl_environment *))
{
    for (int slot = 0; slot < self->source.schema.count; slot++) {
        const fl_object file = self->columns[slot].files ? file_at(self, slot, index) : (fl_object){ 0 };
        if (file.path && !test(&file, self->environment))
            return false;
    }
    return true;
}

static bool list_is_proven(fl_source *source, int64_t index)
{
    return all_files_pass((const file_list *)source, index, fl_object_is_proven);
}

static const char *list_file_name(const fl_source *source, int64_t index)
{
    const file_list *self = (const file_list *)source;
    for (int slot = 0; slot < source->schema.count; slot++)
        if (self->columns[slot].files)
            return basename(self->columns[slot].files[index].path);
    return NULL;
}

/* "pairs.csv, line 7: data/7.jpg and data/7.png" */
static void list_describe(const fl_source *source, int64_t index, char *text, size_t capacity)
{
    const file_list *self = (const file_list *)source;
    if (index < 0) {
        snprintf(text, capacity, "%s", self->origin.real_path ? self->origin.real_path : self->root->real);
        return;
    }
    size_t length = (size_t)snprintf(text, capacity, "%s", fl_list_place(&self->origin, index).message);
    const char *before = ": ";
    for (int slot = 0; slot < source->schema.count && length < capacity; slot++) {
        if (!self->columns[slot].files)
            continue;
        const fl_object file = file_at(self, slot, index);
        length += (size_t)snprintf(text + length, capacity - length, "%s%s%s", before,
                                   fl_object_prefix(&file), file.path);
        before = " and ";
    }
}

static fl_status read_columns(file_list *self, fl_cells *list, fl_error *err)
{
    fl_source *source = &self->source;
    fl_arena *arena = &list->environment->arena;
    self->root = list->root;
    self->origin = list->origin;
    self->rows = list->rows;
    self->columns = fl_arena_new(arena, (size_t)list->count, sizeof *self->columns);
    source->schema.columns = fl_arena_new(arena, (size_t)list->count, sizeof(fl_column));
    if (!self->columns || !source->schema.columns)
        return fl_fail_memory(err);
    for (int slot = 0; slot < list->count; slot++) {
        const char *name = list->columns[slot].name;
        fl_list_column *column = &self->columns[slot];
        if (fl_schema_slot(&source->schema, name) >= 0)
            return fl_fail(err, FL_ERR_DATA,
                           "%s: the header has '%s' more than once; rename one, or choose `columns`",
                           list->origin.path, name);
        fl_status status = fl_list_column_read(list, slot, column, err);
        if (status != FL_OK)
            return status;
        source->schema.columns[source->schema.count++] =
            (fl_column){ name, column->type,
                         .holds_images = column->files && fl_has_image_extension(column->files[0].path),
                         .is_listed = !column->files };
        if (strcmp(name, "label") == 0 ||
            (!source->classes && fl_schema_slot(&source->schema, "label") < 0)) {
            source->classes = column->classes;
            source->class_count = column->class_count;
            source->classes_are_given = list->columns[slot].params->classes.count > 0;
        }
    }
    return FL_OK;
}

static fl_status list_check_files(const fl_source *source, fl_enclosure *enclosure, fl_error *err)
{
    const file_list *self = (const file_list *)source;
    fl_status status = FL_OK;
    for (int slot = 0; slot < source->schema.count; slot++) {
        for (int64_t row = 0; self->columns[slot].files && row < self->rows && status == FL_OK; row++) {
            const fl_object file = file_at(self, slot, row);
            status = fl_object_check_input(&file, source->may_be_outdated, enclosure, err);
        }
    }
    return status;
}

static bool list_is_current(fl_source *source, int64_t index)
{
    const file_list *self = (const file_list *)source;
    if (atomic_load_explicit(&self->confirmed[index], memory_order_relaxed))
        return true;
    if (!all_files_pass(self, index, fl_object_is_unchanged))
        return false;
    atomic_store_explicit(&self->confirmed[index], true, memory_order_relaxed);
    return true;
}

/* These may point into the job, which a snapshot's listing outlives. */
static fl_status copy_names(file_list *self, fl_arena *arena, fl_error *err)
{
    fl_source *source = &self->source;
    const char **classes = fl_arena_new(arena, (size_t)source->class_count + 1, sizeof *classes);
    for (int i = 0; classes && i < source->class_count; i++)
        classes[i] = fl_arena_printf(arena, "%s", source->classes[i]);
    source->classes = source->class_count > 0 ? classes : NULL;
    for (int slot = 0; slot < source->schema.count; slot++)
        source->schema.columns[slot].name = fl_arena_printf(arena, "%s", source->schema.columns[slot].name);
    self->origin.path = self->origin.path ? fl_arena_printf(arena, "%s", self->origin.path) : NULL;
    return arena->failed ? fl_fail_memory(err) : FL_OK;
}

static fl_status read_list(void *listing, const void *params, fl_environment *environment, fl_error *err)
{
    file_list *self = listing;
    fl_cells list = { environment };
    fl_status status = fl_cells_read(params, &list, err);
    if (status == FL_OK)
        status = read_columns(self, &list, err);
    fl_arena_free(&list.temporary);
    return status == FL_OK ? copy_names(self, &environment->arena, err) : status;
}

static fl_status list_open(const void *params, fl_source *const *jobs, fl_environment *environment,
                           fl_source **out, fl_error *err)
{
    static const fl_source_methods methods = {
        .get = list_get, .reach = list_reach, .hint = list_hint, .identity = list_identity
    };
    static const fl_reader reader = { .file_name = list_file_name,
                                      .is_current = list_is_current,
                                      .check_files = list_check_files,
                                      .stamp_row = list_stamp_row,
                                      .is_proven = list_is_proven,
                                      .describe = list_describe };
    file_list *self = fl_arena_new(&environment->arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    const void *listed;
    bool is_old;
    fl_status status = fl_snapshot_list(environment, environment->writing, sizeof *self, read_list, params,
                                        &listed, &is_old, err);
    if (status != FL_OK)
        return status;
    *self = *(const file_list *)listed;
    self->source.methods = &methods;
    self->source.reader = &reader;
    self->source.counted = self->source.wants_hints = self->source.is_in_snapshot = true;
    self->source.may_be_outdated = is_old;
    *out = &self->source;
    if (is_old &&
        !(self->confirmed = fl_arena_new(&environment->arena, (size_t)self->rows, sizeof *self->confirmed)))
        return fl_fail_memory(err);
    self->environment = environment;
    status = fl_read_ahead_join(environment, err);
    for (int slot = 0; slot < self->source.schema.count && self->rows > 0; slot++) {
        if (self->columns[slot].files) {
            const fl_object first = file_at(self, slot, 0);
            fl_read_ahead_expect(environment, &first);
            self->file_columns++;
        }
    }
    return status;
}

static const fl_def column_entry = {
    .role = FL_ROLE_ENTRY,
    .name = "column",
    .params =
        (const fl_param[]){
            FL_PARAM(CHOICE, fl_list_column_params, type, .preset = "auto",
                     .choices = (const char *const[]){ "auto", "file", "class", "int32", "int64", "float32",
                                                       "float64", "string", "bool", NULL },
                     .help = "A file gives its bytes, and a class its number, as an int32."),
            FL_PARAM(TEXT, fl_list_column_params, from,
                     .help = "The field's name in the header, or its number from 1. By default the column's "
                             "own name, or without a header its own position."),
            FL_PARAM(TEXT, fl_list_column_params, pattern,
                     .help = "A file's path with {} for the cell, such as \"masks/{}.png\"."),
            FL_PARAM(
                TEXTS, fl_list_column_params, classes, .lists_rows = true,
                .help =
                    "The class names in the order of their numbers. By default those in the list, sorted."),
            FL_PARAM(TEXTS, fl_list_column_params, values, .lists_rows = true,
                     .help = "The cells themselves, if there is no `path`."),
            FL_PARAM(TEXT, fl_list_column_params, separator, .is_addition = true,
                     .help = "What stands between several values in one cell, such as \",\" or \" \". A row "
                             "then has a list of them."),
            FL_PARAM(BOOL, fl_list_column_params, multi_hot, .preset = "false", .is_addition = true,
                     .help = "Give a row's labels as a float32 vector, with 1 for each of its classes."),
            FL_PARAM(INT, fl_list_column_params, num_classes, .min = 1, .max = FL_MOST_HOT_CLASSES,
                     .is_addition = true,
                     .help = "The length of that vector. By default it ends at the highest label."),
            { 0 },
        },
};

const fl_def fl_source_file_list = {
    .role = FL_ROLE_SOURCE,
    .name = "file_list",
    .summary = "Read files and labels that a CSV or TSV file, or the job itself, lists.",
    .version = 2,
    .params =
        (const fl_param[]){
            FL_PARAM(PATH, fl_list_params, path, .help = "The list: UTF-8 text with one row on each line."),
            FL_PARAM(PATH, fl_list_params, root,
                     .help = "The folder where the listed paths start. By default the list's own, or without "
                             "`path` the current one."),
            FL_PARAM(TABLE, fl_list_params, columns, .entry = &column_entry,
                     .help = "Each column's name and type, as {image: file, label: class}. By default every "
                             "field, files first."),
            FL_PARAM(CHOICE, fl_list_params, header, .preset = "auto",
                     .choices = (const char *const[]){ "auto", "true", "false", NULL },
                     .help = "Whether a line names the fields. With 'auto', one does if it comes before any "
                             "file and is unlike the rows."),
            FL_PARAM(CHOICE, fl_list_params, delimiter, .preset = "auto",
                     .choices =
                         (const char *const[]){ "auto", "tab", "semicolon", "comma", "pipe", "space", NULL },
                     .help = "What stands between the cells."),
            FL_PARAM(CHOICE, fl_list_params, comments, .preset = "auto", .is_addition = true,
                     .choices = (const char *const[]){ "auto", "true", "false", NULL },
                     .help = "Whether lines that start with # are comments. With 'auto', one that could be a "
                             "row is an error unless a space follows the #."),
            FL_PARAM(BOOL, fl_list_params, quotes, .preset = "true", .is_addition = true,
                     .help = "Whether double quotes enclose cells. Without it they are plain text, as in "
                             "most TSV files of captions."),
            FL_PARAM(INTS, fl_list_params, skip_lines, .min = 1, .max = INT32_MAX, .max_count = 100,
                     .is_addition = true,
                     .help = "The numbers of lines to leave out, from 1, such as a title or a row of units."),
            { 0 },
        },
    .open = list_open,
    .detect = &fl_file_list_detector,
};

/* The text of a list's columns, from a file or from the job. */
#include "readers/file_list/list.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/names.h"

fl_error fl_list_place(const fl_list_origin *origin, int64_t row)
{
    fl_error place;
    if (origin->path)
        fl_error_set(&place, "%s, line %" PRId64, origin->path, origin->lines[row]);
    else
        fl_error_set(&place, "item %" PRId64 " of the lists", row + 1);
    return place;
}

static fl_status check_entry(const fl_list_params *params, const fl_node *entry, fl_error *err)
{
    const fl_list_column_params *column = entry->params;
    bool is_auto = column->type == FL_CELL_AUTO;
    const char *fault = NULL;
    if (params->path && column->values.count > 0)
        fault = "has `values`, but the rows come from `path`; give only one of the two";
    else if (!params->path && (column->values.count == 0 || column->from))
        fault = "needs `values`, and no `from`, unless `path` names a CSV or TSV file";
    else if (column->pattern &&
             (!strstr(column->pattern, FL_PATTERN_HOLE) || !(is_auto || column->type == FL_CELL_FILE)))
        fault =
            "can have a `pattern` only if it is a file, with {} where the cell goes, as in \"images/{}.jpg\"";
    else if (column->classes.count > 0 && (column->pattern || !(is_auto || column->type == FL_CELL_CLASS)))
        fault = "can have `classes` only if its type is class";
    else if ((column->separator || column->multi_hot) &&
             (column->pattern || column->type == FL_CELL_FILE || column->type == FL_CELL_STRING))
        fault = "can have a `separator` or `multi_hot` only if it holds numbers or classes";
    else if (column->separator && !*column->separator)
        fault = "has an empty `separator`; for a space, write \" \" in quotes";
    else if (column->num_classes > 0 && !column->multi_hot)
        fault = "can have `num_classes` only with `multi_hot`";
    return fault ? fl_fail(err, FL_ERR_JOB, "column '%s' %s", entry->key, fault) : FL_OK;
}

static fl_status take_values(fl_nodes entries, fl_cells *list, fl_error *err)
{
    for (int i = 0; i < entries.count; i++) {
        const fl_list_column_params *column = entries.nodes[i].params;
        if (i > 0 && column->values.count != list->rows)
            return fl_fail(err, FL_ERR_JOB,
                           "column '%s' has %d values, but '%s' has %" PRId64 "; make the lists equally long",
                           entries.nodes[i].key, column->values.count, entries.nodes[0].key, list->rows);
        list->rows = column->values.count;
        list->columns[list->count++] =
            (fl_cell_column){ entries.nodes[i].key, column, column->values.values };
    }
    return FL_OK;
}

/* NULL when memory runs out. */
static const char **cells_of(const fl_list_table *table, int field, fl_arena *arena)
{
    const char **cells = fl_arena_new(arena, (size_t)table->rows, sizeof *cells);
    const fl_csv_row *row = table->first;
    for (int64_t i = 0; cells && i < table->rows; i++, row = row->next)
        cells[i] = fl_csv_cell(row, field);
    return cells;
}

static int compare_spellings(const char *a, const char *b)
{
    return !fl_same_name(a, b);
}

static int count_matches(const fl_csv_row *header, const char *name,
                         int (*compare)(const char *, const char *), int *field)
{
    int matches = 0;
    for (int i = 0; header && i < header->width; i++) {
        if (compare(header->cells[i], name) == 0) {
            *field = i;
            matches++;
        }
    }
    return matches;
}

/* By name if there is a header, and otherwise by the column's own position. */
static fl_status find_field(const char *path, const fl_list_table *table, const fl_node *entry, int position,
                            int *field, fl_error *err)
{
    const char *from = ((const fl_list_column_params *)entry->params)->from, *name = from ? from : entry->key;
    const fl_csv_row *header = table->header;
    int matches = count_matches(header, name, compare_spellings, field);
    matches = matches > 0 ? matches : count_matches(header, name, strcasecmp, field);
    if (matches > 1)
        return fl_fail(err, FL_ERR_DATA,
                       "%s, line %" PRId64
                       ": the header has '%s' more than once; choose one by its number, with `from`",
                       path, header->line, name);
    if (matches == 1)
        return FL_OK;
    int64_t number = position + 1;
    if (from ? fl_value_as_int(&(fl_value){ FL_VALUE_PLAIN, .text = from }, &number) : !header) {
        if (number < 1 || number > table->width)
            return fl_fail(err, FL_ERR_JOB,
                           "column '%s' is field %" PRId64
                           ", but those of '%s' are 1 to %d; set its `from`, or `delimiter`",
                           entry->key, number, path, table->width);
        *field = (int)number - 1;
        return FL_OK;
    }
    if (!header)
        return fl_fail(err, FL_ERR_JOB, "column '%s': '%s' has no header, so `from` must be a number from 1",
                       entry->key, path);
    fl_suggestion suggestion = { .typed = name };
    for (int i = 0; i < header->width; i++)
        fl_suggestion_offer(&suggestion, header->cells[i]);
    return fl_fail(err, FL_ERR_JOB,
                   "%s, line %" PRId64 ": the header has no '%s'; %s (`from` names a column's field, and "
                   "`header: false` makes this line a row)",
                   path, header->line, name, fl_suggestion_text(&suggestion).text);
}

static fl_status take_chosen(const fl_list_params *params, const fl_list_table *table, fl_cells *list,
                             fl_error *err)
{
    for (int i = 0, field; i < params->columns.count; i++) {
        const fl_node *entry = &params->columns.nodes[i];
        fl_status status = find_field(params->path, table, entry, i, &field, err);
        if (status != FL_OK)
            return status;
        list->columns[list->count++] =
            (fl_cell_column){ entry->key, entry->params, cells_of(table, field, &list->temporary) };
    }
    return FL_OK;
}

/* An unnamed field is the row numbers that pandas writes, or a margin. */
static bool is_used(const fl_list_table *table, int field)
{
    if (table->header && !*table->header->cells[field])
        return false;
    const fl_csv_row *row = table->first;
    for (int64_t i = 0; i < table->rows; i++, row = row->next)
        if (*fl_csv_cell(row, field))
            return true;
    return table->header;
}

/* Files come first, because an op works on the first column. */
static fl_status take_all(const char *path, const fl_list_table *table, fl_cells *list, fl_error *err)
{
    static const fl_list_column_params file = { FL_CELL_FILE }, other = { FL_CELL_AUTO };
    int files = 0;
    for (int field = 0; field < table->width; field++) {
        if (!is_used(table, field))
            continue;
        const char **cells = cells_of(table, field, &list->temporary);
        if (!cells)
            return fl_fail_memory(err);
        bool is_file = fl_cells_name_files(cells, table->rows, list);
        const char *name = table->header ? table->header->cells[field]
                           : !is_file    ? "label"
                           : files       ? "mask"
                                         : "image";
        int at = is_file ? files++ : list->count;
        memmove(list->columns + at + 1, list->columns + at,
                (size_t)(list->count++ - at) * sizeof *list->columns);
        list->columns[at] = (fl_cell_column){ fl_arena_text(&list->environment->arena, name, strlen(name)),
                                              is_file ? &file : &other, cells };
    }
    if (files == 0)
        return fl_fail(err, FL_ERR_DATA,
                       "%s, line %" PRId64
                       ": no cell names an image or a file in '%s'; set `root`, or describe the `columns`",
                       path, table->first->line, list->root->prefix);
    if (!table->header && (files > 2 || list->count - files > 1))
        return fl_fail(err, FL_ERR_JOB,
                       "%s, line %" PRId64 ": it has %d cells and there is no header; name them in "
                       "`columns`, or set `header: true` if a comment names them",
                       path, table->first->line, list->count);
    return FL_OK;
}

static fl_status take_file(const fl_list_params *params, fl_cells *list, fl_error *err)
{
    fl_arena *arena = &list->environment->arena, *temporary = &list->temporary;
    fl_list_table table;
    fl_status status = fl_list_table_load(params, list->root, list->environment, temporary, &table, err);
    if (status != FL_OK)
        return status;
    int64_t *lines = fl_arena_new(arena, (size_t)table.rows, sizeof *lines);
    if (!lines)
        return fl_fail_memory(err);
    list->origin = (fl_list_origin){ params->path, table.real_path, lines };
    list->delimiter = table.delimiter;
    for (const fl_csv_row *row = table.first; list->rows < table.rows; row = row->next)
        lines[list->rows++] = row->line;
    status = params->columns.count > 0 ? take_chosen(params, &table, list, err)
                                       : take_all(params->path, &table, list, err);
    return arena->failed || temporary->failed ? fl_fail_memory(err) : status;
}

static fl_status open_root(const fl_list_params *params, fl_cells *list, fl_error *err)
{
    fl_arena *arena = &list->environment->arena;
    fl_root *root = fl_arena_new(arena, 1, sizeof *root);
    size_t length = params->path ? (size_t)(basename(params->path) - params->path) : 0;
    const char *folder = params->root ? params->root
                         : length     ? fl_arena_text(arena, params->path, length)
                                      : ".";
    list->root = root;
    return root && folder ? fl_root_open(root, folder, params->root ? "root" : "path", list->environment, err)
                          : fl_fail_memory(err);
}

fl_status fl_cells_read(const fl_list_params *params, fl_cells *list, fl_error *err)
{
    if (!params->path && params->columns.count == 0)
        return fl_fail(err, FL_ERR_JOB,
                       "it needs `path`, a CSV or TSV file, or `columns` that have `values`");
    if (params->columns.count > FL_MAX_COLUMNS)
        return fl_fail(err, FL_ERR_JOB, "there are more columns than the limit of %d", FL_MAX_COLUMNS);
    list->columns = fl_arena_new(&list->temporary, FL_MAX_COLUMNS, sizeof *list->columns);
    fl_status status = list->columns ? open_root(params, list, err) : fl_fail_memory(err);
    for (int i = 0; i < params->columns.count && status == FL_OK; i++)
        status = check_entry(params, &params->columns.nodes[i], err);
    if (status != FL_OK)
        return status;
    return params->path ? take_file(params, list, err) : take_values(params->columns, list, err);
}

/* "hot dog/a 1.jpg 0" has two cells. One row whose file exists shows where the paths start in all. */
#include "readers/file_list/table.h"

#include <string.h>
#include <strings.h>

#include "formats/extensions.h"

enum {
    MOST_PATHS = 8,
    MOST_WORDS_OF_A_NAME = 8,
    MOST_WORDS = 32 /* Of a path, in that row. */
};

typedef struct model_row {
    int width, paths;
    struct {
        int field;
        const char *extension; /* NULL for a name that goes into a pattern. */
    } each[MOST_PATHS];
} model_row;

/* The words `first` to `last` with the spaces that the line has between them, or NULL. */
static const char *join(const fl_csv_row *row, int first, int last, fl_arena *arena)
{
    const char *at = row->text, *start = NULL;
    for (int i = 0; at && i <= last; i++) {
        size_t length = strlen(row->cells[i]);
        at = memmem(at, (size_t)(row->text + row->size - at), row->cells[i], length);
        start = i == first ? at : start;
        at = at ? at + length : NULL;
    }
    return at && start ? fl_arena_text(arena, start, (size_t)(at - start)) : NULL;
}

static model_row model_of(const fl_table_loader *loader, const fl_csv_row *row)
{
    model_row model = { row->width };
    for (int last = 0, next = 0; last < FL_MIN(row->width, MOST_WORDS) && model.paths < MOST_PATHS; last++) {
        const char *extension = fl_cell_extension(row->cells[last]);
        for (int first = next; extension && first <= last; first++) {
            const char *path = join(row, first, last, loader->arena);
            if (!path || !fl_cell_is_a_file(path, loader->environment, loader->root, loader->params->columns,
                                            loader->arena))
                continue;
            model.each[model.paths].field = first - (row->width - model.width);
            model.each[model.paths++].extension = extension;
            model.width -= last - first;
            next = last + 1;
            break;
        }
    }
    return model;
}

/* Such a name has no extension to end it, so it is looked for only at a line's start. */
static model_row model_of_name(const fl_table_loader *loader, const fl_csv_row *row)
{
    for (int last = 0; last < FL_MIN(row->width, MOST_WORDS_OF_A_NAME); last++) {
        const char *name = join(row, 0, last, loader->arena);
        if (name && fl_cell_is_a_file(name, loader->environment, loader->root, loader->params->columns,
                                      loader->arena))
            return (model_row){ row->width - last, 1 };
    }
    return (model_row){ 0 };
}

static bool ends_path(const char *word, const char *usual_extension)
{
    const char *own = fl_cell_extension(word);
    return own && (strcasecmp(own, usual_extension) == 0 || fl_has_image_extension(word));
}

static void put_joined(fl_csv_row *row, int first, int last, const char *cell)
{
    row->cells[first] = cell;
    memmove(row->cells + first + 1, row->cells + last + 1,
            (size_t)(row->width - last - 1) * sizeof *row->cells);
    row->width -= last - first;
}

static void join_row(const fl_table_loader *loader, fl_csv_row *row, const model_row *model)
{
    for (int i = 0; i < model->paths; i++) {
        const char *extension = model->each[i].extension;
        int first = model->each[i].field, last = extension ? first : row->width - model->width;
        while (extension && last < row->width && !ends_path(row->cells[last], extension))
            last++;
        const char *path = first < last && last < row->width ? join(row, first, last, loader->arena) : NULL;
        if (path && (extension || fl_cell_is_a_file(path, loader->environment, loader->root,
                                                    loader->params->columns, loader->arena)))
            put_joined(row, first, last, path);
    }
}

void fl_table_join_paths(const fl_table_loader *loader, fl_csv_row *first)
{
    bool has_pattern = false;
    for (int i = 0; i < loader->params->columns.count; i++)
        has_pattern |=
            ((const fl_list_column_params *)loader->params->columns.nodes[i].params)->pattern != NULL;
    model_row model = { 0 };
    const fl_csv_row *sample = first;
    for (int i = 0; sample && i < FL_LEADING_ROWS && model.paths == 0; i++, sample = sample->next) {
        model = model_of(loader, sample);
        model = model.paths == 0 && has_pattern ? model_of_name(loader, sample) : model;
    }
    for (fl_csv_row *row = first; row; row = row->next)
        join_row(loader, row, &model);
}

/* The column that reads the last of the job's fields, which must be the header's last. NULL if there is none.
 */
static const fl_list_column_params *last_column(fl_nodes columns, const fl_csv_row *header, int64_t *field)
{
    const fl_list_column_params *last = NULL;
    *field = -1;
    for (int i = 0; i < columns.count; i++) {
        const fl_list_column_params *column = columns.nodes[i].params;
        const char *name = column->from ? column->from : columns.nodes[i].key;
        int64_t number = header ? 0 : i + 1;
        if (header && strcasecmp(name, header->cells[header->width - 1]) == 0)
            number = header->width;
        else if (column->from && !fl_cell_as_whole(column->from, false, &number))
            continue;
        if (number > *field + 1) {
            *field = number - 1;
            last = column;
        }
    }
    return !header || *field == header->width - 1 ? last : NULL;
}

int fl_table_join_last_cells(const fl_table_loader *loader, const fl_csv_row *header, fl_csv_row *first)
{
    int64_t field;
    const fl_list_column_params *column = last_column(loader->params->columns, header, &field);
    /* Rows of one width may well have further fields that the job leaves out. */
    bool is_ragged = header;
    for (const fl_csv_row *row = first; row && !is_ragged; row = row->next)
        is_ragged = row->width != first->width;
    bool has_names = column && (column->type == FL_CELL_STRING || column->type == FL_CELL_CLASS ||
                                column->classes.count > 0);
    if (!(column && column->separator && strchr(column->separator, ' ')) && !(has_names && is_ragged))
        return 0;
    for (fl_csv_row *row = first; row; row = row->next) {
        const char *rest =
            row->width - 1 > field ? join(row, (int)field, row->width - 1, loader->arena) : NULL;
        if (rest)
            put_joined(row, (int)field, row->width - 1, rest);
    }
    return (int)FL_MIN(field + 1, FL_MAX_COLUMNS);
}

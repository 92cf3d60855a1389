/* "hot dog/a 1.jpg 0" has two cells. One row whose file exists shows where the paths start in all. */
#include "readers/file_list/table.h"

#include <string.h>
#include <strings.h>

#include "formats/extensions.h"

enum {
    MOST_PATHS = 8,
    MOST_WORDS = 32 /* Of a path, in that row. */
};

typedef struct model_row {
    int width, paths;
    struct {
        int field;
        const char *extension;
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
            if (!path || !fl_cell_is_a_file(path, loader->root, loader->params->columns, loader->arena))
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

static bool ends_path(const char *word, const char *usual_extension)
{
    const char *own = fl_cell_extension(word);
    return own && (strcasecmp(own, usual_extension) == 0 || fl_has_image_extension(word));
}

static void join_row(fl_csv_row *row, const model_row *model, fl_arena *arena)
{
    for (int i = 0; i < model->paths && row->width > model->width; i++) {
        int first = model->each[i].field, last = first;
        while (last < row->width && !ends_path(row->cells[last], model->each[i].extension))
            last++;
        const char *path = first < last && last < row->width ? join(row, first, last, arena) : NULL;
        if (!path)
            continue;
        row->cells[first] = path;
        memmove(row->cells + first + 1, row->cells + last + 1,
                (size_t)(row->width - last - 1) * sizeof *row->cells);
        row->width -= last - first;
    }
}

void fl_table_join_paths(const fl_table_loader *loader, fl_csv_row *first)
{
    model_row model = { 0 };
    const fl_csv_row *sample = first;
    for (int i = 0; sample && i < FL_LEADING_ROWS && model.paths == 0; i++, sample = sample->next)
        model = model_of(loader, sample);
    for (fl_csv_row *row = first; row; row = row->next)
        join_row(row, &model, loader->arena);
}

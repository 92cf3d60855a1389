/* From a list's cells to files. */
#include "readers/file_list/table.h"

#include <limits.h>
#include <string.h>

#include "base/names.h"
#include "formats/extensions.h"
#include "model/url_secrets.h"
#include "storage/folder_memo.h"
#include "storage/spelling.h"

const char *fl_cell_path(const char *cell, const char *pattern, fl_arena *arena)
{
    const char *hole = pattern ? strstr(pattern, FL_PATTERN_HOLE) : NULL;
    char *path = hole ? fl_arena_printf(arena, "%.*s%s%s", (int)(hole - pattern), pattern, cell,
                                        hole + strlen(FL_PATTERN_HOLE))
                      : fl_arena_text(arena, cell, strlen(cell));
    for (char *mark = path; mark && (mark = strchr(mark, '\\'));)
        *mark = '/';
    return path ? fl_url_conceal(path, arena) : NULL;
}

static bool is_file(fl_environment *environment, const fl_root *root, const char *path)
{
    fl_object_info info;
    char room[PATH_MAX];
    path = path ? fl_stored_spelling((fl_path){ environment, path, root }, room) : NULL;
    if (!path)
        return false;
    if (fl_stat_as_listed((fl_path){ environment, path, root }, &info, NULL) == FL_OK)
        return info.kind == FL_OBJECT_FILE;
    /* A file's name that cannot be examined must not pass for a heading. Reading it will give the cause. */
    return info.kind == FL_OBJECT_UNKNOWN && fl_cell_extension(path) && strlen(path) <= NAME_MAX;
}

bool fl_cell_is_a_file(const char *cell, fl_environment *environment, const fl_root *root, fl_nodes columns,
                       fl_arena *arena)
{
    for (int i = 0; i < columns.count; i++) {
        const char *pattern = ((const fl_list_column_params *)columns.nodes[i].params)->pattern;
        if (pattern && is_file(environment, root, fl_cell_path(cell, pattern, arena)))
            return true;
    }
    return is_file(environment, root, fl_cell_path(cell, NULL, arena));
}

/* An image's name counts even if the file is missing. */
int fl_row_file_field(const fl_table_loader *loader, const fl_csv_row *row)
{
    for (int field = 0; field < row->width; field++)
        if (fl_has_image_extension(row->cells[field]) ||
            fl_cell_is_a_file(row->cells[field], loader->environment, loader->root, loader->params->columns,
                              loader->arena))
            return field;
    return -1;
}

/* On an object store each look is a request, so past the first row only what looks like a path gets one. */
bool fl_cells_name_files(const char *const *cells, int64_t count, fl_cells *list)
{
    for (int64_t i = 0; i < FL_MIN(count, FL_LEADING_ROWS); i++) {
        bool is_tried = i == 0 || fl_cell_extension(cells[i]) || strchr(cells[i], '/') ||
                        (!fl_is_url(list->root->real) && !fl_cell_looks_numeric(cells[i]));
        if ((i == 0 && fl_has_image_extension(cells[i])) ||
            (is_tried &&
             fl_cell_is_a_file(cells[i], list->environment, list->root, (fl_nodes){ 0 }, &list->temporary)))
            return true;
    }
    return false;
}

/* From a list's cells to files. */
#include "readers/file_list/list.h"

#include <string.h>

#include "formats/extensions.h"

const char *fl_cell_path(const char *cell, const char *pattern, fl_arena *arena)
{
    const char *hole = pattern ? strstr(pattern, FL_PATTERN_HOLE) : NULL;
    char *path = hole ? fl_arena_printf(arena, "%.*s%s%s", (int)(hole - pattern), pattern, cell,
                                        hole + strlen(FL_PATTERN_HOLE))
                      : fl_arena_text(arena, cell, strlen(cell));
    for (char *mark = path; mark && (mark = strchr(mark, '\\'));)
        *mark = '/';
    return path;
}

static bool is_file(const fl_root *root, const char *path)
{
    fl_object_info info;
    return path && fl_stat((fl_path){ NULL, path, root }, &info, NULL) == FL_OK &&
           info.kind == FL_OBJECT_FILE;
}

bool fl_cell_is_a_file(const char *cell, const fl_root *root, fl_nodes columns, fl_arena *arena)
{
    for (int i = 0; i < columns.count; i++) {
        const char *pattern = ((const fl_list_column_params *)columns.nodes[i].params)->pattern;
        if (pattern && is_file(root, fl_cell_path(cell, pattern, arena)))
            return true;
    }
    return is_file(root, fl_cell_path(cell, NULL, arena));
}

bool fl_cell_names_a_file(const char *cell, const fl_root *root, fl_nodes columns, fl_arena *arena)
{
    return fl_has_image_extension(cell) || fl_cell_is_a_file(cell, root, columns, arena);
}

#include "readers/file_list/paths.h"

#include <string.h>

#include "base/threads.h"
#include "formats/extensions.h"

enum {
    FILES_PER_TASK = 512
};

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
    struct stat status;
    return path && fstatat(root->fd, path, &status, 0) == 0 && S_ISREG(status.st_mode);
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

typedef struct stamping {
    fl_listed_file *files;
    int64_t count;
    const fl_root *root;
    const fl_environment *environment;
} stamping;

static void stamp_some(void *argument, int64_t task)
{
    const stamping *all = argument;
    int64_t end = all->environment->cancelled ? 0 : FL_MIN((task + 1) * FILES_PER_TASK, all->count);
    for (int64_t i = task * FILES_PER_TASK; i < end; i++) {
        struct stat status;
        if (fstatat(all->root->fd, all->files[i].path, &status, 0) == 0 && S_ISREG(status.st_mode))
            all->files[i].stamp = fl_stamp_of(&status);
    }
}

int64_t fl_files_stamp(fl_listed_file *files, int64_t count, const fl_root *root, fl_environment *environment)
{
    fl_parallel_for(environment->workers, fl_divide_up(count, FILES_PER_TASK), stamp_some,
                    &(stamping){ files, count, root, environment });
    int64_t missing = 0, newest_change = 0;
    for (int64_t i = 0; i < count; i++) {
        missing += fl_stamp_equal(files[i].stamp, (fl_stamp){ 0 });
        newest_change = FL_MAX(newest_change, files[i].stamp.changed_ns);
    }
    fl_stamp_settle(newest_change);
    return missing;
}

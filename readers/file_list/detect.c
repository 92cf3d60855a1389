/* A list is told by its name, and one image is a list of one. A column may mark the training rows. */
#include "readers/lines/detect.h"
#include "base/numbers.h"
#include "formats/extensions.h"
#include "readers/detect/splits.h"
#include "readers/file_list/list.h"

static fl_claim claim(fl_detection *detection, fl_match *file)
{
    bool is_own =
        fl_is_named(detection, file->path, "*.@(csv|tsv|txt)?(.gz)") || fl_has_image_extension(file->path);
    if (file->depth > 0 || !is_own)
        return FL_CLAIM_NONE;
    return fl_is_named(detection, file->path, "*.txt?(.gz)") && fl_is_prose(detection, file)
               ? FL_CLAIM_NONE
               : FL_CLAIM_BY_NAME;
}

/* The splits' names are spelled out, so that a new one is an error and cannot shift their numbers. */
static void add_filter(fl_detection *detection, const fl_cells *list, int slot, const fl_list_column *splits,
                       int training)
{
    fl_arena *arena = &detection->environment.arena;
    const char *name = fl_detection_text(detection, "%s", list->columns[slot].name);
    fl_value *columns = fl_value_add(arena, detection->parameters, "columns", FL_VALUE_MAP);
    for (const fl_cell_column *other = list->columns; other < list->columns + list->count; other++)
        if (other != &list->columns[slot])
            fl_value_add_text(arena, columns, fl_detection_text(detection, "%s", other->name),
                              other->params->type == FL_CELL_FILE ? "file" : "auto");
    fl_value *classes =
        fl_value_add(arena, fl_value_add(arena, columns, name, FL_VALUE_MAP), "classes", FL_VALUE_LIST);
    for (int i = 0; i < splits->class_count; i++)
        fl_value_add_text(arena, classes, NULL, splits->classes[i]);
    fl_value *filter = fl_value_add(arena, detection->result, "filter", FL_VALUE_MAP);
    fl_value_add_text(arena, filter, "column", name);
    fl_value_add_int(arena, filter, "equal", training);
}

/* Returns whether the column tells held-out rows from others. */
static bool filter_by(fl_detection *detection, const fl_cells *list, int slot, const fl_list_column *splits)
{
    fl_split best = FL_SPLIT_TEST, worst = FL_SPLIT_TRAIN;
    int training = 0;
    for (int i = 0; i < splits->class_count; i++) {
        fl_split one = fl_split_named_in(splits->classes[i], NULL);
        training = one > best ? i : training;
        best = FL_MAX(best, one);
        worst = FL_MIN(worst, one);
    }
    if (worst >= FL_SPLIT_UNNAMED || worst == best)
        return false;
    if (best <= FL_SPLIT_UNNAMED)
        fl_detection_fail(
            detection, FL_ERR_JOB,
            "the column '%s' marks rows as held out, and none as for training; make a list of those",
            list->columns[slot].name);
    add_filter(detection, list, slot, splits, training);
    return true;
}

/* In an environment of its own, since the job gives the list's warnings again. */
static void choose_split_rows(fl_detection *detection, const char *path)
{
    static const fl_list_column_params as_class = { FL_CELL_CLASS };
    fl_environment aside = { .workers = 1 };
    fl_cells list = { &aside };
    fl_error problem;
    fl_status status = fl_cells_read(&(fl_list_params){ path, .quotes = true }, &list, &problem);
    for (int slot = 0; status == FL_OK && slot < list.count; slot++) {
        if (!fl_is_named(detection, list.columns[slot].name,
                         "?(data?(set)[_ ]|data)@(split|set|subset|usage|partition|phase|mode)"))
            continue;
        fl_list_column splits;
        list.columns[slot].params = &as_class;
        status = fl_list_column_read(&list, slot, &splits, &problem);
        if (status == FL_OK && filter_by(detection, &list, slot, &splits))
            break;
    }
    if (status != FL_OK)
        fl_detection_fail(detection, status, "%s", problem.message);
    fl_arena_free(&list.temporary);
    fl_environment_free(&aside);
}

static void configure(fl_detection *detection)
{
    fl_arena *arena = &detection->environment.arena;
    const char *path = detection->files.items[0].path;
    if (fl_has_image_extension(path)) {
        fl_value *image =
            fl_value_add(arena, fl_value_add(arena, detection->parameters, "columns", FL_VALUE_MAP), "image",
                         FL_VALUE_MAP);
        fl_value_add_text(arena, image, "type", "file");
        fl_value_add_text(arena, fl_value_add(arena, image, "values", FL_VALUE_LIST), NULL, path);
        return;
    }
    fl_value_add_text(arena, detection->parameters, "path", path);
    if (detection->splits == FL_SPLITS_TRAINING)
        choose_split_rows(detection, path);
}

const fl_detector fl_file_list_detector = { claim, configure };

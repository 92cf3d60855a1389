#include "readers/classes.h"

#include <string.h>

#include "base/names.h"
#include "base/numbers.h"

enum {
    MOST_LABEL = 999999 /* The table of names has a place for every label up to the highest. */
};

typedef struct class_params {
    int64_t label;
} class_params;

const fl_def fl_class_entry = {
    .role = FL_ROLE_ENTRY,
    .name = "class",
    .params =
        (const fl_param[]){
            FL_PARAM(INT, class_params, label, .required = true, .max = MOST_LABEL,
                     .help = "The label of the class's rows."),
            { 0 },
        },
};

int32_t fl_class_label(const fl_node *entry)
{
    return (int32_t)((const class_params *)entry->params)->label;
}

bool fl_class_is_called(const char *class_name, const char *name)
{
    fl_name_room rooms[2];
    class_name = fl_spell(class_name, FL_COMPOSED, &rooms[0]);
    name = fl_spell(name, FL_COMPOSED, &rooms[1]);
    size_t length = strlen(name);
    for (const char *at = class_name; at; at = strstr(at, ", ") ? strstr(at, ", ") + 2 : NULL)
        if (strncmp(at, name, length) == 0 && (at[length] == '\0' || strncmp(at + length, ", ", 2) == 0))
            return true;
    return false;
}

fl_status fl_classes_unite(fl_source *united, const fl_source *other, fl_arena *arena, fl_error *err)
{
    if (other->class_count == 0)
        return FL_OK;
    bool are_given = other->classes_are_given && (united->classes_are_given || united->class_count == 0);
    int count = FL_MAX(united->class_count, other->class_count);
    const char **names = fl_arena_new(arena, (size_t)count, sizeof *names);
    for (int i = 0; names && i < count; i++) {
        const char *a = i < united->class_count ? united->classes[i] : NULL;
        const char *b = i < other->class_count ? other->classes[i] : NULL;
        if (!b || (a && fl_class_is_called(a, b)))
            names[i] = a;
        else if (!a || fl_class_is_called(b, a))
            names[i] = b;
        else if (are_given)
            names[i] = fl_arena_printf(arena, "%s, %s", a, b);
        else
            return fl_fail(err, FL_ERR_JOB, "label %d is '%s' in one and '%s' in the other", i, a, b);
    }
    if (!names || arena->failed)
        return fl_fail_memory(err);
    united->classes = names;
    united->class_count = count;
    united->classes_are_given = are_given;
    return FL_OK;
}

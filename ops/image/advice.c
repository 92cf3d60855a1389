#include "ops/image/advice.h"

#include "ops/checks.h"

const char *fl_advise_on_images(const fl_schema *schema, int slot, fl_arena *arena)
{
    const char *names = NULL;
    for (int i = 0; i < schema->count && !schema->columns[slot].holds_images; i++) {
        const fl_column *column = &schema->columns[i];
        /* The mark stays on a column that has been decoded since. */
        if (column->holds_images && fl_check_encoded(&column->type, NULL) == FL_OK)
            names = fl_arena_printf(arena, "%s%s'%s'", names ? names : "", names ? ", " : "", column->name);
    }
    return names ? fl_arena_printf(arena, "its column is '%s', but the images are in %s, so set %s",
                                   schema->columns[slot].name, names, fl_advice("`column`").message)
                 : NULL;
}

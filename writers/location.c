#include "writers/location.h"

#include <stdio.h>
#include <string.h>

#include "base/names.h"

bool fl_location_lists(const fl_output_location *location, const char *name)
{
    for (int i = 0; i < location->names.count; i++)
        if (strcmp(name, location->names.values[i]) == 0)
            return true;
    return false;
}

fl_error fl_location_prefix(const fl_output_location *location)
{
    fl_error prefix = { "" };
    const char *folder = location->folder;
    if (strcmp(folder, ".") != 0)
        snprintf(prefix.message, sizeof prefix.message, "%s%s", folder,
                 folder[strlen(folder) - 1] == '/' ? "" : "/");
    return prefix;
}

const char *fl_plain_name(const char *text, size_t length, fl_arena *arena)
{
    char *name = fl_arena_new(arena, length + 2, 1), *next = name;
    if (!name)
        return NULL;
    if (length == 0 || text[0] == '.' || fl_is_clutter(text, length))
        *next++ = '_';
    for (size_t i = 0; i < length; i++)
        *next++ = (char)(text[i] == '/' || text[i] == '\0' ? '_' : text[i]);
    return name;
}

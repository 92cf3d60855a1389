#include "storage/spelling.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/names.h"

/* What cannot be examined counts as there, so that the reader reports it. */
static bool is_there(fl_path path, const char *name)
{
    fl_object_info info;
    path.name = name;
    fl_stat(path, &info, &(fl_error){ 0 });
    return info.kind != FL_OBJECT_MISSING || info.is_link;
}

/* Put `part` after the first `length` bytes of `room`, in a spelling that exists. */
static bool try_spellings(fl_path path, char *room, size_t length, const char *part)
{
    fl_name_room spelt;
    for (fl_spelling each = FL_AS_WRITTEN; each < FL_SPELLINGS; each++) {
        const char *text = fl_spell(part, each, &spelt);
        bool is_new = each == FL_AS_WRITTEN || strcmp(text, part) != 0;
        if (is_new && length + strlen(text) < PATH_MAX) {
            memcpy(room + length, text, strlen(text) + 1);
            if (is_there(path, room))
                return true;
        }
    }
    return false;
}

const char *fl_stored_spelling(fl_path path, char *room)
{
    if (fl_is_ascii(path.name) || strlen(path.name) >= PATH_MAX)
        return path.name;
    bool is_found = try_spellings(path, room, 0, path.name);
    /* Folders that were made here may hold files that came from a Mac. */
    size_t length = 0;
    for (const char *rest = path.name; !is_found && *rest;) {
        char part[PATH_MAX];
        size_t slashes = strspn(rest, "/"), size = slashes + strcspn(rest + slashes, "/");
        *(char *)mempcpy(part, rest, size) = '\0';
        rest += size;
        if (length + size >= PATH_MAX)
            return path.name;
        if (fl_is_ascii(part) || !try_spellings(path, room, length, part))
            memcpy(room + length, part, size + 1);
        length = strlen(room);
    }
    return strcmp(room, path.name) == 0 ? path.name : room;
}

#include "base/names.h"

#include <fnmatch.h>
#include <string.h>
#include <strings.h>

#include <utf8proc.h>

#include "base/numbers.h"

bool fl_is_ascii(const char *text)
{
    while (*text && (unsigned char)*text < 0x80)
        text++;
    return !*text;
}

static const char *normalize(const char *name, utf8proc_option_t options, fl_name_room *room)
{
    options |= UTF8PROC_NULLTERM | UTF8PROC_STABLE;
    const utf8proc_ssize_t most = FL_COUNT_OF(room->code_points) - 1;
    utf8proc_ssize_t count =
        utf8proc_decompose((const utf8proc_uint8_t *)name, 0, room->code_points, most, options);
    bool fits = count >= 0 && count <= most;
    return fits && utf8proc_reencode(room->code_points, count, options) >= 0 ? (const char *)room : name;
}

const char *fl_spell(const char *name, fl_spelling spelling, fl_name_room *room)
{
    if (spelling == FL_AS_WRITTEN || fl_is_ascii(name))
        return name;
    return normalize(name, spelling == FL_COMPOSED ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE, room);
}

const char *fl_fold_name(const char *name, fl_name_room *room)
{
    return normalize(name, UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE, room);
}

bool fl_same_name(const char *a, const char *b)
{
    if (strcmp(a, b) == 0)
        return true;
    if (fl_is_ascii(a) || fl_is_ascii(b))
        return false;
    fl_name_room rooms[2];
    return strcmp(fl_spell(a, FL_COMPOSED, &rooms[0]), fl_spell(b, FL_COMPOSED, &rooms[1])) == 0;
}

#define NAME(text)                                                                                           \
    {                                                                                                        \
        text, sizeof(text) - 1                                                                               \
    }

typedef struct known_name {
    const char *text;
    size_t length;
} known_name;

/* Only names that no class could have: Windows also makes "Recycled", which a dataset of waste may mean. */
static const known_name whole_names[] = {
    /* macOS, and its shares */
    NAME("__MACOSX"), NAME(".DS_Store"), NAME(".AppleDouble"), NAME(".Spotlight-V100"), NAME(".fseventsd"),
    NAME(".TemporaryItems"), NAME("Icon\r"), NAME("Network Trash Folder"), NAME("Temporary Items"),
    NAME("TheVolumeSettingsFolder"),
    /* Windows */
    NAME("Thumbs.db"), NAME("ehthumbs.db"), NAME("desktop.ini"), NAME("$RECYCLE.BIN"),
    NAME("System Volume Information"), NAME("FOUND.000"),
    /* Linux, Android and tools */
    NAME("lost+found"), NAME("LOST.DIR"), NAME(".thumbnails"), NAME("__pycache__"),
    NAME(".ipynb_checkpoints"), NAME("PaxHeader"), NAME("PaxHeaders"), NAME("pax_global_header"),
    /* Synology, QNAP and NetApp */
    NAME("@eaDir"), NAME("@tmp"), NAME("@sharebin"), NAME("#recycle"), NAME("#snapshot"), NAME("@Recycle"),
    NAME("@Recently-Snapshot"), NAME("@Transcode"), NAME("@__thumb"), NAME(".@__thumb"), NAME("~snapshot")
};
static const known_name starts[] = { NAME("._"), NAME(".Trash"), NAME("~$"), NAME("PaxHeaders.") };
static const known_name ends[] = { NAME("Zone.Identifier"), NAME("_$folder$") };

/* A scan asks about millions of names, so the first letter decides most. */
static bool stands_at(const char *at, known_name known)
{
    return (*at | 0x20) == (*known.text | 0x20) && strncasecmp(at, known.text, known.length) == 0;
}

bool fl_is_clutter(const char *name, size_t length)
{
    for (size_t i = 0; i < FL_COUNT_OF(whole_names); i++)
        if (length == whole_names[i].length && stands_at(name, whole_names[i]))
            return true;
    for (size_t i = 0; i < FL_COUNT_OF(starts); i++)
        if (length >= starts[i].length && stands_at(name, starts[i]))
            return true;
    for (size_t i = 0; i < FL_COUNT_OF(ends); i++)
        if (length >= ends[i].length && stands_at(name + length - ends[i].length, ends[i]))
            return true;
    return false;
}

bool fl_path_has_clutter(const char *path, size_t length)
{
    for (const char *end = path + length, *slash; (slash = memchr(path, '/', (size_t)(end - path)));
         path = slash + 1) {
        if (fl_is_clutter(path, (size_t)(slash - path)))
            return true;
        length = (size_t)(end - slash - 1);
    }
    return fl_is_clutter(path, length);
}

bool fl_is_passed_over(const char *name)
{
    return name[0] == '.' || fl_is_clutter(name, strlen(name));
}

bool fl_name_matches(const char *pattern, const char *name)
{
    fl_name_room rooms[2];
    return !fl_is_clutter(name, strlen(name)) &&
           (fnmatch(pattern, name, FNM_PERIOD) == 0 ||
            (!fl_is_ascii(name) && fnmatch(fl_spell(pattern, FL_COMPOSED, &rooms[0]),
                                           fl_spell(name, FL_COMPOSED, &rooms[1]), FNM_PERIOD) == 0));
}

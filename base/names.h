/* Names of files, classes and columns. An accent may be part of its letter or, as macOS writes it, follow it.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef enum fl_spelling {
    FL_AS_WRITTEN,
    FL_COMPOSED,   /* Unicode's NFC */
    FL_DECOMPOSED, /* NFD */
    FL_SPELLINGS
} fl_spelling;

/* Room for a name that is as long as a path can be. */
typedef struct fl_name_room {
    int code_points[4096];
} fl_name_room;

/* Then it has only one spelling. */
bool fl_is_ascii(const char *text);

/* `name` itself or a text in `room`. A name that is not UTF-8, or does not fit, stays as it is. */
const char *fl_spell(const char *name, fl_spelling spelling, fl_name_room *room);

/* For telling names that look alike: without case, and with plain spaces and letters for special ones. */
const char *fl_fold_name(const char *name, fl_name_room *room);

bool fl_same_name(const char *a, const char *b);

/* Whether operating systems, archivers or NAS boxes leave files or folders of this name among others' data.
 */
bool fl_is_clutter(const char *name, size_t length);

/* Whether any part of a path is. */
bool fl_path_has_clutter(const char *path, size_t length);

/* What a listing of a folder leaves out: clutter, and hidden names. */
bool fl_is_passed_over(const char *name);

/* As the shell matches a name in a folder, but in either spelling, and never clutter. */
bool fl_name_matches(const char *pattern, const char *name);

/* Reading the small JSON files that an output has written beside its data; see formats/companions.h. */
#pragma once

#include "formats/companions.h"

#include "model/environment.h"

/* `text` is NULL if there is no such plain file, which is no failure. */
FL_NODISCARD fl_status fl_companion_read(const char *path, fl_arena *arena, char **text, size_t *length,
                                         fl_error *err);

/* The value of `key` in it; NULL also if it is not a companion of this version. */
FL_NODISCARD fl_status fl_companion_load(const char *path, const char *key, fl_arena *arena,
                                         const fl_value **out, fl_error *err);

/* Gives no classes if the file gives none. One that has been spoilt draws a warning. */
FL_NODISCARD fl_status fl_classes_load(const char *path, fl_environment *environment,
                                       const char *const **classes, int *count, fl_error *err);

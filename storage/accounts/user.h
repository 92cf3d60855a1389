/* Asking the user's variables, files and programs. Texts go into the arena, and no message quotes one. */
#pragma once

#include "base/value.h"
#include "model/environment.h"

/* Without white space around it. NULL if it is unset or empty. */
const char *fl_user_variable(fl_arena *arena, const char *name);

/* The path in `variable`, or else `usual`, with a leading "~/" expanded. NULL if there is no home. */
const char *fl_user_path(fl_arena *arena, const char *variable, const char *usual);

/* A small text file, without a byte order mark or white space around it. NULL if it or `path` is missing. */
FL_NODISCARD fl_status fl_user_file(fl_arena *arena, const char *path, char **text, fl_error *err);

/* An address with its scheme and no last slash. `text` may be NULL, and `origin` names it in a message. */
FL_NODISCARD fl_status fl_user_endpoint(fl_arena *arena, const char *text, const char *origin,
                                        const char **endpoint, fl_error *err);

/* What a program prints. It keeps the process's standard error, where it may ask for a code or say why not.
 */
FL_NODISCARD fl_status fl_user_program(const char *const *arguments, const fl_environment *environment,
                                       fl_arena *arena, char **output, fl_error *err);

/* NULL unless it is a JSON object. */
const fl_value *fl_json_object(fl_arena *arena, const char *text);

/* NULL if it is missing, empty or no scalar, or `object` is NULL. */
const char *fl_json_member(const fl_value *object, const char *key);

/* Cuts in place. */
char *fl_trim(char *text);

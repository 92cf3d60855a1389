/*
 * Holds the parts of a concat to each other's types, where only their rows tell those, as a function's do.
 * The rows are compared as they are delivered, so the result does not depend on the workers.
 */
#pragma once

#include "readers/combined/parts.h"

typedef struct fl_first_rows fl_first_rows;

/* `*out` is NULL if planning has compared all the types. */
FL_NODISCARD fl_status fl_first_rows_create(const fl_parts *parts, fl_arena *arena, fl_first_rows **out,
                                            fl_error *err);

/* For each row of that part. `self` may be NULL. */
FL_NODISCARD fl_status fl_first_rows_note(fl_first_rows *self, int part, const fl_row *row,
                                          fl_effects *effects, fl_error *err);

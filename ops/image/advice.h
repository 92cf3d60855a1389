/* Help for a job that decodes the wrong column. */
#pragma once

#include "model/row.h"

/*
 * Which columns hold images, in `arena`. NULL if the reader saw images in the column at
 * `slot`, or in no other.
 */
const char *fl_advise_on_images(const fl_schema *schema, int slot, fl_arena *arena);

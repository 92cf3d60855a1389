/* A commented training job for a dataset. */
#pragma once

#include "cli/dataset/lists.h"

/* `sample` is of some of the rows, at least one, with moments. */
void write_recipe(FILE *out, const census *sample, const list_split *split_column);

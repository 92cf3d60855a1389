/* A commented training job for a dataset. */
#pragma once

#include "cli/dataset/census.h"

/* `sample` is of some of the rows, at least one, with moments. */
void write_recipe(FILE *out, const census *sample);

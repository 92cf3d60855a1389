#pragma once

#include <stdbool.h>

/* Formats that cannot be decoded count too, so that such a file is an error and not a silent gap. */
bool fl_has_image_extension(const char *name);

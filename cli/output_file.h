/* A file that a command writes, at a path or a URL. */
#pragma once

#include <stdio.h>

/* As fopen(). A URL's object appears at fclose(), which prints the cause if that fails. */
FILE *open_output_file(const char *path, const char *mode);

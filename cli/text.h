/* Printing what came from users and their data, so that it stays text. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Control characters and bytes that are not UTF-8 become \xNN. Returns the width in characters. */
int put_escaped(FILE *out, const char *text);
int escaped_width(const char *text);

/* As a string of JSON, and so of YAML. Bytes that are not UTF-8, which neither can hold, become \\xNN. */
void put_quoted(FILE *out, const char *text);

bool is_utf8(const char *text);

/* "12 bytes", "1.5 GiB" */
void put_size(FILE *out, int64_t bytes);

/* "s", unless `count` is 1. */
const char *plural(int64_t count);

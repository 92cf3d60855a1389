/* Printing a job for people to read and edit. */
#pragma once

#include <stdio.h>

#include "cli/values.h"

/* Comments are entries of a list or map, so a job that has them is only good for print_yaml(). */
void add_comment(fl_value *parent, const char *text);

/* A comment at the end of the last entry's line. That entry is a scalar. */
void annotate(fl_value *parent, const char *text);

void print_yaml(FILE *out, const fl_value *job);

/* The `columns` that convert and init give a file list, where its own choice would not do. */
#pragma once

#include "cli/dataset/census.h"

/* The source's parameters, to be freed, such that text stays text and the images' paths are a column too. */
char *list_keeping_text(const census *first);

typedef struct list_split {
    char *parameters; /* The source's. NULL unless a column tells training rows from held-out ones. */
    const char *column;
    size_t training; /* That column's value in the training rows. */
} list_split;

/* Fails if there are several held-out splits and nothing to train on. */
fl_status list_find_split(const census *first, list_split *out, fl_error *err);

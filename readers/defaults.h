/* The table `defaults`: what a column holds where a record has no value for it. */
#pragma once

#include "model/node.h"

typedef struct fl_default_params {
    fl_texts values;
} fl_default_params;

/* Of an entry, whose key is the column's name. */
extern const fl_def fl_default_def;

/* The entry for this column; NULL if there is none. */
const fl_node *fl_default_entry(fl_nodes entries, const char *name);

/* Where an output's files lie. */
#pragma once

#include <limits.h>

#include "formats/companions.h"
#include "model/param.h"

typedef struct fl_output_location {
    const char *folder;
    const char *ledger_name; /* FL_FOLDER_LEDGER_NAME, unless several outputs can share the folder. */
    /*
     * Whether a file of this name in the folder would be taken for part of the output. NULL if the output is
     * the whole tree, whose names the data chooses.
     */
    bool (*owns)(const struct fl_output_location *location, const char *name);
    fl_texts names; /* Files that it writes: all of them, or one of each kind. */
} fl_output_location;

/* Whether `names` has this one. It serves as `owns`. */
bool fl_location_lists(const fl_output_location *location, const char *name);

/* The folder with a slash after it, to go before a name in a message; "" for the current one. */
fl_error fl_location_prefix(const fl_output_location *location);

/* Make any text one visible name in a folder: `_` stands for each slash or zero, and before a name that a
 * listing would pass over. */
const char *fl_plain_name(const char *text, size_t length, fl_arena *arena);

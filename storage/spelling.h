/* Finding a file whose accents are stored in another Unicode normal form than they were typed in. */
#pragma once

#include "storage/access.h"

/*
 * The path as its store spells it, which is `path.name` itself or else is put into `room`, of PATH_MAX bytes.
 * A name that exists as it is written is never changed, and nor is the part of one that exists in no form.
 */
const char *fl_stored_spelling(fl_path path, char *room);

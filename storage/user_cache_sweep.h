/* Keeping the user's cache directory small. */
#pragma once

/* Beside what is stored for an object: a line with the host's name, and then the object's real path. */
#define FL_OWNER_EXTENSION "owner"

/*
 * In the folders below `top`, remove what was stored for files that are gone, and then the longest unused
 * until FEEDLINE_INDEX_LIMIT is met. A process does it at most once a minute, and ignores all failures.
 */
void fl_user_cache_sweep(const char *top);

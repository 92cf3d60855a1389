/*
 * A signed URL's query and a URL's password are taken out as soon as a job is read, and kept here for the
 * store. The rest of the library only ever has a name that is safe to show, hash or add an extension to.
 */
#pragma once

#include "base/arena.h"

/*
 * `name` without its secrets; itself if it has none, and NULL when memory runs out. A query that does more
 * than sign may choose the data, so its hash stays, as in https://query-0123456789ab@host/path.
 */
const char *fl_url_conceal(const char *name, fl_arena *arena);

typedef struct fl_revealed_url {
    const char *url;   /* With neither that hash nor a secret. */
    const char *login; /* "USER:PASSWORD" as it was written, or NULL. */
    const char *query; /* Or NULL. */
    bool is_borrowed; /* The query came with another file of its folder, and may not be valid for this one. */
} fl_revealed_url;

/* Of a concealed URL, or of one that was made from it. */
FL_NODISCARD fl_status fl_url_reveal(const char *name, fl_arena *arena, fl_revealed_url *out, fl_error *err);

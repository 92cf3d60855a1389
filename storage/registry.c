/* Which store a name belongs to. */
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "storage/access.h"
#include "storage/foreign.h"

#define STORE(symbol) extern const fl_store symbol;
#include "storage/stores.def"
#undef STORE

static const fl_store *const stores[] = {
#define STORE(symbol) &(symbol),
#include "storage/stores.def"
    NULL
};

fl_status fl_store_of(const char *name, const fl_store **store, fl_error *err)
{
    *store = &fl_store_local;
    if (!fl_is_url(name))
        return FL_OK;
    size_t length = strcspn(name, ":");
    fl_phrase known = { "" };
    for (const fl_store *const *each = stores; *each; each++) {
        *store = *each;
        if (strlen((*each)->scheme) == length && strncasecmp(name, (*each)->scheme, length) == 0)
            return FL_OK;
        known = fl_phrase_of("%s, %s://", known.text, (*each)->scheme);
    }
    const fl_store *foreign = fl_foreign_store();
    *store = foreign ? foreign : *store;
    return foreign ? FL_OK
                   : fl_fail(err, FL_ERR_JOB,
                             "there is no store for '%.*s://'; copy or mount the data, and give one of: a "
                             "local path%s",
                             (int)length, name, known.text);
}

bool fl_is_remote(const char *name)
{
    const fl_store *store;
    return fl_store_of(name, &store, NULL) == FL_OK && store->is_remote;
}

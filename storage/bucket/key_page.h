/* The XML of one reply to a listing. */
#pragma once

#include "storage/store.h"

/* Its texts are in the page's arena. */
typedef struct fl_key_page {
    fl_page page;             /* Names in the folder, last first. */
    const char *first, *last; /* The least and greatest, a folder's with its slash. NULL if there are none. */
    const char *token;        /* NULL if no more is wanted. */
    int count;                /* Of all keys, even those that are left out. */
    bool is_sorted;
} fl_key_page;

/* Keep the names after `after` and up to `until`; either may be NULL. `out->page.arena` is the caller's to
 * set. */
FL_NODISCARD fl_status fl_key_page_parse(const char *xml, size_t size, const char *prefix, const char *after,
                                         const char *until, fl_key_page *out, fl_error *err);

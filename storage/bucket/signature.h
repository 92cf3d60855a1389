/* AWS's Signature Version 4. libcurl has one too, which treats odd keys differently in each release. */
#pragma once

#include "storage/accounts/account.h"
#include "storage/http/message.h"

/*
 * The request's headers, and those that sign it. Its URL must be canonical already: encoded, and with the
 * query sorted. NULL when memory runs out. fl_http_load() must have succeeded.
 */
const char *const *fl_sign_v4(const fl_http_request *request, const fl_keys *keys, const char *region,
                              fl_arena *arena);

/* A copy of a list of names and values, which may be NULL, with those of `more` after them. */
const char **fl_pairs_join(const char *const *pairs, const char *const *more, fl_arena *arena);

/* By name, whatever its case. */
void fl_pairs_sort(const char **pairs);

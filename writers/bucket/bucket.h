/*
 * Outputs in a store that a URL names. A draft is a local file with no name, and an upload gives it one. The
 * ledger is a journal (journal.h), and claims (claims.h) stand in for locks.
 */
#pragma once

#include "writers/site.h"

extern const fl_site fl_site_bucket;

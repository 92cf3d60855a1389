/*
 * Outputs on a mounted file system. A process locks the bytes of its entries in the ledger, and the header
 * while it starts or finishes. A draft has a hidden name beside the ledger, and is renamed.
 */
#pragma once

#include "writers/site.h"

extern const fl_site fl_site_disk;

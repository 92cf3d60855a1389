/* The figures that cache_admin and the metrics show. */
#pragma once

#include "cache_server/server.h"

/* To be released with free(). NULL when memory runs out. */
fl_report *report_make(const server *self, size_t *size);

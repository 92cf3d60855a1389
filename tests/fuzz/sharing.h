/* The targets for what processes that share a job's work send each other. */
#pragma once

#include <stddef.h>

void fuzz_snapshot(const char *flips, size_t size);
void fuzz_parcel(const char *flips, size_t size);
void fuzz_brief(const char *text, size_t size);
void fuzz_part(const char *text, size_t size);

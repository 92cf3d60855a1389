/* Copying megabytes at a time. */
#pragma once

#include <stddef.h>

/*
 * As memcpy(), but a copy too large to stay in the CPU's caches is written past them. glibc does that only
 * beyond the size of all the machine's caches together.
 */
void fl_copy_bulk(void *out, const void *in, size_t size);

/* Fingerprints. Each field is hashed with its length, so different sequences cannot run together. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A zeroed hash is the start. */
typedef struct fl_hash {
    uint64_t low, high;
} fl_hash;

void fl_hash_bytes(fl_hash *hash, const void *bytes, size_t size);
void fl_hash_number(fl_hash *hash, int64_t number);

/* NULL differs from "". */
void fl_hash_text(fl_hash *hash, const char *text);

static inline bool fl_hash_equal(fl_hash a, fl_hash b)
{
    return a.low == b.low && a.high == b.high;
}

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

/* XXH3 of a stream of bytes, however they are cut into pieces. NULL when memory runs out. */
typedef struct XXH3_state_s fl_digest;
fl_digest *fl_digest_create(void);
void fl_digest_add(fl_digest *digest, const void *bytes, size_t size);

/* Also releases it. */
fl_hash fl_digest_finish(fl_digest *digest);

static inline bool fl_hash_equal(fl_hash a, fl_hash b)
{
    return a.low == b.low && a.high == b.high;
}

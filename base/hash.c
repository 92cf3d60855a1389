#include "base/hash.h"

#include <string.h>

#include <xxhash.h>

void fl_hash_bytes(fl_hash *hash, const void *bytes, size_t size)
{
    XXH128_hash_t field = XXH3_128bits(bytes, size);
    uint64_t chain[] = { hash->low, hash->high, field.low64, field.high64 };
    XXH128_hash_t next = XXH3_128bits(chain, sizeof chain);
    *hash = (fl_hash){ next.low64, next.high64 };
}

void fl_hash_number(fl_hash *hash, int64_t number)
{
    fl_hash_bytes(hash, &number, sizeof number);
}

void fl_hash_text(fl_hash *hash, const char *text)
{
    fl_hash_bytes(hash, text ? text : "", text ? strlen(text) + 1 : 0);
}

fl_digest *fl_digest_create(void)
{
    fl_digest *digest = XXH3_createState();
    if (digest)
        XXH3_128bits_reset(digest);
    return digest;
}

void fl_digest_add(fl_digest *digest, const void *bytes, size_t size)
{
    XXH3_128bits_update(digest, bytes, size);
}

fl_hash fl_digest_finish(fl_digest *digest)
{
    XXH128_hash_t hash = XXH3_128bits_digest(digest);
    XXH3_freeState(digest);
    return (fl_hash){ hash.low64, hash.high64 };
}

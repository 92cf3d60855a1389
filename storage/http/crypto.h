/* What signing takes from OpenSSL. fl_http_load() must have succeeded. */
#pragma once

#include <stdint.h>
#include <sys/uio.h>

#include "base/arena.h"

typedef struct fl_sha256 {
    uint8_t bytes[32];
} fl_sha256;

/* These fail only when memory runs out. `key` may lie in `out`. */
bool fl_sha256_of(const struct iovec *parts, size_t count, fl_sha256 *out);
bool fl_hmac_sha256(const void *key, size_t key_size, const char *text, fl_sha256 *out);

/* These give NULL when memory runs out. */
const char *fl_sha256_hex(const fl_sha256 *digest, fl_arena *arena);
char *fl_base64(const void *bytes, size_t size, fl_arena *arena);

/* With the alphabet of URLs, and no padding. */
const char *fl_base64_url(const void *bytes, size_t size, fl_arena *arena);

/* A JSON Web Token's RS256 signature, encoded. NULL also if `pem` is no private key. */
const char *fl_sign_rs256(const char *pem, const char *text, fl_arena *arena);

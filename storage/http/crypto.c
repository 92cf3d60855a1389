#include "storage/http/crypto.h"

#include <string.h>

#include "storage/http/libraries.h"

enum {
    LONGEST_SIGNATURE = 2048
};

bool fl_sha256_of(const struct iovec *parts, size_t count, fl_sha256 *out)
{
    fl_hold_forks();
    EVP_MD_CTX *context = fl_lib->EVP_MD_CTX_new();
    bool is_good = context && fl_lib->EVP_DigestInit_ex(context, fl_lib->EVP_sha256(), NULL);
    for (size_t i = 0; is_good && i < count; i++)
        is_good = fl_lib->EVP_DigestUpdate(context, parts[i].iov_base, parts[i].iov_len);
    is_good = is_good && fl_lib->EVP_DigestFinal_ex(context, out->bytes, NULL);
    fl_lib->EVP_MD_CTX_free(context);
    fl_allow_forks();
    return is_good;
}

bool fl_hmac_sha256(const void *key, size_t key_size, const char *text, fl_sha256 *out)
{
    fl_sha256 result = { 0 };
    fl_hold_forks();
    bool is_good = fl_lib->HMAC(fl_lib->EVP_sha256(), key, (int)key_size, (const uint8_t *)text, strlen(text),
                                result.bytes, NULL);
    fl_allow_forks();
    *out = result;
    return is_good;
}

const char *fl_sha256_hex(const fl_sha256 *digest, fl_arena *arena)
{
    char *text = fl_arena_new(arena, 2 * sizeof digest->bytes + 1, 1);
    for (size_t i = 0; text && i < 2 * sizeof digest->bytes; i++)
        text[i] = "0123456789abcdef"[digest->bytes[i / 2] >> (i % 2 ? 0 : 4) & 15];
    return text;
}

char *fl_base64(const void *bytes, size_t size, fl_arena *arena)
{
    char *text = fl_arena_new(arena, (size + 2) / 3 * 4 + 1, 1);
    if (text)
        fl_lib->EVP_EncodeBlock((uint8_t *)text, bytes, (int)size);
    return text;
}

const char *fl_base64_url(const void *bytes, size_t size, fl_arena *arena)
{
    char *text = fl_base64(bytes, size, arena);
    for (char *next = text; next && *next; next++)
        *next = *next == '+' ? '-' : *next == '/' ? '_' : *next == '=' ? '\0' : *next;
    return text;
}

const char *fl_sign_rs256(const char *pem, const char *text, fl_arena *arena)
{
    uint8_t signature[LONGEST_SIGNATURE];
    size_t size = sizeof signature;
    fl_hold_forks();
    BIO *input = fl_lib->BIO_new_mem_buf(pem, -1);
    /* With no password at all, OpenSSL would ask the terminal for one. */
    EVP_PKEY *key = input ? fl_lib->PEM_read_bio_PrivateKey(input, NULL, NULL, "") : NULL;
    EVP_MD_CTX *context = key ? fl_lib->EVP_MD_CTX_new() : NULL;
    bool is_signed =
        context && fl_lib->EVP_DigestSignInit(context, NULL, fl_lib->EVP_sha256(), NULL, key) == 1 &&
        fl_lib->EVP_DigestSign(context, signature, &size, (const uint8_t *)text, strlen(text)) == 1;
    fl_lib->EVP_MD_CTX_free(context);
    fl_lib->EVP_PKEY_free(key);
    fl_lib->BIO_free(input);
    fl_allow_forks();
    return is_signed ? fl_base64_url(signature, size, arena) : NULL;
}

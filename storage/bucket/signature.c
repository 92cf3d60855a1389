#include "storage/bucket/signature.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/url.h"
#include "storage/http/crypto.h"

#define EMPTY_HASH "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
#define DATE_LENGTH 8

static size_t count_of(const char *const *pairs)
{
    size_t count = 0;
    while (pairs && pairs[count])
        count += 2;
    return count;
}

const char **fl_pairs_join(const char *const *pairs, const char *const *more, fl_arena *arena)
{
    size_t first = count_of(pairs), second = count_of(more);
    const char **all = fl_arena_new(arena, first + second + 1, sizeof *all);
    for (size_t i = 0; all && i < first + second; i++)
        all[i] = i < first ? pairs[i] : more[i - first];
    return all;
}

static int by_name(const void *a, const void *b)
{
    return strcasecmp(*(const char *const *)a, *(const char *const *)b);
}

void fl_pairs_sort(const char **pairs)
{
    qsort(pairs, count_of(pairs) / 2, 2 * sizeof *pairs, by_name);
}

static const char *hash_of(const struct iovec *parts, size_t count, fl_arena *arena)
{
    fl_sha256 digest;
    return count == 0                            ? EMPTY_HASH
           : fl_sha256_of(parts, count, &digest) ? fl_sha256_hex(&digest, arena)
                                                 : NULL;
}

/* The headers as "name:value" lines, and their names joined by semicolons. */
static bool list_headers(const char *const *headers, fl_arena *arena, const char **lines, const char **names)
{
    size_t size = 1;
    for (const char *const *pair = headers; *pair; pair += 2)
        size += strlen(pair[0]) + strlen(pair[1]) + 2;
    char *line = fl_arena_new(arena, size, 1), *name = fl_arena_new(arena, size, 1);
    *lines = line;
    *names = name;
    for (const char *const *pair = headers; line && name && *pair; pair += 2) {
        if (pair != headers)
            *name++ = ';';
        for (const char *letter = pair[0]; *letter; letter++)
            *line++ = *name++ = (char)tolower((unsigned char)*letter);
        line = stpcpy(stpcpy(stpcpy(line, ":"), pair[1]), "\n");
    }
    return line && name;
}

/* It takes four rounds, and changes once a day. */
static bool derive_key(const fl_keys *keys, const char *date, const char *region, fl_arena *arena,
                       fl_sha256 *out)
{
    static _Thread_local struct {
        fl_hash inputs;
        fl_sha256 key;
    } last;
    fl_hash inputs = { 0 };
    fl_hash_text(&inputs, keys->secret);
    fl_hash_text(&inputs, date);
    fl_hash_text(&inputs, region);
    *out = last.key;
    if (fl_hash_equal(inputs, last.inputs))
        return true;
    const char *start = fl_arena_printf(arena, "AWS4%s", keys->secret);
    if (!start || !fl_hmac_sha256(start, strlen(start), date, out) ||
        !fl_hmac_sha256(out, sizeof *out, region, out) || !fl_hmac_sha256(out, sizeof *out, "s3", out) ||
        !fl_hmac_sha256(out, sizeof *out, "aws4_request", out))
        return false;
    last.inputs = inputs;
    last.key = *out;
    return true;
}

static const char *signature_of(const char *canonical, const char *time, const char *scope,
                                const fl_sha256 *key, fl_arena *arena)
{
    const char *hash = hash_of(&(struct iovec){ (char *)canonical, strlen(canonical) }, 1, arena);
    const char *text =
        hash ? fl_arena_printf(arena, "AWS4-HMAC-SHA256\n%s\n%s\n%s", time, scope, hash) : NULL;
    fl_sha256 signature;
    return text && fl_hmac_sha256(key, sizeof *key, text, &signature) ? fl_sha256_hex(&signature, arena)
                                                                      : NULL;
}

const char *const *fl_sign_v4(const fl_http_request *request, const fl_keys *keys, const char *region,
                              fl_arena *arena)
{
    const char *url = request->url, *path = url + fl_url_origin_length(url), *host = strstr(url, "//") + 2;
    const char *query = strchrnul(path, '?');
    char *time = fl_arena_new(arena, sizeof "20300101T120000Z", 1);
    const char *payload = hash_of(request->body, request->body_count, arena);
    if (!time || !payload || !(host = fl_arena_text(arena, host, (size_t)(path - host))))
        return NULL;
    strftime(time, sizeof "20300101T120000Z", "%Y%m%dT%H%M%SZ",
             gmtime_r(&(time_t){ fl_wall_time() / FL_SECOND }, &(struct tm){ 0 }));
    const char *const own[] = { "Host",
                                host,
                                "x-amz-content-sha256",
                                payload,
                                "x-amz-date",
                                time,
                                keys->token ? "x-amz-security-token" : NULL,
                                keys->token,
                                NULL };
    const char **headers = fl_pairs_join(request->headers, own, arena);
    const char *date = fl_arena_text(arena, time, DATE_LENGTH), *lines, *names;
    fl_sha256 key;
    if (!headers || !date || !derive_key(keys, date, region, arena, &key))
        return NULL;
    fl_pairs_sort(headers);
    if (!list_headers(headers, arena, &lines, &names))
        return NULL;
    const char *scope = fl_arena_printf(arena, "%s/%s/s3/aws4_request", date, region);
    const char *canonical =
        fl_arena_printf(arena, "%s\n%.*s\n%s\n%s\n%s\n%s", request->method ? request->method : "GET",
                        (int)(query - path), path, query + (*query == '?'), lines, names, payload);
    const char *signature = scope && canonical ? signature_of(canonical, time, scope, &key, arena) : NULL;
    const char *authorization =
        signature
            ? fl_arena_printf(arena, "AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%s",
                              keys->id, scope, names, signature)
            : NULL;
    return authorization
               ? fl_pairs_join(headers, (const char *[]){ "Authorization", authorization, NULL }, arena)
               : NULL;
}

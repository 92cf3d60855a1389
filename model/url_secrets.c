#include "model/url_secrets.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/numbers.h"
#include "base/text.h"
#include "base/url.h"

#define TAG "query-"
#define TAG_LENGTH (sizeof TAG "0123456789ab@" - 1)

/* A query, under its file or folder; or a login, under "scheme://host". They last as long as the process. */
typedef struct secret {
    const char *key;
    size_t key_length;
    char *text;
    bool is_lent; /* To a folder, by one of its files. */
} secret;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void *secrets;

static void take_mutex(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

static void watch_forks(void)
{
    pthread_atfork(take_mutex, unlock, unlock);
}

static void lock(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    take_mutex();
}

static int by_key(const void *first, const void *second)
{
    const secret *a = first, *b = second;
    int order = memcmp(a->key, b->key, FL_MIN(a->key_length, b->key_length));
    return order != 0 ? order : (a->key_length > b->key_length) - (a->key_length < b->key_length);
}

static secret *find(const char *key, size_t length)
{
    secret **found = tfind(&(secret){ key, length }, &secrets, by_key);
    return found ? *found : NULL;
}

static secret *add(const char *key, size_t length)
{
    secret *added = calloc(1, sizeof *added + length);
    if (added)
        *added = (secret){ memcpy(added + 1, key, length), length, .is_lent = true };
    if (added && tsearch(added, &secrets, by_key))
        return added;
    free(added);
    return NULL;
}

/* The newest counts, so that a URL can be signed again. */
static bool keep(const char *key, size_t length, const char *text, size_t text_length, bool is_lent)
{
    char *copy = strndup(text, text_length);
    lock();
    secret *kept = copy ? find(key, length) : NULL;
    kept = kept || !copy ? kept : add(key, length);
    if (kept && (kept->is_lent || !is_lent)) {
        char *old = kept->text;
        *kept = (secret){ kept->key, length, copy, is_lent };
        copy = old;
    }
    unlock();
    free(copy);
    return kept;
}

/* S3's, CloudFront's, Google's and Azure's. They say who may read and until when, and never what. */
static bool only_signs(const char *parameter)
{
    static const char names[] =
        "@(x-amz-*|x-goog-*|signature|expires|policy|awsaccesskeyid|googleaccessid|key-pair-id|"
        "sig|s[eiprstv]|sdd|ses|sip|spr|srt|sk[estv]|sk[ot]id)";
    return fnmatch(names, fl_phrase_of("%.*s", (int)strcspn(parameter, "=&"), parameter).text,
                   FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

static fl_phrase tag_of(const char *query, size_t length)
{
    fl_hash hash = { 0 };
    for (const char *end = query + length; query < end; query += strcspn(query, "&#") + 1)
        if (!only_signs(query))
            fl_hash_bytes(&hash, query, strcspn(query, "&#"));
    return hash.low ? fl_phrase_of(TAG "%012" PRIx64 "@", hash.low >> 16) : (fl_phrase){ "" };
}

static size_t tag_length(const char *host)
{
    bool is_tag = strncmp(host, TAG, strlen(TAG)) == 0 &&
                  strlen(TAG) + strspn(host + strlen(TAG), "0123456789abcdef") == TAG_LENGTH - 1 &&
                  host[TAG_LENGTH - 1] == '@';
    return is_tag ? TAG_LENGTH : 0;
}

/* A file's query may also serve its index, or the rest of its set. One with braces is meant for a folder. */
static bool keep_query(const char *name, const char *query, size_t length)
{
    size_t fixed = strcspn(name, "{"), origin = fl_url_origin_length(name);
    const char *slash = fixed > origin ? memrchr(name + origin, '/', fixed - origin) : NULL;
    return keep(name, strlen(name), query, length, false) &&
           (!slash || keep(name, (size_t)(slash + 1 - name), query, length, !name[fixed]));
}

static const char *conceal_one(const char *url, fl_arena *arena)
{
    const char *start = strstr(url, "://") + strlen("://"), *host = start;
    size_t login = tag_length(start) ? 0 : fl_url_login_length(url);
    host += login;
    const char *end = host + strcspn(host, fl_url_is_web(url) ? "?#" : ""), *query = end + (*end == '?');
    if (login == 0 && !*end)
        return url;
    size_t length = strcspn(query, "#");
    const char *name = fl_arena_printf(arena, "%.*s%s%.*s", (int)(start - url), url,
                                       tag_of(query, length).text, (int)(end - host), host);
    /* A host's own name is its login's key. */
    if (name && length > 0 && !name[fl_url_origin_length(name)])
        name = fl_arena_printf(arena, "%s/", name);
    bool is_kept = name && (login == 0 || keep(name, fl_url_origin_length(name), start, login - 1, false)) &&
                   (length == 0 || keep_query(name, query, length));
    return is_kept ? name : NULL;
}

const char *fl_url_conceal(const char *name, fl_arena *arena)
{
    if (!strstr(name, "://") || !strpbrk(name, "?#@"))
        return name;
    /* Shards may be joined by "::". */
    const char *done = "";
    for (const char *rest = name, *joint; done; rest = joint + strlen("::")) {
        for (joint = strstr(rest, "::"); joint && !fl_is_url(joint + strlen("::"));)
            joint = strstr(joint + 1, "::");
        const char *one = joint ? fl_arena_text(arena, rest, (size_t)(joint - rest)) : rest;
        one = one && fl_is_url(one) ? conceal_one(one, arena) : one;
        if (!one || (!joint && !*done))
            return one;
        done = fl_arena_printf(arena, "%s%s%s", done, one, joint ? "::" : "");
        if (!joint)
            break;
    }
    return done;
}

static const char *copy_of(const secret *found, fl_arena *arena)
{
    return found ? fl_arena_text(arena, found->text, strlen(found->text)) : NULL;
}

/* The file's own, or that of a folder that it is in. A lent one reaches no folder below. */
static const secret *find_query(const char *name, size_t origin)
{
    size_t length = strlen(name);
    const secret *found = length > origin ? find(name, length) : NULL;
    for (int depth = 0; !found && length > origin; length--) {
        if (name[length - 1] != '/')
            continue;
        found = find(name, length);
        found = found && found->is_lent && depth > 0 ? NULL : found;
        depth++;
    }
    return found;
}

fl_status fl_url_reveal(const char *name, fl_arena *arena, fl_revealed_url *out, fl_error *err)
{
    const char *host = strstr(name, "://") + strlen("://");
    size_t tag = tag_length(host), origin = fl_url_origin_length(name);
    out->url = tag ? fl_arena_printf(arena, "%.*s%s", (int)(host - name), name, host + tag) : name;
    lock();
    const secret *query = find_query(name, origin);
    out->login = copy_of(find(name, origin), arena);
    out->query = copy_of(query, arena);
    out->is_borrowed = query && query->is_lent;
    unlock();
    if (arena->failed)
        return fl_fail_memory(err);
    return !tag || out->query
               ? FL_OK
               : fl_fail(err, FL_ERR_IO,
                         "its query was left out when it was written down; give the whole URL");
}

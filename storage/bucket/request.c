#include "storage/bucket/request.h"

#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "base/url.h"
#include "storage/bucket/signature.h"
#include "storage/http/client.h"
#include "storage/http/escapes.h"
#include "storage/http/libraries.h"
#include "storage/http/xml.h"

#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-"
#define NAME_CHARACTERS HOST_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ._"

enum {
    /* For other keys, and for another region. */
    MOST_SENDS = 4,
    LONGEST_NAME = 255
};

typedef struct attempt {
    const fl_bucket_request *request;
    fl_arena *arena;
    fl_http_reply *reply;
    const char *bucket, *region;
    fl_account *account;
    const fl_keys *keys;
    const fl_xml *error; /* The reply's, or NULL. */
    const char *code;    /* Its <Code>, or "". */
} attempt;

const fl_service *fl_bucket_service(const char *url)
{
    return strncasecmp(url, "gs", 2) == 0 ? &fl_service_google : &fl_service_aws;
}

const char *fl_bucket_key(const char *url)
{
    const char *end = strchrnul(strstr(url, "://") + strlen("://"), '/');
    return end + (*end == '/');
}

static bool is_made_of(const char *name, const char *characters)
{
    size_t length = strspn(name, characters);
    return length > 0 && length <= LONGEST_NAME && !name[length];
}

static const char *bucket_url(const attempt *self)
{
    const fl_settings *settings = &self->account->settings;
    const char *endpoint = settings->endpoint;
    if (!endpoint && !(endpoint = fl_arena_printf(self->arena, "https://s3.%s.amazonaws.com%s", self->region,
                                                  strncmp(self->region, "cn-", 3) == 0 ? ".cn" : "")))
        return NULL;
    /* A name with a dot would not match the certificate. */
    if (!settings->has_buckets_in_host || !is_made_of(self->bucket, HOST_CHARACTERS))
        return fl_arena_printf(self->arena, "%s/%s", endpoint, self->bucket);
    const char *host = strstr(endpoint, "//") + 2;
    return fl_arena_printf(self->arena, "%.*s%s.%s", (int)(host - endpoint), endpoint, self->bucket, host);
}

static const char *canonical_url(const attempt *self)
{
    fl_arena *arena = self->arena;
    const char *url = bucket_url(self),
               *key = fl_url_encode(arena, fl_bucket_key(self->request->address.text), "/");
    const char **query = fl_pairs_join(self->request->query, NULL, arena);
    if (!url || !key || !query)
        return NULL;
    if (*key || !url[fl_url_origin_length(url)])
        url = fl_arena_printf(arena, "%s/%s", url, key);
    fl_pairs_sort(query);
    for (const char **pair = query; url && *pair; pair += 2) {
        const char *value = fl_url_encode(arena, pair[1], "");
        url = value ? fl_arena_printf(arena, "%s%c%s=%s", url, pair == query ? '?' : '&', pair[0], value)
                    : NULL;
    }
    return url;
}

static const char *const *headers_for(const attempt *self, const fl_http_request *request)
{
    const fl_keys *keys = self->keys;
    const char *const *headers =
        keys->id ? fl_sign_v4(request, keys, self->region, self->arena) : request->headers;
    const char *more[5] = { 0 }, **next = more;
    if (!keys->id && keys->token) {
        *next++ = "Authorization";
        *next++ = fl_arena_printf(self->arena, "Bearer %s", keys->token);
    }
    /* Otherwise Google inflates an object that was stored with gzip, and ignores the range. */
    if (self->account->service == &fl_service_google && *fl_bucket_key(self->request->address.text)) {
        *next++ = "Accept-Encoding";
        *next = "gzip";
    }
    return keys->id && !headers ? NULL : fl_pairs_join(headers, more, self->arena);
}

static const fl_xml *error_in(const fl_http_reply *reply, fl_arena *arena)
{
    const fl_xml *root;
    bool is_error = strstr(reply->body, "<Error") &&
                    fl_xml_parse(reply->body, reply->size, arena, &root, NULL) == FL_OK &&
                    strcmp(root->name, "Error") == 0;
    return is_error ? root : NULL;
}

static const char *code_of(const fl_xml *error)
{
    const char *code = fl_xml_text(error, "Code");
    return code ? code : "";
}

const char *fl_bucket_error_code(const fl_http_reply *reply, fl_arena *arena)
{
    return code_of(error_in(reply, arena));
}

/* The key of the plan's note of a bucket's region. */
static fl_phrase region_note(const attempt *self)
{
    return fl_phrase_of("region of %s", self->bucket);
}

static fl_status send_once(attempt *self, fl_error *err)
{
    const fl_bucket_request *asked = self->request;
    fl_environment *environment = asked->address.environment;
    fl_status status =
        fl_account_find(fl_bucket_service(asked->address.text), environment, &self->account, err);
    if (status == FL_OK)
        status = fl_account_keys(self->account, environment, &self->keys, err);
    if (status != FL_OK)
        return status;
    if (!self->region && !(self->region = fl_store_note_find(environment, region_note(self).text)))
        self->region = self->account->settings.region;
    if (!is_made_of(self->region, NAME_CHARACTERS))
        return fl_fail(err, FL_ERR_IO, "'%s' is no region's name; set AWS_REGION", self->region);
    fl_http_request request = { environment, asked->method,     canonical_url(self), asked->headers,
                                asked->body, asked->body_count, asked->read };
    if (!request.url || !(request.headers = headers_for(self, &request)) || self->arena->failed)
        return fl_fail_memory(err);
    status = fl_http_send(&request, self->arena, self->reply, err);
    self->error = error_in(self->reply, self->arena);
    self->code = code_of(self->error);
    return status;
}

static bool is_one_of(const char *code, const char *const *codes)
{
    while (*codes && strcmp(code, *codes) != 0)
        codes++;
    return *codes;
}

#define CODE_IS(self, ...) is_one_of((self)->code, (const char *[]){ __VA_ARGS__, NULL })

/* NULL unless the reply says that the bucket is in another region. */
static const char *true_region(const attempt *self)
{
    int code = self->reply->code;
    const char *region = fl_xml_text(self->error, "Region");
    region = region && *region ? region : fl_http_header(self->reply, "x-amz-bucket-region");
    bool is_refused = code == 301 || code == 307 || code == 400;
    return is_refused && region && strcmp(region, self->region) != 0 && is_made_of(region, NAME_CHARACTERS)
               ? region
               : NULL;
}

static bool has_expired(const attempt *self)
{
    return CODE_IS(self, "ExpiredToken", "TokenRefreshRequired") ||
           (self->reply->code == 401 && self->keys->token);
}

/* A HEAD's reply has no body to say why it was refused. */
static bool may_want_other_keys(const attempt *self)
{
    int code = self->reply->code;
    return code == 401 || has_expired(self) ||
           CODE_IS(self, "InvalidAccessKeyId", "InvalidToken", "InvalidTokenId") ||
           (code == 403 && (fl_keys_are_anonymous(self->keys) || CODE_IS(self, "SignatureDoesNotMatch")));
}

static bool corrects_itself(attempt *self)
{
    fl_environment *environment = self->request->address.environment;
    const char *region = true_region(self);
    if (region && !self->account->settings.region_variable) {
        self->region = region;
        return fl_store_note_add(environment, region_note(self).text, region, strlen(region) + 1);
    }
    return may_want_other_keys(self) && fl_account_replace_keys(self->account, self->keys, environment);
}

static fl_status explain_refusal(const attempt *self, const char *answer, fl_error *err)
{
    const fl_environment *environment = self->request->address.environment;
    const fl_account *account = self->account;
    const char *origin = account->settings.origin;
    if (fl_keys_are_anonymous(self->keys))
        return fl_fail(err, FL_ERR_IO, "access is denied, and no credentials were found (%s); %s", answer,
                       account->service->how_to_sign_in);
    /* In the middle of a run, whatever writes the keys may be about to renew them. */
    if (has_expired(self))
        return fl_fail(err,
                       account->has_worked && environment && environment->storage.bytes > 0 ? FL_PASSING
                                                                                            : FL_ERR_IO,
                       "the token from %s has expired or is wrong (%s); renew it", origin, answer);
    if (CODE_IS(self, "InvalidAccessKeyId"))
        return fl_fail(err, FL_ERR_IO, "the server does not know the access key (%s); check %s", answer,
                       origin);
    if (CODE_IS(self, "SignatureDoesNotMatch"))
        return fl_fail(err, FL_ERR_IO, "the secret key is wrong (%s); check %s", answer, origin);
    if (CODE_IS(self, "InvalidToken", "InvalidTokenId"))
        return fl_fail(err, FL_ERR_IO, "the session token is wrong (%s); check the one that goes with %s",
                       answer, origin);
    if (CODE_IS(self, "RequestTimeTooSkewed"))
        return fl_fail(err, FL_ERR_IO, "this machine's clock is wrong (%s); set it", answer);
    return fl_fail(err, FL_ERR_IO, "access is denied (%s); check what the key from %s may do", answer,
                   origin);
}

/* Only the code is quoted. The rest of an error may repeat the request, with its token. */
static fl_status explain(const attempt *self, fl_error *err)
{
    const fl_http_reply *reply = self->reply;
    const char *region = true_region(self), *variable = self->account->settings.region_variable;
    fl_phrase answer = fl_phrase_of("%d%s%.64s", reply->code, *self->code ? " " : "", self->code);
    if (fl_http_will_pass(reply) || fl_http_is_ok(reply) ||
        CODE_IS(self, "RequestTimeout", "SlowDown", "IncompleteBody", "ConditionalRequestConflict",
                "OperationAborted"))
        return fl_fail(err, FL_PASSING, "the server answers %s", answer.text);
    if (region)
        return fl_fail(err, FL_ERR_IO,
                       "the bucket '%s' is in the region %s, and not %s; set %s=%s, or unset it",
                       self->bucket, region, self->region, variable ? variable : "AWS_REGION", region);
    if (CODE_IS(self, "NoSuchBucket", "InvalidBucketName"))
        return fl_fail(err, FL_ERR_IO, "there is no bucket '%s' at %s", self->bucket,
                       self->account->settings.endpoint ? self->account->settings.endpoint : "AWS");
    if (reply->code == 404)
        return fl_fail(err, FL_ERR_DATA, "there is no such object");
    if (CODE_IS(self, "InvalidObjectState"))
        return fl_fail(err, FL_ERR_IO, "the object is archived (%s); restore it", answer.text);
    if (reply->code == 403 || may_want_other_keys(self))
        return explain_refusal(self, answer.text, err);
    return fl_fail(err, reply->code == 409 ? FL_PASSING : FL_ERR_IO, "the server answers %s", answer.text);
}

fl_status fl_bucket_send(const fl_bucket_request *request, fl_arena *arena, fl_http_reply *reply,
                         fl_error *err)
{
    *reply = (fl_http_reply){ .body = "" };
    const char *name = strstr(request->address.text, "://") + strlen("://");
    attempt self = { request, arena, reply, fl_arena_text(arena, name, strcspn(name, "/")) };
    if (!self.bucket)
        return fl_fail_memory(err);
    if (!is_made_of(self.bucket, NAME_CHARACTERS) || *self.bucket == '.')
        return fl_fail(err, FL_ERR_IO, "a bucket's name has only letters, digits, '.', '-' and '_'");
    fl_status status = fl_http_load(err);
    for (int sends = 1; status == FL_OK && (status = send_once(&self, err)) == FL_OK; sends++) {
        if (fl_http_is_ok(reply) && !self.error) {
            if (!self.account->has_worked)
                self.account->has_worked = true;
            break;
        }
        if (sends == MOST_SENDS || !corrects_itself(&self))
            return explain(&self, err);
    }
    return status;
}

/* Google Cloud Storage's endpoint, and a token from Application Default Credentials. */
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/url.h"
#include "storage/accounts/account.h"
#include "storage/accounts/user.h"
#include "storage/http/client.h"
#include "storage/http/crypto.h"
#include "storage/http/escapes.h"
#include "storage/http/libraries.h"

#define SCOPE "https://www.googleapis.com/auth/devstorage.read_write"
#define FILE_VARIABLE "GOOGLE_APPLICATION_CREDENTIALS"

enum {
    TOKEN_SECONDS = 3600,
    /* gcloud may give one that it has had for a while, and does not say for how long. */
    GCLOUD_SECONDS = 600
};

static const char *token_url(const fl_value *file)
{
    const char *url = fl_json_member(file, "token_uri");
    return url ? url : "https://oauth2.googleapis.com/token";
}

static fl_status exchange(const fl_settings *settings, const char *url, const char *form,
                          fl_environment *environment, fl_arena *arena, fl_keys *keys, fl_error *err)
{
    if (!form || arena->failed)
        return fl_fail_memory(err);
    if (!fl_url_is_web(url))
        return fl_fail(err, FL_ERR_IO, "the token_uri in %s is no web address", settings->origin);
    const fl_http_request request = { environment,
                                      "POST",
                                      url,
                                      (const char *[]){ "Content-Type", "application/x-www-form-urlencoded",
                                                        NULL },
                                      &(struct iovec){ (char *)form, strlen(form) },
                                      1 };
    fl_http_reply reply;
    fl_status status = fl_http_send(&request, arena, &reply, err);
    if (status != FL_OK)
        return status;
    const fl_value *answer = fl_json_object(arena, reply.body);
    int64_t seconds = fl_http_number(fl_json_member(answer, "expires_in"));
    keys->token = fl_json_member(answer, "access_token");
    keys->expiry =
        fl_wall_time() + (seconds < 0 ? TOKEN_SECONDS : FL_MIN(seconds, TOKEN_SECONDS)) * FL_SECOND;
    if (fl_http_is_ok(&reply) && keys->token)
        return FL_OK;
    const char *cause = fl_json_member(answer, "error");
    return fl_fail(err, fl_http_will_pass(&reply) ? FL_PASSING : FL_ERR_IO,
                   "Google gives no token for %s (%d %s)", settings->origin, reply.code,
                   cause ? cause : "and no reason");
}

static fl_status use_refresh_token(const fl_settings *settings, fl_environment *environment, fl_arena *arena,
                                   fl_keys *keys, fl_error *err)
{
    static const char *const fields[] = { "client_id", "client_secret", "refresh_token" };
    const fl_value *file = fl_json_object(arena, settings->recipe);
    const char *form = "grant_type=refresh_token";
    for (size_t i = 0; form && i < FL_COUNT_OF(fields); i++) {
        const char *value = fl_url_encode(arena, fl_json_member(file, fields[i]), "");
        form = value ? fl_arena_printf(arena, "%s&%s=%s", form, fields[i], value) : form;
    }
    return exchange(settings, token_url(file), form, environment, arena, keys, err);
}

static fl_status encode_claims(const fl_value *file, fl_arena *arena, const char **text, fl_error *err)
{
    static const char header[] = "{\"alg\":\"RS256\",\"typ\":\"JWT\"}";
    const char *email = fl_json_member(file, "client_email");
    int64_t now = fl_wall_time() / FL_SECOND;
    fl_value *claims = fl_value_add(arena, NULL, NULL, FL_VALUE_MAP);
    fl_value_add_text(arena, claims, "iss", email ? email : "");
    fl_value_add_text(arena, claims, "scope", SCOPE);
    fl_value_add_text(arena, claims, "aud", token_url(file));
    fl_value_add_int(arena, claims, "iat", now);
    fl_value_add_int(arena, claims, "exp", now + TOKEN_SECONDS);
    char *json;
    fl_status status = fl_value_to_exact_json(arena, claims, &json, err);
    if (status != FL_OK)
        return status;
    const char *first = fl_base64_url(header, strlen(header), arena),
               *second = fl_base64_url(json, strlen(json), arena);
    free(json);
    *text = first && second ? fl_arena_printf(arena, "%s.%s", first, second) : NULL;
    return *text ? FL_OK : fl_fail_memory(err);
}

static fl_status use_service_account(const fl_settings *settings, fl_environment *environment,
                                     fl_arena *arena, fl_keys *keys, fl_error *err)
{
    const fl_value *file = fl_json_object(arena, settings->recipe);
    const char *pem = fl_json_member(file, "private_key"), *claims;
    fl_status status = fl_http_load(err);
    if (status == FL_OK)
        status = encode_claims(file, arena, &claims, err);
    if (status != FL_OK)
        return status;
    const char *signature = pem ? fl_sign_rs256(pem, claims, arena) : NULL;
    if (!signature)
        return fl_fail(err, FL_ERR_IO, "%s has no usable private_key; download the key again",
                       settings->origin);
    const char *form =
        fl_arena_printf(arena, "grant_type=%s&assertion=%s.%s",
                        "urn%3Aietf%3Aparams%3Aoauth%3Agrant-type%3Ajwt-bearer", claims, signature);
    return exchange(settings, token_url(file), form, environment, arena, keys, err);
}

static fl_status ask_gcloud(const fl_settings *settings, fl_environment *environment, fl_arena *arena,
                            fl_keys *keys, fl_error *err)
{
    const char *const for_file[] = { "gcloud", "auth", "application-default", "print-access-token", NULL };
    const char *const for_login[] = { "gcloud", "auth", "print-access-token", NULL };
    char *token;
    fl_status status =
        fl_user_program(settings->recipe ? for_file : for_login, environment, arena, &token, err);
    if (status == FL_OK && !*token)
        status = fl_fail(err, FL_ERR_IO, "it printed nothing");
    if (status == FL_ERR_IO)
        fl_error_prefix(err, "no token for %s from the `gcloud` command", settings->origin);
    *keys = (fl_keys){ .token = token, .expiry = fl_wall_time() + GCLOUD_SECONDS * FL_SECOND };
    return status;
}

static fl_status find_file(fl_arena *arena, fl_settings *settings, fl_error *err)
{
    const char *folder = fl_user_path(arena, "CLOUDSDK_CONFIG", "~/.config/gcloud");
    const char *usual =
        folder ? fl_arena_printf(arena, "%s/application_default_credentials.json", folder) : NULL;
    const char *path = fl_user_path(arena, FILE_VARIABLE, usual);
    char *text;
    fl_status status = fl_user_file(arena, path, &text, err);
    if (status != FL_OK)
        return status;
    /* The variable may hold the key itself by mistake, so it is not quoted. */
    if (!text && fl_user_variable(arena, FILE_VARIABLE))
        return fl_fail(err, FL_ERR_IO, FILE_VARIABLE " names no file; give the path of a key in JSON");
    settings->renew = ask_gcloud;
    settings->recipe = text;
    settings->is_last_resort = !text;
    settings->origin = text ? fl_arena_printf(arena, "'%s'", path) : "gcloud's account";
    const char *type = text ? fl_json_member(fl_json_object(arena, text), "type") : "";
    if (!type)
        return fl_fail(err, FL_ERR_IO, "'%s' is no JSON with a `type`; download the key again", path);
    if (strcmp(type, "service_account") == 0)
        settings->renew = use_service_account;
    else if (strcmp(type, "authorized_user") == 0)
        settings->renew = use_refresh_token;
    return FL_OK;
}

static fl_status configure(fl_arena *arena, fl_settings *settings, fl_error *err)
{
    const char *emulator = fl_user_variable(arena, "STORAGE_EMULATOR_HOST");
    if (emulator && !strstr(emulator, "://"))
        emulator = fl_arena_printf(arena, "http://%s", emulator);
    settings->endpoint = "https://storage.googleapis.com";
    settings->region = "auto";
    fl_status status = fl_user_endpoint(arena, emulator, "STORAGE_EMULATOR_HOST", &settings->endpoint, err);
    if (status != FL_OK)
        return status;
    if ((settings->keys.token = fl_user_variable(arena, settings->origin = "GOOGLE_OAUTH_ACCESS_TOKEN")))
        return FL_OK;
    settings->origin = "GS_ACCESS_KEY_ID and GS_SECRET_ACCESS_KEY";
    settings->keys = (fl_keys){ fl_user_variable(arena, "GS_ACCESS_KEY_ID"),
                                fl_user_variable(arena, "GS_SECRET_ACCESS_KEY") };
    if (!settings->keys.id != !settings->keys.secret)
        return fl_fail(err, FL_ERR_IO, "give both of %s, or neither", settings->origin);
    return settings->keys.id ? FL_OK : find_file(arena, settings, err);
}

const fl_service fl_service_google = { "Google Cloud Storage",
                                       "run `gcloud auth application-default login`, or set " FILE_VARIABLE,
                                       configure };

/* S3's endpoint, region and keys, looked for in the order that AWS's own tools have. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "storage/accounts/account.h"
#include "storage/accounts/aws_files.h"
#include "storage/accounts/user.h"

/* It prints what a credential_process does, and says nothing if botocore or the keys are missing. */
static const char ask_botocore[] =
    "import json, sys\n"
    "try: import botocore.session\n"
    "except ImportError: sys.exit(127)\n"
    "try:\n"
    "    found = botocore.session.get_session().get_credentials() or sys.exit(1)\n"
    "    keys, expiry = found.get_frozen_credentials(), getattr(found, '_expiry_time', None)\n"
    "except Exception as error: sys.exit(f'botocore: {error}')\n"
    "print(json.dumps({'AccessKeyId': keys.access_key, 'SecretAccessKey': keys.secret_key,\n"
    "    'SessionToken': keys.token, 'Expiration': expiry and expiry.isoformat()}))\n";

/* As 2030-01-01T12:00:00.5+01:00. 0 if it is something else. */
static int64_t parse_time(const char *text)
{
    struct tm time = { 0 }, zone = { 0 };
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &time);
    if (!rest)
        return 0;
    strptime(rest + strspn(rest, ".0123456789"), "%z", &zone);
    int64_t seconds = timegm(&time) - zone.tm_gmtoff;
    return seconds < 1 ? 1 : seconds > INT64_MAX / FL_SECOND ? INT64_MAX : seconds * FL_SECOND;
}

static fl_status run_for_keys(const char *const *arguments, fl_environment *environment, fl_arena *arena,
                              fl_keys *keys, fl_error *err)
{
    char *output;
    fl_status status = fl_user_program(arguments, environment, arena, &output, err);
    if (status != FL_OK)
        return status;
    const fl_value *object = fl_json_object(arena, output);
    const char *expiry = fl_json_member(object, "Expiration");
    *keys = (fl_keys){ fl_json_member(object, "AccessKeyId"), fl_json_member(object, "SecretAccessKey"),
                       fl_json_member(object, "SessionToken"), expiry ? parse_time(expiry) : 0 };
    return keys->id && keys->secret
               ? FL_OK
               : fl_fail(err, FL_ERR_IO, "it printed no JSON with AccessKeyId and SecretAccessKey");
}

static fl_status run_credential_process(const fl_settings *settings, fl_environment *environment,
                                        fl_arena *arena, fl_keys *keys, fl_error *err)
{
    fl_status status = run_for_keys((const char *[]){ "/bin/sh", "-c", settings->recipe, NULL }, environment,
                                    arena, keys, err);
    if (status == FL_ERR_IO)
        fl_error_prefix(err, "no keys from the credential_process of %s", settings->origin);
    return status;
}

static fl_status ask_aws_tools(const fl_settings *settings, fl_environment *environment, fl_arena *arena,
                               fl_keys *keys, fl_error *err)
{
    fl_error first, second;
    fl_status status = run_for_keys((const char *[]){ "aws", "configure", "export-credentials", NULL },
                                    environment, arena, keys, &first);
    if (status != FL_ERR_IO)
        return status == FL_OK ? FL_OK : fl_fail_with(err, status, &first);
    /* A Python program's own interpreter has its packages, whatever is on the PATH. */
    bool is_python = strncmp(program_invocation_short_name, "python", strlen("python")) == 0;
    const char *python = is_python ? program_invocation_name : "python3";
    status = run_for_keys((const char *[]){ python, "-P", "-c", ask_botocore, NULL }, environment, arena,
                          keys, &second);
    return status == FL_OK
               ? FL_OK
               : fl_fail(err, status,
                         "no keys for %s from the `aws` command (%s) or from botocore (%s); install "
                         "either, and sign in",
                         settings->origin, first.message, second.message);
}

/* A profile's sections in the two files. Each may be NULL. */
typedef struct profile {
    const char *name;
    const fl_value *secrets, *config, *services;
} profile;

static const char *setting(const profile *self, const char *key)
{
    const char *text = fl_json_member(self->secrets, key);
    return text ? text : fl_json_member(self->config, key);
}

static fl_status load_file(fl_arena *arena, const char *path, fl_value **sections, fl_error *err)
{
    char *text;
    fl_status status = fl_user_file(arena, path, &text, err);
    if (status == FL_OK && (status = fl_aws_file_parse(text, arena, sections, err)) == FL_ERR_IO)
        fl_error_prefix(err, "cannot read '%s'", path);
    return status;
}

static const fl_value *section(fl_arena *arena, const fl_value *file, const char *kind, const char *name)
{
    const char *title = name ? fl_arena_printf(arena, "%s %s", kind, name) : NULL;
    return title ? fl_value_get(file, title) : NULL;
}

static fl_status load_profile(fl_arena *arena, profile *out, fl_error *err)
{
    fl_value *secrets, *config;
    fl_status status = load_file(
        arena, fl_user_path(arena, "AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials"), &secrets, err);
    if (status == FL_OK)
        status = load_file(arena, fl_user_path(arena, "AWS_CONFIG_FILE", "~/.aws/config"), &config, err);
    if (status != FL_OK)
        return status;
    const char *name = fl_user_variable(arena, "AWS_PROFILE");
    name = name ? name : fl_user_variable(arena, "AWS_DEFAULT_PROFILE");
    name = name ? name : "default";
    bool is_default = strcmp(name, "default") == 0;
    *out = (profile){ name, fl_value_get(secrets, name), section(arena, config, "profile", name) };
    if (!out->config && is_default)
        out->config = fl_value_get(config, name);
    out->services = section(arena, config, "services", setting(out, "services"));
    return is_default || out->secrets || out->config
               ? FL_OK
               : fl_fail(err, FL_ERR_IO,
                         "AWS's credentials and config files have no profile '%s'; check AWS_PROFILE", name);
}

static fl_status find_server(fl_arena *arena, const profile *own, fl_settings *settings, fl_error *err)
{
    const char *variable =
        fl_user_variable(arena, "AWS_ENDPOINT_URL_S3") ? "AWS_ENDPOINT_URL_S3" : "AWS_ENDPOINT_URL";
    const char *endpoint = fl_user_variable(arena, variable);
    if (!endpoint) {
        variable = "the profile's endpoint_url";
        endpoint = fl_json_member(own->services, "s3.endpoint_url");
        endpoint = endpoint ? endpoint : setting(own, "s3.endpoint_url");
        endpoint = endpoint ? endpoint : setting(own, "endpoint_url");
    }
    const char *style = setting(own, "s3.addressing_style");
    settings->has_buckets_in_host =
        endpoint ? style && strcmp(style, "virtual") == 0 : !style || strcmp(style, "path") != 0;
    const char *region_variable = fl_user_variable(arena, "AWS_REGION") ? "AWS_REGION" : "AWS_DEFAULT_REGION";
    if ((settings->region = fl_user_variable(arena, region_variable)))
        settings->region_variable = region_variable;
    else if (!(settings->region = setting(own, "region")))
        settings->region = "us-east-1";
    return fl_user_endpoint(arena, endpoint, variable, &settings->endpoint, err);
}

static bool is_true(const char *text)
{
    return text && (strcasecmp(text, "true") == 0 || strcasecmp(text, "yes") == 0 || strcmp(text, "1") == 0);
}

static fl_keys keys_in(const fl_value *from)
{
    return (fl_keys){ fl_json_member(from, "aws_access_key_id"),
                      fl_json_member(from, "aws_secret_access_key"),
                      fl_json_member(from, "aws_session_token") };
}

static bool has_any(fl_keys keys)
{
    return keys.id || keys.secret;
}

static void find_keys(fl_arena *arena, const profile *own, fl_settings *settings)
{
    fl_keys variables = { fl_user_variable(arena, "AWS_ACCESS_KEY_ID"),
                          fl_user_variable(arena, "AWS_SECRET_ACCESS_KEY"),
                          fl_user_variable(arena, "AWS_SESSION_TOKEN") };
    const char *role = fl_user_variable(arena, "AWS_WEB_IDENTITY_TOKEN_FILE");
    bool signs_in =
        role || setting(own, "role_arn") || setting(own, "sso_session") || setting(own, "sso_start_url");
    settings->origin = has_any(variables) ? "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
                                          : fl_arena_printf(arena, "the AWS profile '%s'", own->name);
    if (has_any(variables)) {
        settings->keys = variables;
    } else if (signs_in) {
        settings->renew = ask_aws_tools;
        settings->recipe = role ? fl_user_variable(arena, "AWS_ROLE_ARN") : setting(own, "role_arn");
    } else if (has_any(keys_in(own->secrets))) {
        settings->keys = keys_in(own->secrets);
    } else if ((settings->recipe = setting(own, "credential_process"))) {
        settings->renew = run_credential_process;
    } else if (has_any(keys_in(own->config))) {
        settings->keys = keys_in(own->config);
    } else if (setting(own, "login_session") ||
               fl_user_variable(arena, "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") ||
               fl_user_variable(arena, "AWS_CONTAINER_CREDENTIALS_FULL_URI")) {
        settings->renew = ask_aws_tools;
    } else if (!is_true(fl_user_variable(arena, "AWS_EC2_METADATA_DISABLED"))) {
        settings->origin = "this machine's role";
        settings->renew = ask_aws_tools;
        settings->is_last_resort = true;
    }
}

static fl_status configure(fl_arena *arena, fl_settings *settings, fl_error *err)
{
    profile own;
    fl_status status = load_profile(arena, &own, err);
    if (status == FL_OK)
        status = find_server(arena, &own, settings, err);
    if (status != FL_OK || is_true(fl_user_variable(arena, "AWS_NO_SIGN_REQUEST")))
        return status;
    find_keys(arena, &own, settings);
    return !settings->keys.id == !settings->keys.secret
               ? FL_OK
               : fl_fail(err, FL_ERR_IO, "the %s is missing from %s; give both or neither",
                         settings->keys.id ? "secret key" : "access key's ID", settings->origin);
}

const fl_service fl_service_aws = { "S3", "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE",
                                    configure };

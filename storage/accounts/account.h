/* Where a service is and who asks it, as the user's variables and files say; and keys that are kept fresh. */
#pragma once

#include "model/environment.h"

/* With an `id` they sign; with only a `token`, that is a bearer's; with neither, the data must be public. */
typedef struct fl_keys {
    const char *id, *secret, *token;
    int64_t expiry; /* By fl_wall_time(), or 0. */
} fl_keys;

typedef struct fl_settings fl_settings;

/* Get new keys, whose texts go into the arena. */
typedef fl_status (*fl_renewal)(const fl_settings *settings, fl_environment *environment, fl_arena *arena,
                                fl_keys *keys, fl_error *err);

/* Any text may be NULL. */
struct fl_settings {
    const char *endpoint; /* With no slash at its end. */
    const char *region;
    const char *region_variable; /* The one that gave it. If none did, a bucket's own region is followed. */
    bool has_buckets_in_host;
    fl_keys keys;
    const char *origin; /* Of the keys, for messages: "AWS_ACCESS_KEY_ID". */
    fl_renewal renew;
    const char *recipe; /* Whatever `renew` goes by. */
    bool
        is_last_resort; /* `renew` is slow and may well fail, so it waits until a request has been refused. */
};

typedef struct fl_service {
    const char *name;
    const char *how_to_sign_in;
    /* `settings` starts zeroed. It makes no request and runs no program. */
    fl_status (*configure)(fl_arena *arena, fl_settings *settings, fl_error *err);
} fl_service;

extern const fl_service fl_service_aws, fl_service_google, fl_service_hub;

/* One for each set of settings that the process has used. They and their keys are never freed. */
typedef struct fl_account {
    const fl_service *service;
    fl_settings settings;
    atomic_bool has_worked; /* A server has accepted its keys. */
} fl_account;

/* A plan keeps the account that it began with. `environment` is optional. */
FL_NODISCARD fl_status fl_account_find(const fl_service *service, fl_environment *environment,
                                       fl_account **account, fl_error *err);

/* Shortly before keys expire one caller renews them, while the others go on with the old. */
FL_NODISCARD fl_status fl_account_keys(fl_account *account, fl_environment *environment, const fl_keys **keys,
                                       fl_error *err);

/* A server has refused these keys. Look for others, and tell whether the plan now has any. */
bool fl_account_replace_keys(fl_account *account, const fl_keys *refused, fl_environment *environment);

/* For fl_store's identify(). It adds no secret. */
FL_NODISCARD fl_status fl_account_identify(const fl_service *service, fl_environment *environment,
                                           fl_hash *hash, fl_error *err);

static inline bool fl_keys_are_anonymous(const fl_keys *keys)
{
    return !keys->id && !keys->token;
}

/* Nothing here takes a lock that a forked child could find taken. */
#include "storage/accounts/account.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/threads.h"
#include "storage/retry.h"

#define EARLIEST_RENEWAL (10 * 60 * FL_SECOND)
#define TIME_BETWEEN_TRIES FL_SECOND

typedef struct kept_account {
    fl_account account;
    struct kept_account *older;
    fl_hash identity;
    const fl_keys *_Atomic keys; /* NULL until they have been asked for. */
    _Atomic int64_t due;         /* By fl_wall_time(): when to renew them. */
    atomic_uint renewer;         /* 0, or one more than its process's fl_fork_generation(). */

    /* These are the renewer's. */
    fl_arena arena;
    int64_t last_try;
    fl_status status;
    fl_error failure;
} kept_account;

static void hash_public_settings(const fl_settings *settings, fl_hash *hash)
{
    const char *texts[] = { settings->endpoint, settings->region, settings->region_variable,
                            settings->keys.id, settings->origin };
    for (size_t i = 0; i < FL_COUNT_OF(texts); i++)
        fl_hash_text(hash, texts[i]);
    fl_hash_number(hash, settings->has_buckets_in_host + 2 * settings->is_last_resort);
}

static fl_status read_account(const fl_service *service, fl_account **out, fl_error *err)
{
    static kept_account *_Atomic newest;
    fl_arena arena = { 0 };
    fl_settings settings = { 0 };
    fl_status status = service->configure(&arena, &settings, err);
    if (arena.failed)
        status = fl_fail_memory(err);
    fl_hash identity = { 0 };
    hash_public_settings(&settings, &identity);
    const char *others[] = { service->name, settings.keys.secret, settings.keys.token, settings.recipe };
    for (size_t i = 0; i < FL_COUNT_OF(others); i++)
        fl_hash_text(&identity, others[i]);
    kept_account *kept = newest;
    while (kept && !fl_hash_equal(kept->identity, identity))
        kept = kept->older;
    if (status == FL_OK && !kept && (kept = calloc(1, sizeof *kept))) {
        *kept = (kept_account){ { service, settings }, newest, identity, .due = FL_ENDLESS, .arena = arena };
        kept->keys = settings.renew && !settings.is_last_resort ? NULL : &kept->account.settings.keys;
        while (!atomic_compare_exchange_weak(&newest, &kept->older, kept))
            continue;
    } else {
        fl_arena_free(&arena);
    }
    *out = (fl_account *)kept;
    return status == FL_OK && !kept ? fl_fail_memory(err) : status;
}

fl_status fl_account_find(const fl_service *service, fl_environment *environment, fl_account **account,
                          fl_error *err)
{
    fl_account *const *noted = fl_store_note_find(environment, service->name);
    if (noted) {
        *account = *noted;
        return FL_OK;
    }
    fl_status status = read_account(service, account, err);
    if (status == FL_OK && !fl_store_note_add(environment, service->name, account, sizeof *account))
        return fl_fail_memory(err);
    return status;
}

static bool claim(kept_account *kept)
{
    unsigned own = fl_fork_generation() + 1, holder = kept->renewer;
    return holder != own && atomic_compare_exchange_strong(&kept->renewer, &holder, own);
}

static fl_status await_claim(kept_account *kept, fl_environment *environment, fl_error *err)
{
    fl_status status = FL_OK;
    while (status == FL_OK && !claim(kept))
        status = fl_sleep(5 * FL_MILLISECOND, environment, err);
    return status;
}

static bool is_same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static const char *keep_text(kept_account *kept, const char *text)
{
    return text ? fl_arena_text(&kept->arena, text, strlen(text)) : NULL;
}

static bool keep_keys(kept_account *kept, const fl_keys *fresh)
{
    const fl_keys *old = kept->keys;
    if (old && is_same_text(old->id, fresh->id) && is_same_text(old->secret, fresh->secret) &&
        is_same_text(old->token, fresh->token) && old->expiry == fresh->expiry)
        return true;
    fl_keys *copy = fl_arena_new(&kept->arena, 1, sizeof *copy);
    if (copy)
        *copy = (fl_keys){ keep_text(kept, fresh->id), keep_text(kept, fresh->secret),
                           keep_text(kept, fresh->token), fresh->expiry };
    if (kept->arena.failed)
        return false;
    kept->keys = copy;
    return true;
}

/* The caller has the claim, and this gives it up. Threads that waited for one try share its result. */
static fl_status renew(kept_account *kept, const fl_keys *old, fl_environment *environment, fl_error *err)
{
    const fl_settings *settings = &kept->account.settings;
    bool has_just_tried = kept->last_try && fl_now() - kept->last_try < TIME_BETWEEN_TRIES;
    if (kept->keys == old && !has_just_tried) {
        fl_arena arena = { 0 };
        fl_keys fresh = { 0 };
        kept->status = settings->renew(settings, environment, &arena, &fresh, &kept->failure);
        if (kept->status == FL_OK && !keep_keys(kept, &fresh))
            kept->status = fl_fail_memory(&kept->failure);
        fl_arena_free(&arena);
        kept->last_try = kept->status == FL_ERR_CANCELLED ? 0 : fl_now();
        const fl_keys *keys = kept->keys;
        int64_t left = keys ? keys->expiry - fl_wall_time() : 0;
        kept->due = keys && keys->expiry ? keys->expiry - FL_MIN(left / 2, EARLIEST_RENEWAL) : FL_ENDLESS;
    }
    fl_status status = kept->status == FL_OK ? FL_OK : fl_fail_with(err, kept->status, &kept->failure);
    kept->renewer = 0;
    return status;
}

fl_status fl_account_keys(fl_account *account, fl_environment *environment, const fl_keys **keys,
                          fl_error *err)
{
    kept_account *kept = (kept_account *)account;
    const fl_keys *old = *keys = kept->keys;
    int64_t now = fl_wall_time();
    if (old && now < kept->due)
        return FL_OK;
    bool is_usable = old && now < old->expiry;
    if (is_usable && !claim(kept))
        return FL_OK;
    fl_status status = is_usable ? FL_OK : await_claim(kept, environment, err);
    if (status == FL_OK)
        status = renew(kept, old, environment, err);
    *keys = kept->keys;
    /* Someone may yet sign in again, and the training is worth waiting for. */
    bool may_wait =
        status == FL_ERR_IO && account->has_worked && environment && environment->storage.bytes > 0;
    return is_usable ? FL_OK : may_wait ? FL_PASSING : status;
}

bool fl_account_replace_keys(fl_account *account, const fl_keys *refused, fl_environment *environment)
{
    kept_account *kept = (kept_account *)account;
    const fl_service *service = account->service;
    fl_account *current;
    if (read_account(service, &current, NULL) == FL_OK && current != account &&
        is_same_text(current->settings.endpoint, account->settings.endpoint)) {
        current->has_worked |= account->has_worked;
        return fl_store_note_add(environment, service->name, &current, sizeof current);
    }
    if (account->settings.renew && await_claim(kept, environment, NULL) == FL_OK) {
        /* A last resort that has failed would fail again, for each name that is looked for. */
        if (account->settings.is_last_resort && fl_keys_are_anonymous(refused) && kept->last_try)
            kept->last_try = fl_now();
        renew(kept, refused, environment, NULL);
    }
    return kept->keys != refused;
}

fl_status fl_account_identify(const fl_service *service, fl_environment *environment, fl_hash *hash,
                              fl_error *err)
{
    fl_account *account;
    fl_status status = fl_account_find(service, environment, &account, err);
    if (status == FL_OK)
        hash_public_settings(&account->settings, hash);
    return status;
}

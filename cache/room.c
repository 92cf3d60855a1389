#include "cache/room.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>

#include "cache/connection.h"

static bool has_room(const fl_shelf *shelf, unsigned volume, uint64_t size)
{
    return shelf->taken[volume] + size <= shelf->reserved[volume];
}

static bool tier_has_room(const fl_shelf *shelf, fl_tier tier, uint64_t size)
{
    for (unsigned volume = 0; volume < FL_VOLUMES; volume++)
        if (fl_tier_of_volume(volume) == tier && has_room(shelf, volume, size))
            return true;
    return false;
}

/* The pin comes first, so that the server never finds the room taken and unaccounted for. */
static bool take(const fl_cache_user *user, unsigned volume, fl_volume_range *range)
{
    fl_shelf *shelf = user->client->shelf;
    range->volume = volume;
    range->offset = shelf->taken[volume];
    while (range->offset + range->size <= shelf->reserved[volume]) {
        user->desk->pins[FL_READ_PINS + fl_tier_of_volume(volume)] = fl_entry_of_range(*range);
        if (atomic_compare_exchange_weak(&shelf->taken[volume], &range->offset, range->offset + range->size))
            return true;
    }
    return false;
}

/* Each job asks at least once, since the refusal carries its warning. */
static bool is_worth_asking(const fl_cache_client *client, fl_tier tier, uint64_t size)
{
    return !fl_cache_is_lost(client) && (!client->was_refused[tier] || size < client->shelf->refused[tier]);
}

bool fl_cache_may_fit(const fl_cache_client *client, fl_tier tier, uint64_t size)
{
    return !client->cannot_write[tier] &&
           (is_worth_asking(client, tier, size) || tier_has_room(client->shelf, tier, size));
}

/* This and the next need the call lock. */
static bool send_request(fl_cache_client *client, unsigned volume, uint64_t size)
{
    fl_reserve_request request = { volume, size };
    int number = fl_send(client->socket, FL_REQUEST_RESERVE, &request, sizeof request);
    if (number != 0)
        fl_cache_lose(client, number);
    client->reply_is_due = number == 0;
    return number == 0;
}

/*
 * False if the reply has not come. A server that is held up, say by a busy disk, is waited for only once,
 * and is not given up: hits do not need it, and a job may have days to run.
 */
static bool collect_reply(fl_cache_client *client, bool may_wait, fl_reply *reply)
{
    fl_deadline deadline = fl_deadline_in(FL_CALL_TIMEOUT, &client->environment->cancelled);
    bool waits = may_wait && !client->server_is_stalled;
    int number = fl_await(client->socket, POLLIN, waits ? deadline : (fl_deadline){ 0 });
    if (number == ETIMEDOUT) {
        client->server_is_stalled |= waits;
        if (waits && fl_cache_is_news(client, FL_TROUBLE_STALL))
            fl_warn(client->environment,
                    "the cache server on port %d does not answer; no more rows are stored until it does",
                    client->port);
        return false;
    }
    client->reply_is_due = client->server_is_stalled = false;
    if (number == 0)
        number = fl_receive(client->socket, deadline, reply);
    if (number != 0)
        fl_cache_lose(client, number);
    return number == 0;
}

/* Have the server grow a slab while the workers go on. A refusal shows on the shelf. */
static void ask_ahead(fl_cache_client *client, unsigned slab, uint64_t size)
{
    if (size >= client->shelf->refused[FL_TIER_MEMORY] || pthread_mutex_trylock(&client->call_lock) != 0)
        return;
    fl_reply reply = { 0 };
    if ((!client->reply_is_due || collect_reply(client, false, &reply)) &&
        !has_room(client->shelf, slab, size))
        send_request(client, slab, size);
    pthread_mutex_unlock(&client->call_lock);
    fl_reply_free(&reply);
}

static bool ask_and_wait(fl_cache_client *client, unsigned volume, uint64_t size, bool warns, fl_reply *reply)
{
    fl_tier tier = fl_tier_of_volume(volume);
    if (tier_has_room(client->shelf, tier, size))
        return true;
    if (!is_worth_asking(client, tier, size))
        return false;
    if (client->reply_is_due)
        return collect_reply(client, true, reply);
    if (!send_request(client, volume, size) || !collect_reply(client, true, reply))
        return false;
    if (reply->kind == FL_REPLY_DONE)
        return true;
    if (reply->size == 0)
        return false;
    client->was_refused[tier] = true;
    if (warns && fl_cache_is_news(client, fl_trouble_of_tier(tier)))
        fl_warn(client->environment, "%s", (const char *)reply->body);
    return false;
}

/* True if it is worth looking again. */
static bool await_room(fl_cache_client *client, unsigned volume, uint64_t size, bool warns)
{
    fl_reply reply = { 0 };
    pthread_mutex_lock(&client->call_lock);
    bool look_again = ask_and_wait(client, volume, size, warns, &reply);
    pthread_mutex_unlock(&client->call_lock);
    fl_reply_free(&reply);
    return look_again;
}

bool fl_cache_allocate(const fl_cache_user *user, fl_tier tier, uint64_t size, bool warns,
                       fl_volume_range *range)
{
    fl_cache_client *client = user->client;
    if (!fl_cache_may_fit(client, tier, size))
        return false;
    unsigned own = tier == FL_TIER_DISK ? FL_DISK : (unsigned)sched_getcpu() % FL_SLABS;
    range->size = size;
    do {
        if (take(user, own, range))
            return true;
        for (unsigned step = 1; tier == FL_TIER_MEMORY && step < FL_SLABS; step++) {
            if (take(user, (own + step) % FL_SLABS, range)) {
                ask_ahead(client, own, size);
                return true;
            }
        }
    } while (await_room(client, own, size, warns));
    return false;
}

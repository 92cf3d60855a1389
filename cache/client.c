#include "cache/client.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/threads.h"

static void unmap(fl_cache_client *client)
{
    for (int slab = 0; slab < FL_SLABS; slab++)
        for (int window = 0; window < FL_WINDOWS; window++)
            if (client->windows[slab][window])
                munmap((void *)client->windows[slab][window], (size_t)1 << (FL_FIRST_WINDOW_BITS + window));
    for (int volume = 0; volume < FL_VOLUMES; volume++)
        if (client->volumes[volume] >= 0)
            close(client->volumes[volume]);
    if (client->cards.index)
        munmap(client->cards.index, fl_index_bytes(client->cards.rows + client->cards.spares));
    if (client->shelf)
        munmap(client->shelf, sizeof *client->shelf);
    if (client->desks)
        munmap(client->desks, client->desk_count * sizeof *client->desks);
}

/* The server heeds the pins until the connection is closed, which therefore waits for the last hold. */
static void release(fl_cache_client *client)
{
    if (atomic_fetch_sub(&client->holds, 1) != 1)
        return;
    unmap(client);
    shutdown(client->socket, SHUT_RDWR);
}

bool fl_cache_join(fl_cache_user *user, fl_cache_client *client)
{
    int holds = client->holds;
    while (holds > 0 && !atomic_compare_exchange_weak(&client->holds, &holds, holds + 1))
        continue;
    if (holds == 0)
        return false;
    for (unsigned tried = 0; tried < client->desk_count; tried++, user->usual_desk++) {
        fl_desk *desk = &client->desks[user->usual_desk % client->desk_count];
        if (!desk->is_taken && !atomic_exchange(&desk->is_taken, true)) {
            user->client = client;
            user->desk = desk;
            user->pins_used = 0;
            fl_cache_note_use(user);
            return true;
        }
    }
    release(client);
    return false;
}

void fl_cache_note_use(fl_cache_user *user)
{
    atomic_fetch_add_explicit(&user->client->cards.index->hits, user->unreported_hits, memory_order_relaxed);
    user->unreported_hits = 0;
    atomic_store_explicit(&user->desk->last_used, fl_now(), memory_order_relaxed);
}

void fl_cache_leave(fl_cache_user *user)
{
    if (!user->client)
        return;
    fl_cache_note_use(user);
    for (size_t i = 0; i < FL_COUNT_OF(user->desk->pins); i++)
        atomic_store_explicit(&user->desk->pins[i], FL_ENTRY_EMPTY, memory_order_release);
    user->desk->is_taken = false;
    release(user->client);
    user->client = NULL;
}

void fl_cache_lose(fl_cache_client *client, int number)
{
    static const fl_loss by_retirement[] = { FL_LOSS_GONE, FL_LOSS_SESSION, FL_LOSS_STOPPED, FL_LOSS_CACHE };
    uint64_t retirement = client->cards.index->retirement;
    fl_loss loss = number == ECANCELED                       ? FL_LOSS_CANCELLED
                   : !retirement && number == ETIMEDOUT      ? FL_LOSS_SILENT
                   : retirement < FL_COUNT_OF(by_retirement) ? by_retirement[retirement]
                                                             : FL_LOSS_GONE;
    atomic_compare_exchange_strong(&client->loss, &(fl_loss){ FL_NO_LOSS }, loss);
    shutdown(client->socket, SHUT_RD);
}

/*
 * A job that only hits never talks to the server, so this thread waits for the socket to close. It holds the
 * mappings until then.
 */
static void *watch(void *argument)
{
    fl_cache_client *client = argument;
    struct pollfd watched = { .fd = client->socket, .events = POLLRDHUP };
    TEMP_FAILURE_RETRY(poll(&watched, 1, -1));
    fl_cache_lose(client, ECONNRESET);
    release(client);
    return NULL;
}

void fl_cache_client_end(fl_cache_client *client)
{
    if (client->has_watcher) {
        shutdown(client->socket, SHUT_RD);
        pthread_join(client->watcher, NULL);
    }
    client->has_watcher = false;
}

void fl_cache_client_free(fl_cache_client *client)
{
    /* A forked child has no watcher, and shares the socket with its parent. */
    if (client->fork_generation == fl_fork_generation()) {
        fl_cache_client_end(client);
        pthread_mutex_destroy(&client->call_lock);
    }
    if (client->holds > 0)
        unmap(client);
    close(client->socket);
    free(client);
}

static void *map_shared(int fd, size_t size)
{
    void *mapped = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return mapped == MAP_FAILED ? NULL : mapped;
}

/* The reply's descriptors are the index, the desks, the slabs, and perhaps the spill file. */
static fl_status attach(fl_cache_client *client, int64_t rows, fl_reply *reply, fl_error *err)
{
    for (int volume = 0; volume < FL_VOLUMES; volume++)
        client->volumes[volume] = 2 + volume < reply->descriptor_count ? reply->descriptors[2 + volume] : -1;
    reply->descriptor_count = FL_MIN(reply->descriptor_count, 2);
    fl_open_reply *grant = &client->grant;
    if (reply->size == sizeof *grant)
        memcpy(grant, reply->body, sizeof *grant);
    if (reply->size != sizeof *grant || client->volumes[FL_SLABS - 1] < 0 ||
        (uint64_t)grant->spares > FL_MAX_CACHE_ROWS)
        return fl_fail(err, FL_ERR_CACHE, "the cache server on port %d gave a malformed reply", client->port);
    grant->near_miss[sizeof grant->near_miss - 1] = '\0';
    client->cards = (fl_cards){ NULL, rows, grant->spares, client->volumes[FL_DISK], grant->table };
    if (!(client->cards.index = map_shared(reply->descriptors[0], fl_index_bytes(rows + grant->spares))) ||
        !(client->desks = map_shared(reply->descriptors[1], client->desk_count * sizeof(fl_desk))) ||
        !(client->shelf = map_shared(client->volumes[0], sizeof(fl_shelf))))
        return fl_fail(err, FL_ERR_CACHE, "cannot map the cache's index: %s", fl_strerror(errno));

    struct rlimit file_size = { RLIM_INFINITY, RLIM_INFINITY };
    getrlimit(RLIMIT_FSIZE, &file_size);
    client->largest_file = file_size.rlim_cur;
    return fl_thread_start(&client->watcher, watch, client, err);
}

fl_status fl_cache_client_create(int port, int socket, const fl_open_request *request, fl_reply *reply,
                                 fl_environment *environment, fl_cache_client **out, fl_error *err)
{
    fl_cache_client *client = malloc(sizeof *client);
    if (!client) {
        close(socket);
        return fl_fail_memory(err);
    }
    *client = (fl_cache_client){ .environment = environment,
                                 .port = port,
                                 .desk_count = request->desks,
                                 .holds = 1,
                                 .socket = socket,
                                 .call_lock = PTHREAD_MUTEX_INITIALIZER,
                                 .fork_generation = fl_fork_generation() };
    fl_status status = attach(client, request->rows, reply, err);
    client->has_watcher = status == FL_OK;
    if (status == FL_OK)
        *out = client;
    else
        fl_cache_client_free(client);
    return status;
}

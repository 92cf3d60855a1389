#include "cache/client.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/threads.h"
#include "cache/launch.h"

#define CARRYING_ON "carrying on without the cache"

bool fl_cache_hold(fl_cache_client *client)
{
    int holds = client->holds;
    while (holds > 0 && !atomic_compare_exchange_weak(&client->holds, &holds, holds + 1))
        continue;
    return holds > 0;
}

static void unmap(fl_cache_client *client)
{
    for (int slab = 0; slab < FL_SLABS; slab++)
        for (int window = 0; window < FL_WINDOWS; window++)
            if (client->windows[slab][window])
                munmap((void *)client->windows[slab][window], (size_t)1 << (FL_FIRST_WINDOW_BITS + window));
    for (int volume = 0; volume < FL_VOLUMES; volume++)
        if (client->volumes[volume] >= 0)
            close(client->volumes[volume]);
    munmap(client->index, fl_index_bytes(client->request.rows));
}

void fl_cache_release(void *object)
{
    fl_cache_client *client = object;
    if (atomic_fetch_sub(&client->holds, 1) == 1)
        unmap(client);
}

void fl_cache_lose(fl_cache_client *client, int number)
{
    client->lost = true;
    if (fl_cache_is_news(client, FL_TROUBLE_LOST) && !client->closing && number != ECANCELED) {
        uint64_t retirement = client->index->retirement;
        const char *event = retirement == FL_RETIRED_DESTROYED ? "dropped this job's session"
                            : retirement == FL_RETIRED_STOPPED ? "was stopped"
                            : number == ETIMEDOUT              ? "does not answer"
                                                               : "has gone";
        fl_warn(client->environment, "the cache server on port %d %s; " CARRYING_ON, client->port, event);
    }
    shutdown(client->socket, SHUT_RDWR);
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
    fl_cache_release(client);
    return NULL;
}

static void close_client(void *object)
{
    fl_cache_client *client = object;
    /* A forked child has no watcher, and shares the socket with its parent. */
    if (client->fork_generation == fl_fork_generation()) {
        client->closing = true;
        shutdown(client->socket, SHUT_RDWR);
        pthread_join(client->watcher, NULL);
        pthread_mutex_destroy(&client->call_lock);
    }
    if (atomic_exchange(&client->holds, 0) > 0)
        unmap(client);
    close(client->socket);
}

static fl_status contact_server(fl_cache_client *client, bool may_start, fl_reply *reply, fl_error *err)
{
    fl_first_call call = { client->port, FL_REQUEST_OPEN, &client->request, sizeof client->request,
                           may_start };
    fl_status status = fl_contact_server(&call, client->environment, &client->socket, reply, err);
    if (status != FL_TIMEOUT)
        return status;
    return fl_fail(err, FL_ERR_CACHE,
                   "no cache server runs on port %d; start one with `cache_admin --start -p %d%s`%s",
                   client->port, client->port, client->request.spilling ? " --spilldir DIR" : "",
                   client->request.session ? " and make a session with `cache_admin -g`" : "");
}

/* The reply's descriptors are the index, the slabs, and perhaps the spill file. */
static fl_status attach(fl_cache_client *client, fl_reply *reply, fl_error *err)
{
    if (reply->kind != FL_REPLY_DONE)
        return fl_fail(err, FL_ERR_CACHE, "%s", (const char *)reply->body);
    if (reply->size != sizeof client->grant || reply->descriptor_count < 1 + FL_SLABS)
        return fl_fail(err, FL_ERR_CACHE, "the cache server on port %d gave a malformed reply", client->port);
    memcpy(&client->grant, reply->body, sizeof client->grant);
    client->index = mmap(NULL, fl_index_bytes(client->request.rows), PROT_READ | PROT_WRITE, MAP_SHARED,
                         reply->descriptors[0], 0);
    if (client->index == MAP_FAILED)
        return fl_fail(err, FL_ERR_CACHE, "cannot map the cache's index: %s", fl_strerror(errno));
    for (int volume = 0; volume < FL_VOLUMES; volume++)
        client->volumes[volume] = 1 + volume < reply->descriptor_count ? reply->descriptors[1 + volume] : -1;
    reply->descriptor_count = 1;

    struct rlimit file_size = { RLIM_INFINITY, RLIM_INFINITY };
    getrlimit(RLIMIT_FSIZE, &file_size);
    client->largest_file = file_size.rlim_cur;
    client->fork_generation = fl_fork_generation();
    client->holds = 1;
    fl_status status = fl_thread_start(&client->watcher, watch, client, err);
    if (status != FL_OK)
        unmap(client);
    return status;
}

fl_status fl_cache_open(int port, const fl_open_request *request, fl_environment *environment,
                        fl_cache_client **out, fl_error *err)
{
    *out = NULL;
    fl_cache_client *client = fl_arena_new(&environment->arena, 1, sizeof *client);
    if (!client)
        return fl_fail_memory(err);
    *client = (fl_cache_client){ .environment = environment,
                                 .port = port,
                                 .request = *request,
                                 .socket = -1,
                                 .call_lock = PTHREAD_MUTEX_INITIALIZER };
    /* A job that names a session or a spill relies on a server that somebody has set up. */
    bool needs_no_setup = request->session == FL_DEFAULT_SESSION && !request->spilling;
    fl_error cause;
    fl_reply reply = { 0 };
    fl_status status = contact_server(client, needs_no_setup, &reply, &cause);
    if (status == FL_OK)
        status = attach(client, &reply, &cause);
    bool can_do_without = needs_no_setup || reply.kind == FL_REPLY_NO_ROOM;
    fl_reply_free(&reply);
    if (status == FL_OK) {
        status = fl_arena_on_free(&environment->arena, close_client, client, err);
        *out = status == FL_OK ? client : NULL;
        return status;
    }
    if (client->socket >= 0)
        close(client->socket);
    if (status == FL_ERR_CANCELLED || !can_do_without)
        return fl_fail(err, status, "%s", cause.message);
    fl_warn(environment, "%s; " CARRYING_ON, cause.message);
    return FL_OK;
}

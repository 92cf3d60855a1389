/* One job's connection to one cache, and the lifetime of what it has mapped. */
#pragma once

#include <pthread.h>

#include "cache/protocol.h"
#include "model/environment.h"

/* A slab is mapped as it grows, in windows that all start at its beginning and double in size. */
#define FL_FIRST_WINDOW_BITS 24
#define FL_WINDOWS 22

/* What a job is warned of, once each. */
typedef enum fl_trouble {
    FL_TROUBLE_MEMORY_FULL = 1,
    FL_TROUBLE_DISK_FULL = 2,
    FL_TROUBLE_DAMAGE = 4,
    FL_TROUBLE_MAPPING = 8,
    FL_TROUBLE_LOST = 16,
    FL_TROUBLE_STALL = 32
} fl_trouble;

typedef struct fl_cache_client {
    fl_environment *environment;
    int port;
    fl_open_request request;
    fl_open_reply grant;
    atomic_bool lost;

    /* Valid between fl_cache_hold() and fl_cache_release(). */
    fl_index *index;
    int volumes[FL_VOLUMES]; /* The spill file's is -1 if this job has no use for one. */
    const unsigned char *_Atomic windows[FL_SLABS][FL_WINDOWS];

    atomic_int holds;
    atomic_uint troubles;
    atomic_bool was_refused[FL_TIERS], cannot_write[FL_TIERS];
    uint64_t largest_file; /* Writing past it would raise SIGXFSZ. */

    int socket;
    pthread_mutex_t call_lock;
    bool reply_is_due, server_is_stalled; /* Under the call lock. */
    pthread_t watcher;
    atomic_bool closing;
    unsigned fork_generation;
} fl_cache_client;

/*
 * Open a cache, starting the server if the session is the default one. The client lives in the environment's
 * arena. If the job can only go on without its cache, this warns and returns FL_OK with no client.
 */
FL_NODISCARD fl_status fl_cache_open(int port, const fl_open_request *request, fl_environment *environment,
                                     fl_cache_client **out, fl_error *err);

/*
 * Keep the mappings valid until fl_cache_release(); false if they are gone. Once the cache is lost, the last
 * release unmaps it, so that its memory is freed while the job goes on.
 */
bool fl_cache_hold(fl_cache_client *client);
void fl_cache_release(void *object); /* The client; it serves as an arena's cleanup. */

/* Warn that the cache is gone, and stop using it. `number` is an errno value. Needs a hold. */
void fl_cache_lose(fl_cache_client *client, int number);

static inline bool fl_cache_is_lost(const fl_cache_client *client)
{
    return atomic_load_explicit(&client->lost, memory_order_relaxed);
}

/* True the first time that a trouble is met, when the caller is to warn of it. */
static inline bool fl_cache_is_news(fl_cache_client *client, fl_trouble trouble)
{
    return !(atomic_fetch_or(&client->troubles, trouble) & trouble);
}

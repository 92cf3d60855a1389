/* One job's connection to one cache, and the lifetime of what it has mapped. */
#pragma once

#include <pthread.h>

#include "cache/cards.h"
#include "cache/checksum.h"
#include "cache/connection.h"
#include "model/environment.h"

/* A slab is mapped as it grows, in windows that all start at its beginning and double in size. */
#define FL_FIRST_WINDOW_BITS 24
#define FL_WINDOWS 21

/* What a job is warned of, once each. */
typedef enum fl_trouble {
    FL_TROUBLE_MEMORY_FULL = 1,
    FL_TROUBLE_DISK_FULL = 2,
    FL_TROUBLE_DAMAGE = 4,
    FL_TROUBLE_MAPPING = 8,
    FL_TROUBLE_LOSS = 16,
    FL_TROUBLE_STALL = 32
} fl_trouble;

typedef enum fl_loss {
    FL_NO_LOSS,
    FL_LOSS_GONE,
    FL_LOSS_SILENT,
    FL_LOSS_STOPPED,
    FL_LOSS_SESSION, /* From here on it was meant, and the job does not come back. */
    FL_LOSS_CACHE,
    FL_LOSS_CANCELLED
} fl_loss;

typedef struct fl_cache_client {
    _Atomic fl_loss loss;

    /* Valid for a worker that has joined. */
    fl_cards cards;
    fl_shelf *shelf;
    fl_desk *desks;
    int volumes[FL_VOLUMES]; /* The spill file's is -1 if this job has no use for one. */
    const unsigned char *_Atomic windows[FL_SLABS][FL_WINDOWS];

    fl_environment *environment;
    int port;
    unsigned desk_count;
    fl_open_reply grant;
    atomic_int holds; /* Once the cache is lost, the last release frees its memory while the job goes on. */
    atomic_uint troubles;
    atomic_bool was_refused[FL_TIERS], cannot_write[FL_TIERS];
    uint64_t largest_file; /* Writing past it would raise SIGXFSZ. */

    int socket;
    pthread_mutex_t call_lock;
    bool reply_is_due, server_is_stalled; /* Under the call lock. */
    pthread_t watcher;
    bool has_watcher;
    unsigned fork_generation;
    struct fl_cache_client *earlier;
} fl_cache_client;

/* From the reply that granted `request`. It takes over the socket, even on failure. */
FL_NODISCARD fl_status fl_cache_client_create(int port, int socket, const fl_open_request *request,
                                              fl_reply *reply, fl_environment *environment,
                                              fl_cache_client **out, fl_error *err);

/* End its thread. Workers that have joined may go on until they leave. */
void fl_cache_client_end(fl_cache_client *client);

void fl_cache_client_free(fl_cache_client *client);

/* One worker's. A zeroed one has not joined. */
typedef struct fl_cache_user {
    fl_cache_client *client;
    fl_desk *desk;
    size_t resets; /* The scratch's, when the pins in use were set. */
    int pins_used;
    unsigned usual_desk;
    uint64_t unreported_hits;
    uint64_t hints; /* Since a record was last found not to be in the page cache. */
    fl_checksummer checksummer;
} fl_cache_user;

/* Take a desk, and keep the mappings valid until fl_cache_leave(). False if they are gone. */
bool fl_cache_join(fl_cache_user *user, fl_cache_client *client);

/* No row that it has read may be in use. It need not have joined. */
void fl_cache_leave(fl_cache_user *user);

/* Report its hits, and show the server that the cache is being read. */
void fl_cache_note_use(fl_cache_user *user);

/* Stop using the cache. `number` is an errno value. Only for a worker that has joined. */
void fl_cache_lose(fl_cache_client *client, int number);

static inline bool fl_cache_is_lost(const fl_cache_client *client)
{
    return atomic_load_explicit(&client->loss, memory_order_relaxed) != FL_NO_LOSS;
}

/* True the first time that a trouble is met, when the caller is to warn of it. */
static inline bool fl_cache_is_news(fl_cache_client *client, fl_trouble trouble)
{
    return !(atomic_fetch_or(&client->troubles, trouble) & trouble);
}

#include "pipeline/stages/cache.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cache/connection.h"
#include "cache/index.h"
#include "cache/machine_memory.h"
#include "cache/records.h"
#include "cache/row_format.h"

#define HITS_PER_REPORT 256

typedef struct cache_params {
    int64_t session_id, port, size;
    bool spilling;
} cache_params;

typedef struct cache_source {
    fl_source base;
    fl_cache_client *client; /* NULL if the job runs without its cache. */
} cache_source;

/* One worker's. */
typedef struct cache_worker {
    fl_cache_client *client; /* Set while this worker has a hold. */
    uint64_t unreported_hits;
    fl_checksummer checksummer;
    bool found_no_room; /* For its last row. A claim would then only keep others waiting for nothing. */
} cache_worker;

static void report_hits(cache_worker *worker)
{
    atomic_fetch_add_explicit(&worker->client->index->hits, worker->unreported_hits, memory_order_relaxed);
    worker->unreported_hits = 0;
}

static void finish_worker(void *local)
{
    cache_worker *worker = local;
    fl_checksummer_free(&worker->checksummer);
    if (worker->client) {
        report_hits(worker);
        fl_cache_release(worker->client);
    }
}

/* The calling worker's state, with a hold; NULL if it must do without the cache. */
static cache_worker *join(fl_source *source, fl_context *context)
{
    fl_cache_client *client = ((cache_source *)source)->client;
    cache_worker *worker = client ? fl_context_local(context, source, sizeof *worker, finish_worker) : NULL;
    if (!worker)
        return NULL;
    if (!fl_cache_is_lost(client)) {
        if (!worker->client && fl_cache_hold(client))
            worker->client = client;
        return worker->client ? worker : NULL;
    }
    /* Rows handed out since the scratch was last reset may point into the mappings, so it gets the hold. */
    if (worker->client && fl_cache_hold(client) &&
        fl_arena_on_free(&context->scratch, fl_cache_release, client, NULL) == FL_OK) {
        fl_cache_release(client);
        worker->client = NULL;
    }
    return NULL;
}

typedef enum lookup {
    HIT,
    DAMAGED,    /* The entry must be replaced. */
    UNAVAILABLE /* Only to this process. */
} lookup;

static lookup unread(const fl_arena *scratch)
{
    return scratch->failed ? UNAVAILABLE : DAMAGED;
}

static lookup read_memory(const fl_schema *schema, fl_cache_client *client, fl_entry entry, fl_arena *scratch,
                          fl_row *row)
{
    fl_bytes bytes = fl_cache_read_memory(client, entry);
    if (!bytes.data)
        return client->troubles & FL_TROUBLE_MAPPING ? UNAVAILABLE : DAMAGED;
    return fl_row_decode(schema, bytes.data, bytes.size, scratch, row->columns) ? HIT : unread(scratch);
}

static lookup read_disk(const fl_schema *schema, cache_worker *worker, fl_entry entry, fl_arena *scratch,
                        fl_row *row)
{
    fl_cache_client *client = worker->client;
    if (client->volumes[FL_DISK] < 0)
        return UNAVAILABLE;
    bool promotes = fl_cache_may_promote(client, entry);
    if (!promotes && fl_cache_read_disk_in_place(client, entry, schema, row, &worker->checksummer, scratch))
        return HIT;
    const fl_spill_record *record = fl_cache_read_disk(client, row->index, entry, scratch);
    if (!record)
        return unread(scratch);
    if (promotes)
        fl_cache_promote(client, row->index, entry, record);
    return fl_row_decode(schema, record->bytes, record->size, scratch, row->columns) ? HIT : unread(scratch);
}

static lookup read_row(fl_source *source, cache_worker *worker, fl_entry entry, fl_context *context,
                       fl_row *row)
{
    bool in_memory = fl_entry_state_of(entry) == FL_ENTRY_IN_MEMORY;
    lookup result = in_memory ? read_memory(&source->schema, worker->client, entry, &context->scratch, row)
                              : read_disk(&source->schema, worker, entry, &context->scratch, row);
    if (result != HIT)
        return result;

    context->counters[in_memory ? FL_COUNT_MEMORY_HITS : FL_COUNT_DISK_HITS]++;
    if (++worker->unreported_hits == HITS_PER_REPORT)
        report_hits(worker);
    return HIT;
}

/* `worker` may be NULL, and `claim` empty. */
static fl_status compute_row(fl_source *source, cache_worker *worker, fl_entry claim,
                             const fl_request *request, fl_context *context, fl_row *row)
{
    fl_status status = fl_source_get(source->inner, request, context, row);
    context->counters[FL_COUNT_MISSES] += status == FL_OK;
    if (!worker)
        return status;
    fl_index *index = worker->client->index;
    int64_t number = request->place.index;
    if (status == FL_OK) {
        atomic_fetch_add_explicit(&index->misses, 1, memory_order_relaxed);
        if (!row->changed && !fl_entry_is_stored(fl_index_get(index, number)))
            worker->found_no_room = !fl_cache_store(worker->client, number, &source->schema, row,
                                                    &worker->checksummer, &context->scratch);
    }
    if (claim != FL_ENTRY_EMPTY)
        fl_index_release(index, number, claim);
    return status;
}

static bool await_row(fl_cache_client *client, int64_t number, fl_entry claim, fl_probe *probe)
{
    fl_visit visit = FL_VISIT_BEGIN(probe, probe->profile->peer_wait);
    bool has_waited = fl_index_await(client->index, number, claim, client->grant.owner);
    fl_visit_end(probe, visit);
    return has_waited;
}

static fl_status cache_get(fl_source *source, const fl_request *request, fl_context *context, fl_row *row)
{
    if (request->wanted)
        return fl_source_get(source->inner, request, context, row);
    int64_t number = request->place.index;
    cache_worker *worker;
    while ((worker = join(source, context))) {
        fl_cache_client *client = worker->client;
        fl_entry entry = fl_index_get(client->index, number);
        if (fl_entry_is_stored(entry)) {
            fl_place place = request->place;
            fl_source *reader = fl_source_resolve(source->inner, &place);
            if (reader->may_be_outdated && !reader->reader->is_current(reader, place.index))
                break;
            fl_status status = fl_row_begin(source, request, context, row);
            if (status != FL_OK)
                return status;
            lookup result = read_row(source, worker, entry, context, row);
            if (result == HIT) {
                row->origin = reader;
                row->index = place.index;
                return FL_OK;
            }
            if (result == UNAVAILABLE)
                break;
        } else if (entry == FL_ENTRY_EMPTY && worker->found_no_room) {
            break;
        } else if (fl_entry_state_of(entry) == FL_ENTRY_CLAIMED &&
                   await_row(client, number, entry, context->probe)) {
            if (client->environment->cancelled)
                return fl_fail(&context->error, FL_ERR_CANCELLED, "cancelled");
            continue;
        }
        fl_entry claim = fl_claim_new(client->grant.owner);
        if (fl_index_replace(client->index, number, entry, claim))
            return compute_row(source, worker, claim, request, context, row);
    }
    return compute_row(source, worker, FL_ENTRY_EMPTY, request, context, row);
}

static void cache_hint(fl_source *source, fl_place place, fl_context *context)
{
    const cache_worker *worker = join(source, context);
    fl_entry entry = worker ? fl_index_get(worker->client->index, place.index) : FL_ENTRY_EMPTY;
    if (!worker || entry == FL_ENTRY_EMPTY)
        fl_source_hint(source->inner, place, context);
    else if (fl_entry_state_of(entry) == FL_ENTRY_ON_DISK && worker->client->volumes[FL_DISK] >= 0)
        fl_cache_hint_disk(worker->client, entry);
}

static const fl_source_methods cache_methods = { .get = cache_get, .hint = cache_hint };

static fl_status choose_port(const cache_params *params, int *port, fl_error *err)
{
    *port = (int)params->port;
    return *port ? FL_OK : fl_default_port(port, err);
}

fl_status fl_cache_stage_open(const void *stage_params, fl_source *inner, const fl_cache_identity *identity,
                              fl_environment *environment, uint32_t *id, fl_source **out, fl_error *err)
{
    const cache_params *params = stage_params;
    fl_open_request request = {
        .fingerprint = identity->fingerprint,
        .family = identity->family,
        .memory_limit = (uint64_t)params->size << 20,
        .session = (uint32_t)params->session_id,
        .spilling = params->spilling,
    };
    if (!fl_hash_equal(environment->refusals, (fl_hash){ 0 })) {
        fl_hash_bytes(&request.fingerprint, &environment->refusals, sizeof environment->refusals);
        fl_hash_bytes(&request.family, &environment->refusals, sizeof environment->refusals);
    }
    int port;
    fl_status status = choose_port(params, &port, err);
    if (status == FL_OK)
        status = fl_source_reach(inner, FL_ENDLESS, &request.rows, err);
    if (status != FL_OK)
        return status;
    if (request.rows > FL_MAX_CACHE_ROWS)
        return fl_fail(err, FL_ERR_JOB, "a cache holds at most 2^40 rows; put it before what repeats them");
    fl_row_format_hash(&inner->schema, &request.fingerprint);
    fl_hash_number(&request.fingerprint, request.rows);
    *id = fl_cache_id(request.fingerprint);
    fl_source_name(inner, request.label, sizeof request.label);

    cache_source *cache = fl_arena_new(&environment->arena, 1, sizeof *cache);
    if (!cache)
        return fl_fail_memory(err);
    status = fl_cache_open(port, &request, environment, &cache->client, err);
    if (status != FL_OK)
        return status;
    cache->base = fl_source_wrapping(inner, &cache_methods);
    bool spills = cache->client && cache->client->volumes[FL_DISK] >= 0;
    cache->base.wants_hints |= spills;
    environment->hint_demand += spills;
    *out = &cache->base;
    return FL_OK;
}

static fl_report *running_server(const cache_params *params)
{
    fl_deadline deadline = fl_deadline_in(FL_CALL_TIMEOUT, NULL);
    fl_runtime_files files;
    fl_report *report = NULL;
    int port, fd;
    if (choose_port(params, &port, NULL) == FL_OK && fl_runtime_files_find(port, &files, NULL) == FL_OK &&
        fl_connect(&files, deadline, &fd) == 0) {
        fl_reply reply;
        if (fl_call_server(fd, FL_REQUEST_REPORT, NULL, 0, deadline, &reply) == 0)
            report = fl_reply_take_report(&reply);
        fl_reply_free(&reply);
        close(fd);
    }
    return report;
}

static uint64_t room_for(const cache_params *params, bool must_be_free)
{
    fl_machine_memory machine = fl_machine_memory_read("");
    fl_report *server = running_server(params);
    uint64_t allowed =
        server ? server->memory_allowed : (uint64_t)((double)machine.total * FL_DEFAULT_MEMORY_RATIO);
    uint64_t capacity =
        must_be_free ? FL_MIN(allowed, machine.spare + (server ? server->memory_reserved : 0)) : allowed;
    free(server);
    return params->size ? FL_MIN(capacity, (uint64_t)params->size << 20) : capacity;
}

uint64_t fl_cache_stage_budget(const void *params)
{
    return room_for(params, false);
}

uint64_t fl_cache_stage_capacity(const void *params)
{
    return room_for(params, true);
}

const fl_def fl_stage_cache = {
    .role = FL_ROLE_CACHE,
    .name = "cache",
    .summary = "Keep the rows so far in memory that every process of this user on the machine shares.",
    .params =
        (const fl_param[]){
            FL_PARAM(INT, cache_params, session_id, .min = 1, .max = UINT32_MAX,
                     .help = "From `cache_admin -g`. Without it: the default session, on a server started "
                             "on demand."),
            FL_PARAM(INT, cache_params, port, .min = FL_MIN_PORT, .max = FL_MAX_PORT,
                     .help = "Names the server. Without it: MS_CACHE_PORT, or 50052."),
            FL_PARAM(INT, cache_params, size, .min = 0, .max = 1e12, .preset = "0",
                     .help = "This cache's memory limit in MiB; 0 leaves it to the server."),
            FL_PARAM(BOOL, cache_params, spilling, .preset = "false",
                     .help = "Put the rows that do not fit in memory in the server's spill directory."),
            { 0 },
        },
};

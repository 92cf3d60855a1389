#include "pipeline/stages/cache.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cache/machine_memory.h"
#include "cache/row_format.h"
#include "model/snapshot.h"
#include "pipeline/stages/cached.h"

/* For threads other than the workers, such as a regroup stage's. */
#define SPARE_DESKS 48

typedef struct cache_params {
    int64_t session_id, port, size;
    bool spilling;
} cache_params;

typedef struct cache_stage {
    fl_cached cached;
    fl_hash steps;
} cache_stage;

static fl_status choose_port(const cache_params *params, int *port, fl_error *err)
{
    *port = (int)params->port;
    return *port ? FL_OK : fl_default_port(port, err);
}

static void add_refusals(const fl_environment *environment, fl_hash *hash)
{
    if (!fl_hash_equal(environment->refusals, (fl_hash){ 0 }))
        fl_hash_bytes(hash, &environment->refusals, sizeof environment->refusals);
}

static fl_hash fingerprint_of(const cache_stage *self, fl_identity kind, const fl_environment *environment)
{
    const fl_cache_keys *keys = &self->cached.keys;
    fl_hash hash = self->steps;
    fl_source_identity(keys->inner, kind, &hash);
    add_refusals(environment, &hash);
    fl_row_format_hash(&keys->inner->schema, &hash);
    fl_hash_number(&hash, keys->rows);
    return hash;
}

static void give_evidence(void *giver, fl_evidence_wanted wanted, fl_evidence *evidence, uint64_t *stamps)
{
    const cache_stage *self = giver;
    const fl_environment *environment = self->cached.link.environment;
    if (wanted.former)
        evidence->former = fingerprint_of(self, FL_IDENTITY_STAMPS, environment);
    /* Each sample is a request, and of rows in blocks one for a whole block. */
    bool is_remote = environment->reads_remotely;
    fl_cache_keys_gather(&self->cached.keys, FL_MAX(environment->workers, is_remote ? FL_MAX_SAMPLES : 1),
                         wanted.samples && !(is_remote && self->cached.keys.beneath->in_blocks), evidence,
                         stamps);
}

/* The ops go by the columns' names, and the records by their types. */
static fl_status add_columns(const fl_cache_keys *keys, fl_arena *arena, fl_hash *kin, fl_error *err)
{
    const fl_schema *in = &keys->beneath->schema;
    for (int slot = 0; slot < in->count; slot++)
        fl_hash_text(kin, in->columns[slot].name);
    fl_column *columns = fl_arena_new(arena, (size_t)keys->inner->schema.count, sizeof *columns);
    if (!columns)
        return fl_fail_memory(err);
    fl_schema stored = fl_cache_keys_schema(keys, &(fl_widths){ 0 }, columns);
    fl_row_format_hash(&stored, kin);
    return FL_OK;
}

static fl_status describe(cache_stage *self, const cache_params *params, const fl_cache_identity *identity,
                          fl_environment *environment, fl_error *err)
{
    fl_cache_keys *keys = &self->cached.keys;
    fl_open_request *request = &self->cached.link.request;
    keys->fingerprint = fingerprint_of(self, FL_IDENTITY_CONTENT, environment);
    *request = (fl_open_request){
        .fingerprint = keys->fingerprint,
        .family = identity->family,
        .rows = keys->rows,
        .memory_limit = (uint64_t)params->size << 20,
        .session = (uint32_t)params->session_id,
        .spilling = params->spilling,
        .kin = identity->kin,
        .job = (uintptr_t)environment,
        .desks = (uint32_t)environment->workers + SPARE_DESKS,
        .widths = fl_cache_keys_widths(keys),
        .steps = identity->notes,
    };
    add_refusals(environment, &request->family);
    add_refusals(environment, &request->kin);
    fl_source_name(keys->inner, request->label, sizeof request->label);
    return add_columns(keys, &environment->arena, &request->kin, err);
}

fl_status fl_cache_stage_open(const void *stage_params, fl_source *inner, const fl_cache_identity *identity,
                              fl_environment *environment, uint32_t *id, fl_source **out, fl_error *err)
{
    const cache_params *params = stage_params;
    cache_stage *self = fl_arena_new(&environment->arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    fl_cached *cached = &self->cached;
    fl_cache_link *link = &cached->link;
    self->steps = identity->steps;
    cached->source = fl_source_wrapping(inner, &fl_cached_methods);
    cached->keys.inner = inner;
    *link = (fl_cache_link){ .environment = environment, .give_evidence = give_evidence, .giver = self };
    fl_status status = choose_port(params, &link->port, err);
    if (status == FL_OK)
        status = fl_source_reach(inner, FL_ENDLESS, &cached->keys.rows, err);
    if (status == FL_OK && cached->keys.rows > FL_MAX_CACHE_ROWS)
        return fl_fail(err, FL_ERR_JOB, "a cache holds at most 2^40 rows; put it before what repeats them");
    if (status == FL_OK)
        status = fl_cache_keys_plan(&cached->keys, &identity->ops, &environment->arena, err);
    if (status == FL_OK)
        status = describe(self, params, identity, environment, err);
    if (status == FL_OK)
        status = fl_arena_on_free(&environment->arena, fl_cached_free, cached, err);
    uint64_t setup = (uint64_t)params->session_id << 32 | (uint64_t)link->port << 1 | params->spilling;
    link->openings = fl_snapshot_memo(environment->snapshot, setup);
    link->told = fl_snapshot_memo(environment->snapshot, ~setup);
    if (status == FL_OK)
        status = fl_cache_link_open(link, err);
    if (status != FL_OK)
        return status;
    bool spills = params->spilling || (link->client && link->client->volumes[FL_DISK] >= 0);
    cached->source.wants_hints |= spills;
    environment->hint_demand += spills;
    *id = fl_cache_id(link->request.fingerprint);
    *out = &cached->source;
    return FL_OK;
}

/* False if no server runs, or it fails. Free the reply either way. */
static bool ask_running_server(const cache_params *params, fl_request_kind kind, const void *body,
                               size_t size, fl_reply *reply)
{
    fl_deadline deadline = fl_deadline_in(FL_CALL_TIMEOUT, NULL);
    fl_runtime_files files;
    int port, fd;
    *reply = (fl_reply){ 0 };
    if (choose_port(params, &port, NULL) != FL_OK || fl_runtime_files_find(port, &files, NULL) != FL_OK ||
        fl_connect(&files, deadline, &fd) != 0)
        return false;
    bool has_answered = fl_call_server(fd, kind, body, size, deadline, reply) == 0;
    close(fd);
    return has_answered;
}

void fl_cache_stage_drop(const void *params, uint32_t id)
{
    fl_reply reply;
    ask_running_server(params, FL_REQUEST_DROP, &id, sizeof id, &reply);
    fl_reply_free(&reply);
}

static fl_report *running_server(const cache_params *params)
{
    fl_reply reply;
    fl_report *report =
        ask_running_server(params, FL_REQUEST_REPORT, NULL, 0, &reply) ? fl_reply_take_report(&reply) : NULL;
    fl_reply_free(&reply);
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

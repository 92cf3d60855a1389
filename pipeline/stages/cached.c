#include "pipeline/stages/cached.h"

#include <stdlib.h>
#include <string.h>

#include "cache/records.h"
#include "cache/row_format.h"
#include "storage/read_ahead.h"

enum {
    HITS_PER_REPORT = 256,
    VAIN_SEARCHES_WARNED_OF = 32
};

/* One worker's. */
typedef struct worker {
    fl_cache_user user;
    bool found_no_room; /* For its last row. A claim would then only keep others waiting for nothing. */
    const fl_cache_client *schema_is_of;
    fl_schema schema; /* Of the records. */
    fl_column columns[];
} worker;

static void rest_worker(void *local)
{
    fl_cache_leave(&((worker *)local)->user);
}

static void finish_worker(void *local)
{
    rest_worker(local);
    fl_checksummer_free(&((worker *)local)->user.checksummer);
}

__attribute__((noinline)) static worker *join_anew(fl_cached *self, worker *own, const fl_arena *scratch)
{
    fl_cache_user *user = &own->user;
    /* Rows handed out since the scratch was last reset may point into the lost cache. */
    if (user->client && user->pins_used > 0 && user->resets == scratch->resets)
        return NULL;
    fl_cache_leave(user);
    fl_cache_client *client = self->link.client;
    if (!client || fl_cache_is_lost(client))
        client = fl_cache_link_mend(&self->link);
    if (!client || !fl_cache_join(user, client))
        return NULL;
    fl_context_on_rest(own, rest_worker);
    if (own->schema_is_of != client)
        own->schema = fl_cache_keys_schema(&self->keys, &client->grant.widths, own->columns);
    own->schema_is_of = client;
    return own;
}

/* The calling worker's state, once it has joined; NULL if it must do without the cache. */
static worker *join(fl_cached *self, fl_context *context)
{
    size_t size = sizeof(worker) + (size_t)self->source.schema.count * sizeof(fl_column);
    worker *own = fl_context_local(context, self, size, finish_worker);
    if (!own || (own->user.client && !fl_cache_is_lost(own->user.client)))
        return own;
    return join_anew(self, own, &context->scratch);
}

/* One request on its way through the cache. */
typedef struct errand {
    fl_cached *cached;
    const fl_request *request;
    fl_context *context;
    fl_row *row;
    worker *worker; /* NULL without the cache. */
    fl_source *reader;
    fl_place place; /* In the reader. */
    fl_status status;

    /* Once `content` is not 0: */
    uint64_t content;
    bool is_proven;
    fl_row *read;
} errand;

typedef enum lookup {
    DONE,       /* With a hit, or with a failure in `status`. */
    MOVED,      /* The entry is to be looked at again. */
    USELESS,    /* It must be replaced. */
    UNAVAILABLE /* Only to this process. */
} lookup;

static lookup unread(const fl_arena *scratch)
{
    return scratch->failed ? UNAVAILABLE : USELESS;
}

static inline lookup read_memory(const errand *e, int64_t number, fl_entry entry)
{
    fl_cache_client *client = e->worker->user.client;
    fl_arena *scratch = &e->context->scratch;
    fl_bytes bytes = fl_cache_read_memory(&e->worker->user, number, entry, scratch);
    if (bytes.data)
        return fl_row_decode(&e->worker->schema, bytes.data, bytes.size, scratch, e->row->columns)
                   ? DONE
                   : unread(scratch);
    if (!bytes.has_moved)
        return client->troubles & FL_TROUBLE_MAPPING ? UNAVAILABLE : unread(scratch);
    if (client->cards.index->retirement != FL_IN_SERVICE)
        return UNAVAILABLE;
    if (fl_entry_is_sunk(client->shelf, entry))
        fl_cards_demote(&client->cards, number, entry);
    return MOVED;
}

static lookup read_disk(const errand *e, int64_t number, fl_entry entry)
{
    fl_cache_user *user = &e->worker->user;
    fl_cache_client *client = user->client;
    fl_arena *scratch = &e->context->scratch;
    if (client->volumes[FL_DISK] < 0)
        return UNAVAILABLE;
    fl_card card = fl_cards_get(&client->cards, number);
    if (card.entry != entry)
        return MOVED;
    bool promotes = number < client->cards.rows && fl_cache_may_promote(client, entry);
    /* The slots may hold what has been read, which a damaged record must not spoil. */
    if (!promotes && !e->content &&
        fl_cache_read_disk_in_place(user, card, &e->worker->schema, e->row, scratch))
        return DONE;
    const fl_spill_record *record = fl_cache_read_disk(client, card, scratch);
    if (!record)
        return unread(scratch);
    if (promotes)
        fl_cache_promote(user, number, card, record);
    return fl_row_decode(&e->worker->schema, record->bytes, record->size, scratch, e->row->columns)
               ? DONE
               : unread(scratch);
}

/* `number` is the row's own, or a spare's. */
__attribute__((always_inline)) static inline lookup serve(errand *e, int64_t number, fl_entry entry)
{
    fl_cache_user *user = &e->worker->user;
    if ((e->status = fl_row_begin(&e->cached->source, e->request, e->context, e->row)) != FL_OK)
        return DONE;
    bool in_memory = fl_entry_state_of(entry) == FL_ENTRY_IN_MEMORY;
    lookup result = in_memory ? read_memory(e, number, entry) : read_disk(e, number, entry);
    if (result != DONE)
        return result;
    e->row->origin = e->reader;
    e->row->index = e->place.index;
    e->context->counters[in_memory ? FL_COUNT_MEMORY_HITS : FL_COUNT_DISK_HITS]++;
    if (++user->unreported_hits == HITS_PER_REPORT)
        fl_cache_note_use(user);
    if (user->client->grant.is_heir && e->cached->keys.origins)
        e->status = fl_cache_keys_carry(&e->cached->keys, e->request, e->context, e->row);
    return DONE;
}

/* Read the row beneath the ops, unless that has been done. False, with a `status`, if it cannot be. */
static bool read_source(errand *e, bool wants_proof)
{
    if (e->content)
        return true;
    const fl_reader *methods = e->reader->reader;
    e->is_proven = !methods->is_proven || (wants_proof && methods->is_proven(e->reader, e->place.index));
    fl_request request = *e->request;
    request.place = e->place;
    request.slots = e->reader == e->cached->source.inner ? request.slots : NULL;
    e->status = fl_source_get(e->reader, &request, e->context, e->read);
    if (e->status != FL_OK)
        return false;
    e->is_proven &= !e->read->changed;
    e->content = fl_cache_key_content(&e->cached->keys, e->request->place.index, e->read);
    return true;
}

/* If memory for this runs out, the row is only read again. */
static void confirm(const errand *e)
{
    _Atomic uint64_t *table = e->cached->confirmed, *earlier = NULL;
    if (!table && (table = calloc((size_t)e->cached->keys.rows, sizeof *table)) &&
        !atomic_compare_exchange_strong(&e->cached->confirmed, &earlier, table)) {
        free(table);
        table = earlier;
    }
    if (table)
        atomic_store_explicit(&table[e->request->place.index], e->content, memory_order_relaxed);
}

/* For a row whose stamps prove nothing, or may be out of date. While they stay, its content is compared once
 * in a job. */
static lookup check_and_serve(errand *e, fl_entry entry)
{
    int64_t number = e->request->place.index;
    fl_cache_client *client = e->worker->user.client;
    bool is_current = !e->reader->may_be_outdated || e->reader->reader->is_current(e->reader, e->place.index);
    if (is_current && !(entry & FL_ENTRY_UNPROVEN))
        return serve(e, number, entry);
    fl_card card = fl_cards_get(&client->cards, number);
    if (card.entry != entry)
        return MOVED;
    const _Atomic uint64_t *confirmed = e->cached->confirmed;
    if (is_current && confirmed && confirmed[number] == card.content && card.content != 0)
        return serve(e, number, entry);
    if (!read_source(e, true))
        return DONE;
    if (e->content != card.content)
        return e->read->changed || !(entry & FL_ENTRY_UNPROVEN) ? UNAVAILABLE : USELESS;
    if (!e->is_proven || !(entry & FL_ENTRY_UNPROVEN)) {
        if (is_current)
            confirm(e);
        return serve(e, number, entry);
    }
    fl_cache_prove(client, number, card);
    return MOVED;
}

static fl_card new_card(const errand *e)
{
    if (!e->is_proven)
        confirm(e);
    return (fl_card){ e->is_proven ? 0 : FL_ENTRY_UNPROVEN, e->content,
                      fl_cache_key_stamp(&e->cached->keys, e->request->place.index) };
}

static void note_vain_search(fl_cached *self, const fl_cards *cards)
{
    int64_t enough = FL_MIN(cards->rows, VAIN_SEARCHES_WARNED_OF);
    if (2 * cards->spares > cards->rows && enough > 8 && self->vain_searches < enough &&
        ++self->vain_searches == enough && cards->index->adopted == 0)
        fl_warn(self->link.environment,
                "the cache of %s is filled anew, since most of its files, or labels that a step before the "
                "cache reads, have changed",
                self->link.request.label);
}

/* An earlier cache may have had this content under other stamps. */
static bool adopt(errand *e)
{
    fl_cache_client *client = e->worker->user.client;
    for (int64_t spare; (spare = fl_cards_find_spare(&client->cards, e->content)) >= 0;) {
        fl_entry entry = fl_index_get(client->cards.index, spare);
        lookup result = fl_entry_is_stored(entry) ? serve(e, spare, entry) : MOVED;
        if (result == MOVED)
            continue;
        if (result == DONE && e->status == FL_OK) {
            fl_card card = new_card(e);
            card.entry |= entry & ~FL_ENTRY_UNPROVEN;
            fl_cache_adopt(client, spare, e->request->place.index, card);
        }
        return result == DONE;
    }
    note_vain_search(e->cached, &client->cards);
    return false;
}

/* A carried column of another width than the records' is stored blank. NULL when memory runs out. */
static const fl_row *as_stored(const errand *e, fl_row *copy)
{
    const fl_schema *schema = &e->worker->schema;
    fl_arena *scratch = &e->context->scratch;
    const fl_row *row = e->row;
    for (int slot = 0; row && slot < schema->count; slot++) {
        const fl_type *type = &schema->columns[slot].type;
        if (type->item_size == e->cached->source.schema.columns[slot].type.item_size)
            continue;
        size_t size = (size_t)row->count * sizeof(fl_tensor);
        fl_tensor *columns = fl_arena_alloc(scratch, size);
        void *blank = fl_arena_new(scratch, 1, type->item_size + 1);
        if (!columns || !blank)
            return NULL;
        memcpy(columns, row->columns, size);
        columns[slot] = (fl_tensor){ *type, blank, type->item_size };
        *copy = (fl_row){ row->count, columns };
        row = copy;
    }
    return row;
}

static void compute(errand *e)
{
    fl_request request = *e->request;
    request.read = e->content ? e->read : NULL;
    e->status = fl_source_get(e->cached->source.inner, &request, e->context, e->row);
    e->context->counters[FL_COUNT_MISSES] += e->status == FL_OK;
    if (!e->worker || e->status != FL_OK)
        return;
    fl_cache_user *user = &e->worker->user;
    fl_index *index = user->client->cards.index;
    atomic_fetch_add_explicit(&index->misses, 1, memory_order_relaxed);
    fl_cache_note_use(user);
    fl_row copy;
    const fl_row *row;
    if (e->content && !e->row->changed && !fl_entry_is_stored(fl_index_get(index, request.place.index)) &&
        (row = as_stored(e, &copy)))
        e->worker->found_no_room = !fl_cache_store(user, request.place.index, new_card(e), &e->worker->schema,
                                                   row, &e->context->scratch);
}

/* For a row that is not stored. `claim` may be empty. */
static fl_status fill(errand *e, fl_entry claim)
{
    fl_cache_client *client = e->worker->user.client;
    bool has_spares = client->cards.spares > 0;
    if (read_source(e, has_spares || !e->worker->found_no_room) && !(has_spares && adopt(e)))
        compute(e);
    if (claim != FL_ENTRY_EMPTY)
        fl_index_release(client->cards.index, e->request->place.index, claim);
    return e->status;
}

static bool await_row(fl_cache_client *client, int64_t number, fl_entry claim, fl_probe *probe)
{
    fl_visit visit = FL_VISIT_BEGIN(probe, probe->profile->peer_wait);
    bool has_waited = fl_index_await(client->cards.index, number, claim, client->grant.owner);
    fl_visit_end(probe, visit);
    return has_waited;
}

static fl_status cached_get(fl_source *source, const fl_request *request, fl_context *context, fl_row *row)
{
    if (request->wanted)
        return fl_source_get(source->inner, request, context, row);
    int64_t number = request->place.index;
    const fl_cache_client *latest =
        atomic_load_explicit(&((fl_cached *)source)->link.client, memory_order_acquire);
    if (latest)
        __builtin_prefetch(&latest->cards.index->entries[number]);
    fl_row read;
    errand e = { (fl_cached *)source, request, context, row, .place = request->place, .read = &read };
    e.reader = fl_source_resolve(e.cached->keys.beneath, &e.place);
    while ((e.worker = join(e.cached, context))) {
        fl_cache_client *client = e.worker->user.client;
        fl_entry entry = fl_index_get(client->cards.index, number);
        if (fl_entry_is_stored(entry)) {
            bool is_doubtful = (entry & FL_ENTRY_UNPROVEN) || e.reader->may_be_outdated;
            lookup result = is_doubtful ? check_and_serve(&e, entry) : serve(&e, number, entry);
            if (result == DONE)
                return e.status;
            if (result == MOVED)
                continue;
            if (result == UNAVAILABLE)
                break;
        } else if (entry == FL_ENTRY_EMPTY && e.worker->found_no_room) {
            return fill(&e, FL_ENTRY_EMPTY);
        } else if (fl_entry_state_of(entry) == FL_ENTRY_CLAIMED &&
                   await_row(client, number, entry, context->probe)) {
            if (client->environment->cancelled)
                return fl_fail(&context->error, FL_ERR_CANCELLED, "cancelled");
            continue;
        }
        fl_entry claim = fl_claim_new(client->grant.owner);
        if (fl_index_replace(client->cards.index, number, entry, claim))
            return fill(&e, claim);
    }
    compute(&e);
    return e.status;
}

static void cached_hint(fl_source *source, fl_place place, fl_context *context)
{
    fl_cached *self = (fl_cached *)source;
    worker *own = join(self, context);
    const fl_cache_client *client = own ? own->user.client : NULL;
    fl_entry entry = client ? fl_index_get(client->cards.index, place.index) : FL_ENTRY_EMPTY;
    const _Atomic uint64_t *confirmed = self->confirmed;
    if (entry == FL_ENTRY_EMPTY ||
        (fl_entry_is_stored(entry) && (entry & FL_ENTRY_UNPROVEN) && !(confirmed && confirmed[place.index])))
        fl_source_hint(source->inner, place, context);
    if (client && fl_entry_state_of(entry) == FL_ENTRY_ON_DISK && client->volumes[FL_DISK] >= 0 &&
        !fl_is_scouting())
        fl_cache_hint_disk(&own->user, entry);
}

const fl_source_methods fl_cached_methods = { .get = cached_get, .hint = cached_hint };

void fl_cached_free(void *cached)
{
    free(((fl_cached *)cached)->confirmed);
}

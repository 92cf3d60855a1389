#include "cache_server/caches.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "cache_server/desks.h"

cache *cache_find(const server *self, uint64_t session, fl_hash fingerprint)
{
    cache *found = NULL;
    for (size_t i = 0; i < self->cache_count && (!found || found->identity.is_former); i++) {
        const cache_identity *identity = &self->caches[i]->identity;
        if (identity->session == session && fl_hash_equal(identity->fingerprint, fingerprint))
            found = self->caches[i];
    }
    return found;
}

static void choose_keeper(const server *self, shelf *place)
{
    place->keeper = NULL;
    for (size_t i = 0; i < self->cache_count; i++) {
        const cache *item = self->caches[i];
        if (item->shelf == place && (item->index || place->loaded == 0) &&
            (!place->keeper || item->identity.opened > place->keeper->identity.opened))
            place->keeper = item;
    }
}

static shelf *find_shelf(const server *self, const cache_identity *identity)
{
    for (size_t i = 0; i < self->cache_count; i++) {
        shelf *place = self->caches[i]->shelf;
        if (place->session == identity->session && fl_hash_equal(place->id, identity->shelf))
            return place;
    }
    return shelf_create(identity);
}

cache *cache_add(server *self, const cache_identity *identity)
{
    cache *item = self->cache_count < FL_MAX_CACHES ? malloc(sizeof *item) : NULL;
    shelf *place = item ? find_shelf(self, identity) : NULL;
    if (!place) {
        free(item);
        return NULL;
    }
    *item = (cache){ .identity = *identity, .shelf = place, .last_used = identity->opened, .index_fd = -1 };
    item->identity.label[FL_LABEL_BYTES - 1] = '\0';
    self->caches[self->cache_count++] = item;
    place->caches++;
    choose_keeper(self, place);
    return item;
}

void cache_touch(server *self, cache *item)
{
    item->identity.opened = ++self->event_count;
    choose_keeper(self, item->shelf);
}

fl_cards cache_cards(const cache *item)
{
    const cache_identity *identity = &item->identity;
    return (fl_cards){ item->index, identity->rows, identity->spares, item->shelf->volumes[FL_DISK],
                       identity->table };
}

void cache_visit_cards(const cache *item, card_visitor *visit, void *argument)
{
    fl_cards cards = cache_cards(item);
    if (!item->index)
        spill_file_visit_cards(item, visit, argument);
    for (int64_t number = 0; item->index && number < cards.rows + cards.spares; number++)
        visit(argument, number, fl_cards_get(&cards, number));
}

static uint64_t mapped_bytes(const cache *item)
{
    return fl_index_bytes(item->identity.rows + item->identity.spares);
}

static void set_card(void *cards, int64_t number, fl_card card)
{
    fl_cards_set(cards, number, card);
}

int cache_load(server *self, cache *item)
{
    shelf *place = item->shelf;
    int number = place->loaded == 0 ? shelf_load(place) : 0;
    if (number == 0 &&
        !(item->index = make_mapped_memory("feedline-index", mapped_bytes(item), &item->index_fd)))
        number = errno;
    if (!item->index) {
        if (place->loaded == 0)
            shelf_unload(self, place);
        return number;
    }
    place->loaded++;
    choose_keeper(self, place);
    item->has_shed_spares[FL_TIER_MEMORY] = false;
    fl_cards cards = cache_cards(item);
    spill_file_visit_cards(item, set_card, &cards);
    item->first_rows = cache_stored_rows(item, FL_TIER_DISK);
    return 0;
}

void cache_unload(server *self, cache *item, fl_retirement reason)
{
    if (!item->index)
        return;
    item->index->retirement = reason;
    item->earlier_hits += item->index->hits;
    item->earlier_misses += item->index->misses;
    munmap(item->index, mapped_bytes(item));
    item->index = NULL;
    chores_add(&self->closer, item->index_fd);
    item->index_fd = -1;
    if (--item->shelf->loaded == 0) {
        desks_clear(item->shelf);
        shelf_unload(self, item->shelf);
    }
    choose_keeper(self, item->shelf);
}

shelf *cache_drop(server *self, cache *item, fl_retirement reason)
{
    cache_unload(self, item, reason);
    shelf *place = item->shelf;
    size_t number = 0;
    while (self->caches[number] != item)
        number++;
    self->caches[number] = self->caches[--self->cache_count];
    free(item);
    if (--place->caches > 0) {
        choose_keeper(self, place);
        return place;
    }
    shelf_free(self, place, reason == FL_RETIRED_STOPPED && self->options.persist);
    return NULL;
}

uint32_t cache_id(const cache *item)
{
    return fl_cache_id(item->identity.fingerprint);
}

bool cache_is_outdated(const server *self, const cache *item)
{
    for (size_t i = 0; i < self->cache_count; i++) {
        const cache_identity *other = &self->caches[i]->identity;
        if (other->opened > item->identity.opened && fl_hash_equal(other->family, item->identity.family) &&
            !fl_hash_equal(other->fingerprint, item->identity.fingerprint))
            return true;
    }
    return false;
}

uint64_t cache_index_bytes(const cache *item)
{
    return round_to_pages(mapped_bytes(item));
}

uint64_t cache_reserved_bytes(const cache *item, fl_tier tier)
{
    return (tier == FL_TIER_MEMORY && item->index ? cache_index_bytes(item) : 0) +
           (item->shelf->keeper == item ? shelf_reserved_bytes(item->shelf, tier) : 0);
}

uint64_t cache_used_bytes(const cache *item, fl_tier tier)
{
    return (tier == FL_TIER_MEMORY && item->index ? mapped_bytes(item) - sizeof(fl_index) : 0) +
           (item->shelf->keeper == item ? shelf_used_bytes(item->shelf, tier) : 0);
}

uint64_t cache_stored_rows(const cache *item, fl_tier tier)
{
    if (!item->index)
        return tier == FL_TIER_DISK ? item->resting_rows : 0;
    /* A row is counted just after its entry is set, so a count can be a little off for a moment. */
    int64_t rows = item->index->stored_rows[tier];
    return (uint64_t)FL_MAX(0, FL_MIN(rows, item->identity.rows));
}

uint64_t cache_row_bytes(const cache *item)
{
    uint64_t rows = cache_stored_rows(item, FL_TIER_MEMORY);
    if (rows > 0)
        return shelf_used_bytes(item->shelf, FL_TIER_MEMORY) / rows;
    rows = cache_stored_rows(item, FL_TIER_DISK);
    uint64_t used = shelf_used_bytes(item->shelf, FL_TIER_DISK);
    uint64_t start = sizeof(fl_spill_header) + spill_file_table(item).size;
    return rows > 0 && used > start ? (used - start) / rows : 0;
}

uint64_t total_reserved_bytes(const server *self, fl_tier tier)
{
    uint64_t bytes = tier == FL_TIER_MEMORY ? self->stream_bytes : 0;
    for (size_t i = 0; i < self->cache_count; i++)
        bytes += cache_reserved_bytes(self->caches[i], tier);
    return bytes;
}

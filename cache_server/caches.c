#include "cache_server/caches.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/files.h"
#include "cache_server/spill_file.h"

uint64_t round_to_pages(uint64_t bytes)
{
    return fl_round_up(bytes, (size_t)sysconf(_SC_PAGESIZE));
}

cache *cache_find(const server *self, uint64_t session, fl_hash fingerprint)
{
    for (size_t i = 0; i < self->cache_count; i++) {
        const cache_identity *identity = &self->caches[i]->identity;
        if (identity->session == session && fl_hash_equal(identity->fingerprint, fingerprint))
            return self->caches[i];
    }
    return NULL;
}

cache *cache_add(server *self, const cache_identity *identity)
{
    cache *item = self->cache_count < FL_MAX_CACHES ? malloc(sizeof *item) : NULL;
    if (!item)
        return NULL;
    *item = (cache){ .identity = *identity, .last_used = identity->opened, .index_fd = -1 };
    item->identity.label[FL_LABEL_BYTES - 1] = '\0';
    for (int volume = 0; volume < FL_VOLUMES; volume++)
        item->volumes[volume] = -1;
    return self->caches[self->cache_count++] = item;
}

int make_memory(const char *name, int *fd)
{
    *fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    return *fd < 0 || fcntl(*fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) != 0 ? errno : 0;
}

static void close_memory(server *self, cache *item)
{
    chores_add(&self->closer, item->index_fd);
    item->index_fd = -1;
    for (int slab = 0; slab < FL_SLABS; slab++) {
        chores_add(&self->closer, item->volumes[slab]);
        item->volumes[slab] = -1;
        item->reserved[slab] = 0;
    }
}

int cache_load(server *self, cache *item)
{
    uint64_t size = fl_index_bytes(item->identity.rows);
    int number = make_memory("feedline-index", &item->index_fd);
    for (int slab = 0; number == 0 && slab < FL_SLABS; slab++)
        number = make_memory("feedline-rows", &item->volumes[slab]);
    if (number == 0)
        number = fl_reserve_at(item->index_fd, size, 0);
    fl_index *index =
        number == 0 ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, item->index_fd, 0) : MAP_FAILED;
    if (index == MAP_FAILED) {
        number = number != 0 ? number : errno;
        close_memory(self, item);
        return number;
    }
    item->index = index;
    index->reserved[FL_DISK] = item->reserved[FL_DISK];
    /* Clients of an earlier server may still be writing anywhere in what was reserved then. */
    index->taken[FL_DISK] = FL_MAX(item->reserved[FL_DISK], spill_file_records_start(self, item));
    index->stored_rows[FL_TIER_DISK] = (int64_t)spill_file_read_entries(self, item);
    return 0;
}

void cache_unload(server *self, cache *item, fl_retirement reason)
{
    if (!item->index)
        return;
    item->index->retirement = reason;
    item->earlier_hits += item->index->hits;
    item->earlier_misses += item->index->misses;
    munmap(item->index, fl_index_bytes(item->identity.rows));
    item->index = NULL;
    close_memory(self, item);
}

void cache_drop(server *self, cache *item, fl_retirement reason)
{
    cache_unload(self, item, reason);
    if (reason == FL_RETIRED_STOPPED && self->options.persist)
        chores_add(&self->syncer, item->volumes[FL_DISK]);
    else
        spill_file_delete(self, item);
    size_t place = 0;
    while (self->caches[place] != item)
        place++;
    self->caches[place] = self->caches[--self->cache_count];
    free(item);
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

uint64_t cache_reserved_bytes(const cache *item, fl_tier tier)
{
    if (tier == FL_TIER_DISK)
        return item->reserved[FL_DISK];
    uint64_t bytes = item->index ? round_to_pages(fl_index_bytes(item->identity.rows)) : 0;
    for (int slab = 0; slab < FL_SLABS; slab++)
        bytes += item->reserved[slab];
    return bytes;
}

static uint64_t taken_bytes(const cache *item, int volume)
{
    uint64_t taken = item->index ? item->index->taken[volume] : UINT64_MAX;
    return FL_MIN(taken, item->reserved[volume]);
}

uint64_t cache_used_bytes(const cache *item, fl_tier tier)
{
    if (tier == FL_TIER_DISK)
        return taken_bytes(item, FL_DISK);
    uint64_t bytes = item->index ? fl_index_bytes(item->identity.rows) : 0;
    for (int slab = 0; slab < FL_SLABS; slab++)
        bytes += taken_bytes(item, slab);
    return bytes;
}

uint64_t cache_stored_rows(const cache *item, fl_tier tier)
{
    if (!item->index)
        return tier == FL_TIER_DISK ? item->resting_rows : 0;
    /* A row is counted just after its entry is set, so a count can be a little off for a moment. */
    int64_t rows = item->index->stored_rows[tier];
    return (uint64_t)FL_MAX(0, FL_MIN(rows, item->identity.rows));
}

uint64_t cache_row_bytes(const server *self, const cache *item)
{
    uint64_t rows = cache_stored_rows(item, FL_TIER_MEMORY);
    if (rows > 0)
        return (cache_used_bytes(item, FL_TIER_MEMORY) - fl_index_bytes(item->identity.rows)) / rows;
    rows = cache_stored_rows(item, FL_TIER_DISK);
    uint64_t used = cache_used_bytes(item, FL_TIER_DISK), start = spill_file_records_start(self, item);
    return rows > 0 && used > start ? (used - start) / rows : 0;
}

uint64_t total_reserved_bytes(const server *self, fl_tier tier)
{
    uint64_t bytes = tier == FL_TIER_MEMORY ? self->stream_bytes : 0;
    for (size_t i = 0; i < self->cache_count; i++)
        bytes += cache_reserved_bytes(self->caches[i], tier);
    return bytes;
}

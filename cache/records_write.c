#include "cache/records.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>

#include "cache/connection.h"
#include "cache/index.h"
#include "cache/row_format.h"
#include "core/files.h"

static bool has_room(const fl_index *index, unsigned store, uint64_t size)
{
    return index->taken[store] + size <= index->reserved[store];
}

static bool take(fl_index *index, fl_extent *extent)
{
    extent->offset = index->taken[extent->store];
    while (extent->offset + extent->size <= index->reserved[extent->store])
        if (atomic_compare_exchange_weak(&index->taken[extent->store], &extent->offset,
                                         extent->offset + extent->size))
            return true;
    return false;
}

/* Each job asks at least once, since the refusal carries its warning. */
static bool is_worth_asking(const fl_cache_client *client, fl_tier tier, uint64_t size)
{
    return !fl_cache_is_lost(client) && (!client->was_refused[tier] || size < client->index->refused[tier]);
}

static bool tier_may_fit(const fl_cache_client *client, fl_tier tier, uint64_t size)
{
    if (client->cannot_write[tier])
        return false;
    bool fits = is_worth_asking(client, tier, size);
    for (unsigned store = 0; !fits && store < FL_STORES; store++)
        fits = fl_tier_of_store(store) == tier && has_room(client->index, store, size);
    return fits;
}

static bool may_fit(const fl_cache_client *client, uint64_t size)
{
    return size <= FL_MAX_RECORD_BYTES &&
           (tier_may_fit(client, FL_TIER_MEMORY, size) ||
            (client->request.spilling && tier_may_fit(client, FL_TIER_DISK, sizeof(fl_spill_record) + size)));
}

static fl_trouble trouble_of(fl_tier tier)
{
    return tier == FL_TIER_DISK ? FL_TROUBLE_DISK_FULL : FL_TROUBLE_MEMORY_FULL;
}

static bool call_for_room(fl_cache_client *client, unsigned store, uint64_t size, bool matters)
{
    fl_tier tier = fl_tier_of_store(store);
    fl_reserve_request request = { store, size };
    fl_reply reply;
    int number = fl_call(client->socket, FL_REQUEST_RESERVE, &request, sizeof request,
                         fl_deadline_in(FL_CALL_TIMEOUT, &client->environment->cancelled), &reply);
    bool granted = number == 0 && reply.kind == FL_REPLY_DONE;
    if (number != 0) {
        fl_cache_lose(client, number);
    } else if (!granted) {
        client->was_refused[tier] = true;
        if (matters && fl_cache_is_news(client, trouble_of(tier)))
            fl_warn(client->environment, "%s", (const char *)reply.body);
    }
    fl_reply_free(&reply);
    return granted;
}

static bool ask_for_room(fl_cache_client *client, unsigned store, uint64_t size, bool matters)
{
    fl_tier tier = fl_tier_of_store(store);
    if (!is_worth_asking(client, tier, size))
        return false;
    pthread_mutex_lock(&client->call_lock);
    bool granted = has_room(client->index, store, size) ||
                   (is_worth_asking(client, tier, size) && call_for_room(client, store, size, matters));
    pthread_mutex_unlock(&client->call_lock);
    return granted;
}

/* `matters`: without room the row is lost, which is worth a warning. */
static bool allocate(fl_cache_client *client, fl_tier tier, uint64_t size, bool matters, fl_extent *extent)
{
    if (client->cannot_write[tier])
        return false;
    unsigned store = tier == FL_TIER_DISK ? FL_DISK : (unsigned)sched_getcpu() % FL_SEGMENTS;
    *extent = (fl_extent){ .store = store, .size = size };
    do {
        if (take(client->index, extent))
            return true;
    } while (ask_for_room(client, store, size, matters));
    for (unsigned other = 0; tier == FL_TIER_MEMORY && other < FL_SEGMENTS; other++) {
        extent->store = other;
        if (take(client->index, extent))
            return true;
    }
    return false;
}

static int write_parts(int fd, const struct iovec *parts, int count, uint64_t offset)
{
    ssize_t written = pwritev(fd, parts, count, (off_t)offset);
    /* Whatever that left is written part by part, which also finds out why. */
    size_t done = (size_t)FL_MAX(written, 0);
    int number = 0;
    for (int i = 0; number == 0 && i < count; i++) {
        size_t size = parts[i].iov_len, skipped = FL_MIN(done, size);
        number = fl_write_at(fd, (const char *)parts[i].iov_base + skipped, size - skipped, offset + skipped);
        done -= skipped;
        offset += size;
    }
    return number;
}

/* Writing through the descriptor is twice as fast as through a mapping, which can then stay read-only. */
static bool write_extent(fl_cache_client *client, fl_extent extent, const struct iovec *parts, int count)
{
    int number = extent.offset + extent.size > client->largest_file
                     ? EFBIG
                     : write_parts(client->stores[extent.store], parts, count, extent.offset);
    if (number == 0)
        return true;
    fl_tier tier = fl_tier_of_store(extent.store);
    client->cannot_write[tier] = true;
    if (fl_cache_is_news(client, trouble_of(tier)))
        fl_warn(client->environment,
                "cannot write to the cache's %s: %s; %" PRId64 " of %" PRId64 " rows are stored; %s",
                tier == FL_TIER_DISK ? "spill file" : "memory", fl_strerror(number),
                client->index->stored_rows[FL_TIER_MEMORY] + client->index->stored_rows[FL_TIER_DISK],
                client->request.rows, number == EFBIG ? "raise `ulimit -f`" : "free some space for the rest");
    return false;
}

static fl_entry write_to_disk(fl_cache_client *client, int64_t row, const fl_split_record *split,
                              fl_checksummer *checksummer)
{
    fl_extent extent;
    if (!allocate(client, FL_TIER_DISK, sizeof *split->record + split->record->size, true, &extent) ||
        !fl_spill_checksum_parts(checksummer, client->request.fingerprint, row, split->parts, FL_RECORD_PARTS,
                                 &split->record->checksum) ||
        !write_extent(client, extent, split->parts, FL_RECORD_PARTS))
        return FL_ENTRY_EMPTY;
    fl_entry entry = fl_entry_of_extent(extent);
    if (client->grant.persistent)
        write_extent(client, (fl_extent){ FL_DISK, fl_spill_entry_offset(row), sizeof entry },
                     &(struct iovec){ &entry, sizeof entry }, 1);
    return entry;
}

static fl_entry write_to_memory(fl_cache_client *client, uint64_t size, const struct iovec *parts, int count,
                                bool matters)
{
    fl_extent extent;
    bool written = allocate(client, FL_TIER_MEMORY, size, matters, &extent) &&
                   write_extent(client, extent, parts, count);
    return written ? fl_entry_of_extent(extent) : FL_ENTRY_EMPTY;
}

bool fl_cache_store(fl_cache_client *client, int64_t number, const fl_schema *schema, const fl_row *row,
                    fl_checksummer *checksummer, fl_arena *scratch)
{
    size_t size = fl_row_encoded_size(schema, row);
    fl_split_record split;
    if (!may_fit(client, size) || !fl_record_split(schema, row, size, scratch, &split))
        return false;
    fl_row_encode(schema, row, split.largest, split.record->bytes, size);
    struct iovec without_header[FL_RECORD_PARTS] = {
        { split.record->bytes, split.parts[0].iov_len - sizeof *split.record }, split.parts[1], split.parts[2]
    };
    bool spilling = client->request.spilling;
    fl_entry entry = write_to_memory(client, size, without_header, FL_RECORD_PARTS, !spilling);
    if (entry == FL_ENTRY_EMPTY && spilling)
        entry = write_to_disk(client, number, &split, checksummer);
    else if (entry != FL_ENTRY_EMPTY && client->grant.persistent)
        write_to_disk(client, number, &split, checksummer);
    if (entry != FL_ENTRY_EMPTY)
        fl_index_publish(client->index, number, entry);
    return entry != FL_ENTRY_EMPTY;
}

bool fl_cache_may_promote(const fl_cache_client *client, fl_entry entry)
{
    return client->grant.persistent && tier_may_fit(client, FL_TIER_MEMORY, fl_entry_extent(entry).size);
}

void fl_cache_promote(fl_cache_client *client, int64_t row, fl_entry entry, const fl_spill_record *record)
{
    /* The claim keeps processes that read the row together from each making a copy. */
    if (!fl_index_replace(client->index, row, entry, fl_claim_new(client->grant.owner)))
        return;
    struct iovec whole = { (void *)record->bytes, record->size };
    fl_entry copy = write_to_memory(client, record->size, &whole, 1, false);
    fl_index_publish(client->index, row, copy != FL_ENTRY_EMPTY ? copy : entry);
}

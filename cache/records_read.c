#include "cache/records.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "base/files.h"
#include "base/text.h"
#include "cache/row_format.h"

/* Linux cuts each request down to the device's read-ahead size, and this is the smallest in common use. */
#define LARGEST_HINT ((uint64_t)128 << 10)

#define HINTS_AFTER_COLD 255
#define HINTS_PER_TRIAL 8

/* Below this, a copy costs less than reading in parts. */
#define SMALLEST_IN_PLACE 8192

/* Cut to what the server has reserved, so that no entry, however wrong, leads outside its volume. */
static fl_volume_range checked_range(const fl_cache_client *client, fl_entry entry)
{
    fl_volume_range range = fl_entry_range(entry);
    uint64_t reserved = atomic_load_explicit(&client->shelf->reserved[range.volume], memory_order_relaxed);
    reserved = FL_MIN(reserved, FL_MAX_VOLUME_BYTES);
    bool plausible = range.offset < reserved && range.size <= 2 * FL_MAX_CACHED_ROW_BYTES;
    range.size = plausible ? FL_MIN(range.size, reserved - range.offset) : 0;
    return range;
}

static const unsigned char *map_window(fl_cache_client *client, unsigned slab, int window)
{
    if (client->troubles & FL_TROUBLE_MAPPING)
        return NULL;
    size_t size = (size_t)1 << (FL_FIRST_WINDOW_BITS + window);
    void *mapped = mmap(NULL, size, PROT_READ, MAP_SHARED, client->volumes[slab], 0);
    if (mapped == MAP_FAILED) {
        int number = errno;
        if (fl_cache_is_news(client, FL_TROUBLE_MAPPING))
            fl_warn(client->environment,
                    "cannot map %s of the cache: %s; those rows are computed instead; raise `ulimit -v`",
                    fl_size_text(size).text, fl_strerror(number));
        return NULL;
    }
    /* A trainer's core dump should not include the whole dataset. */
    madvise(mapped, size, MADV_DONTDUMP);
    const unsigned char *earlier = NULL;
    if (atomic_compare_exchange_strong(&client->windows[slab][window], &earlier, mapped))
        return mapped;
    munmap(mapped, size);
    return earlier;
}

static fl_bytes map_record(fl_cache_client *client, fl_entry entry)
{
    fl_volume_range range = checked_range(client, entry);
    if (range.size == 0)
        return (fl_bytes){ 0 };
    uint64_t beyond_first = (range.offset + range.size - 1) >> FL_FIRST_WINDOW_BITS;
    int window = beyond_first ? 64 - __builtin_clzll(beyond_first) : 0;
    const unsigned char *start =
        atomic_load_explicit(&client->windows[range.volume][window], memory_order_acquire);
    if (!start)
        start = map_window(client, range.volume, window);
    return start ? (fl_bytes){ start + range.offset, range.size } : (fl_bytes){ 0 };
}

/* The server changes one of these before it looks at the pins, so either it sees this pin or this sees it. */
static bool pin(const fl_cache_user *user, int which, int64_t number, fl_entry entry)
{
    const fl_cache_client *client = user->client;
    user->desk->pins[which] = entry;
    return client->cards.index->entries[number] == entry && !fl_entry_is_sunk(client->shelf, entry) &&
           client->cards.index->retirement == FL_IN_SERVICE;
}

fl_bytes fl_cache_read_memory(fl_cache_user *user, int64_t number, fl_entry entry, fl_arena *scratch)
{
    /* A row lasts until the scratch is reset. One that finds no pin of its own until then is copied. */
    int which = user->resets == scratch->resets ? user->pins_used : 0;
    user->resets = scratch->resets;
    user->pins_used = FL_MIN(which + 1, FL_READ_PINS);
    fl_bytes bytes = map_record(user->client, entry);
    /* A short row's time is mostly the wait for its first line, which then hides the pin's cost. */
    __builtin_prefetch(bytes.data);
    if (!pin(user, which, number, entry))
        return (fl_bytes){ .has_moved = true };
    if (which < FL_READ_PINS || !bytes.data)
        return bytes;
    void *copy = fl_arena_alloc(scratch, bytes.size);
    return copy ? (fl_bytes){ memcpy(copy, bytes.data, bytes.size), bytes.size } : (fl_bytes){ 0 };
}

fl_spill_record *fl_cache_read_disk(fl_cache_client *client, fl_card card, fl_arena *scratch)
{
    fl_volume_range range = checked_range(client, card.entry);
    fl_spill_record *record = fl_arena_alloc(scratch, FL_MAX(range.size, sizeof *record));
    if (!record)
        return NULL;
    size_t got;
    int number = fl_read_at(client->volumes[FL_DISK], record, range.size, range.offset, &got);
    if (number == 0 && got >= sizeof *record && record->size <= got - sizeof *record &&
        record->checksum == fl_spill_checksum(client->grant.shelf, fl_cache_place_of(client, card), record))
        return record;
    if (fl_cache_is_news(client, FL_TROUBLE_DAMAGE))
        fl_warn(client->environment,
                "the cache's spill file is damaged (%s); the rows concerned are computed again; check the "
                "disk, and that nothing else writes in the spill directory",
                number != 0 ? fl_strerror(number) : "a record is cut short or has a wrong checksum");
    return NULL;
}

bool fl_cache_read_disk_in_place(fl_cache_user *user, fl_card card, const fl_schema *schema, fl_row *row,
                                 fl_arena *scratch)
{
    const fl_cache_client *client = user->client;
    fl_entry entry = card.entry & ~FL_ENTRY_UNPROVEN;
    bool has_slots = true;
    for (int i = 0; i < row->count; i++)
        has_slots &= row->columns[i].data || row->columns[i].size == 0;
    if (!has_slots || fl_entry_range(entry).size < SMALLEST_IN_PLACE)
        return false;
    size_t size = fl_row_encoded_size(schema, row);
    fl_volume_range expected = { FL_DISK, fl_entry_range(entry).offset, sizeof(fl_spill_record) + size };
    if (size > FL_MAX_CACHED_ROW_BYTES || fl_entry_of_range(expected) != entry)
        return false;

    fl_split_record split;
    fl_tensor *found = fl_arena_alloc(scratch, (size_t)row->count * sizeof *found);
    if (!found || !fl_record_split(schema, row, size, scratch, &split) || split.largest < 0)
        return false;
    uint64_t checksum;
    bool sound =
        preadv(client->volumes[FL_DISK], split.parts, FL_RECORD_PARTS, (off_t)expected.offset) ==
            (ssize_t)expected.size &&
        fl_spill_checksum_parts(&user->checksummer, client->grant.shelf, fl_cache_place_of(client, card),
                                split.parts, FL_RECORD_PARTS, &checksum) &&
        checksum == split.record->checksum && fl_row_decode(schema, split.record->bytes, size, NULL, found);
    for (int i = 0; sound && i < row->count; i++)
        sound = fl_type_equal(&found[i].type, &row->columns[i].type);
    if (!sound)
        return false;
    found[split.largest].data = split.parts[1].iov_base;
    memcpy(row->columns, found, (size_t)row->count * sizeof *found);
    return true;
}

/* A hint for a record that is in the page cache costs a fifth of reading it. So a few are tried first. */
static bool needs_hint(fl_cache_user *user, fl_volume_range range)
{
    if (user->hints++ < HINTS_AFTER_COLD)
        return true;
    if (user->hints % HINTS_PER_TRIAL != 0)
        return false;
    struct iovec middle = { &(char){ 0 }, 1 };
    if (preadv2(user->client->volumes[FL_DISK], &middle, 1, (off_t)(range.offset + range.size / 2),
                RWF_NOWAIT) == 1)
        return false;
    user->hints = 0;
    return true;
}

void fl_cache_hint_disk(fl_cache_user *user, fl_entry entry)
{
    const fl_cache_client *client = user->client;
    fl_volume_range range = checked_range(client, entry);
    if (!needs_hint(user, range))
        return;
    for (uint64_t done = 0; done < range.size; done += LARGEST_HINT)
        posix_fadvise(client->volumes[FL_DISK], (off_t)(range.offset + done),
                      (off_t)FL_MIN(range.size - done, LARGEST_HINT), POSIX_FADV_WILLNEED);
}

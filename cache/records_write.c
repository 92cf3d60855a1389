#include "cache/records.h"

#include <errno.h>
#include <inttypes.h>

#include "base/files.h"
#include "cache/index.h"
#include "cache/room.h"
#include "cache/row_format.h"

static bool may_fit(const fl_cache_client *client, uint64_t size)
{
    return size <= FL_MAX_CACHED_ROW_BYTES &&
           (fl_cache_may_fit(client, FL_TIER_MEMORY, size) ||
            (client->grant.spilling &&
             fl_cache_may_fit(client, FL_TIER_DISK, sizeof(fl_spill_record) + size)));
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
static bool write_range(fl_cache_client *client, fl_volume_range range, const struct iovec *parts, int count)
{
    int number = range.offset + range.size > client->largest_file
                     ? EFBIG
                     : write_parts(client->volumes[range.volume], parts, count, range.offset);
    if (number == 0)
        return true;
    fl_tier tier = fl_tier_of_volume(range.volume);
    client->cannot_write[tier] = true;
    if (fl_cache_is_news(client, fl_trouble_of_tier(tier)))
        fl_warn(client->environment,
                "cannot write to the cache's %s: %s; %" PRId64 " of %" PRId64 " rows are stored; %s",
                tier == FL_TIER_DISK ? "spill file" : "memory", fl_strerror(number),
                client->cards.index->stored_rows[FL_TIER_MEMORY] +
                    client->cards.index->stored_rows[FL_TIER_DISK],
                client->cards.rows, number == EFBIG ? "raise `ulimit -f`" : "free some space for the rest");
    return false;
}

static void write_card(fl_cache_client *client, int64_t row, fl_card card)
{
    fl_card bound = fl_card_bound(card);
    if (client->cards.table)
        write_range(client, (fl_volume_range){ FL_DISK, fl_cards_offset(&client->cards, row), sizeof bound },
                    &(struct iovec){ &bound, sizeof bound }, 1);
}

/* The entry that `card` has on arrival holds only its flags. */
static fl_entry write_to_disk(fl_cache_user *user, int64_t row, fl_card card, const fl_split_record *split)
{
    fl_cache_client *client = user->client;
    fl_volume_range range;
    if (!fl_cache_allocate(user, FL_TIER_DISK, sizeof *split->record + split->record->size, true, &range))
        return FL_ENTRY_EMPTY;
    card.entry |= fl_entry_of_range(range);
    if (!fl_spill_checksum_parts(&user->checksummer, client->grant.shelf, fl_cache_place_of(client, card),
                                 split->parts, FL_RECORD_PARTS, &split->record->checksum) ||
        !write_range(client, range, split->parts, FL_RECORD_PARTS))
        return FL_ENTRY_EMPTY;
    write_card(client, row, card);
    return card.entry;
}

static fl_entry write_to_memory(fl_cache_user *user, uint64_t size, const struct iovec *parts, int count,
                                bool warns)
{
    fl_volume_range range;
    bool written = fl_cache_allocate(user, FL_TIER_MEMORY, size, warns, &range) &&
                   write_range(user->client, range, parts, count);
    return written ? fl_entry_of_range(range) : FL_ENTRY_EMPTY;
}

bool fl_cache_store(fl_cache_user *user, int64_t number, fl_card card, const fl_schema *schema,
                    const fl_row *row, fl_arena *scratch)
{
    const fl_cache_client *client = user->client;
    row = fl_row_without_padding(row, scratch);
    size_t size = row ? fl_row_encoded_size(schema, row) : SIZE_MAX;
    fl_split_record split;
    if (!may_fit(client, size) || !fl_record_split(schema, row, size, scratch, &split))
        return false;
    fl_row_encode(schema, row, split.largest, split.record->bytes, size);
    struct iovec without_header[FL_RECORD_PARTS] = {
        { split.record->bytes, split.parts[0].iov_len - sizeof *split.record }, split.parts[1], split.parts[2]
    };
    bool spilling = client->grant.spilling;
    fl_entry entry = write_to_memory(user, size, without_header, FL_RECORD_PARTS, !spilling);
    if (entry == FL_ENTRY_EMPTY && spilling)
        entry = write_to_disk(user, number, card, &split);
    else if (entry != FL_ENTRY_EMPTY && client->grant.persistent)
        write_to_disk(user, number, card, &split);
    card.entry |= entry;
    if (entry != FL_ENTRY_EMPTY)
        fl_cards_publish(&client->cards, number, card);
    return entry != FL_ENTRY_EMPTY;
}

/* Give the row the copy on disk that card `from` has, with the flags and the stamp of `card`. */
static void copy_stored_card(fl_cache_client *client, int64_t from, int64_t row, fl_card card)
{
    fl_card stored = fl_cards_stored(&client->cards, from);
    if (stored.entry == FL_ENTRY_EMPTY || stored.content != card.content)
        return;
    card.entry = (stored.entry & ~FL_ENTRY_UNPROVEN) | (card.entry & FL_ENTRY_UNPROVEN);
    write_card(client, row, card);
}

void fl_cache_adopt(fl_cache_client *client, int64_t spare, int64_t row, fl_card card)
{
    copy_stored_card(client, spare, row, card);
    fl_cards_publish(&client->cards, row, card);
    client->cards.index->adopted++;
}

void fl_cache_prove(fl_cache_client *client, int64_t row, fl_card card)
{
    fl_entry seen = card.entry;
    card.entry &= ~FL_ENTRY_UNPROVEN;
    if (fl_index_replace(client->cards.index, row, seen, card.entry))
        copy_stored_card(client, row, row, card);
}

bool fl_cache_may_promote(const fl_cache_client *client, fl_entry entry)
{
    return client->grant.persistent && fl_cache_may_fit(client, FL_TIER_MEMORY, fl_entry_range(entry).size);
}

void fl_cache_promote(fl_cache_user *user, int64_t row, fl_card card, const fl_spill_record *record)
{
    const fl_cache_client *client = user->client;
    /* The claim keeps processes that read the row together from each making a copy. */
    if (!fl_index_replace(client->cards.index, row, card.entry, fl_claim_new(client->grant.owner)))
        return;
    struct iovec whole = { (void *)record->bytes, record->size };
    fl_entry copy = write_to_memory(user, record->size, &whole, 1, false);
    if (copy != FL_ENTRY_EMPTY)
        card.entry = copy | (card.entry & FL_ENTRY_UNPROVEN);
    fl_cards_publish(&client->cards, row, card);
}

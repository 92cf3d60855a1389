/* A cache's cards, in its index and, with --persist, in its table on disk. For clients and the server alike.
 */
#pragma once

#include "base/random.h"
#include "cache/index.h"

/* Cards are numbered through the rows and then the spares. */
typedef struct fl_cards {
    fl_index *index;
    int64_t rows, spares;
    int spill_fd;
    uint64_t table; /* Its offset in the spill file; 0 if there is none. */
} fl_cards;

/*
 * A card as it is kept, or back again. Its three words cannot be written at once, so the keys are mixed with
 * the entry: those of another record then match nothing. In an index, the keys of spares are kept plain.
 */
static inline fl_card fl_card_bound(fl_card card)
{
    uint64_t mask = fl_entry_is_stored(card.entry) ? fl_key(0, card.entry & ~FL_ENTRY_UNPROVEN) : 0;
    return (fl_card){ card.entry, card.content ^ mask, card.stamp ^ mask };
}

/* Whether a record in memory has been taken back. */
static inline bool fl_entry_is_sunk(const fl_shelf *shelf, fl_entry entry)
{
    fl_volume_range range = fl_entry_range(entry);
    return range.offset < shelf->floors[range.volume];
}

fl_card fl_cards_get(const fl_cards *cards, int64_t number);

/* Only in an index that nobody else has yet. */
void fl_cards_set(const fl_cards *cards, int64_t number, fl_card card);

/* As fl_index_publish(), with the keys. */
void fl_cards_publish(const fl_cards *cards, int64_t row, fl_card card);

/* The number of a stored spare with this content, or -1. */
int64_t fl_cards_find_spare(const fl_cards *cards, uint64_t content);

static inline uint64_t fl_cards_offset(const fl_cards *cards, int64_t number)
{
    return cards->table + (uint64_t)number * sizeof(fl_card);
}

/* From the table. Its entry is empty unless the record is on disk. */
fl_card fl_cards_stored(const fl_cards *cards, int64_t number);

/* If the entry is still `seen`, which is in memory, make it that of the copy on disk, or else empty. */
void fl_cards_demote(const fl_cards *cards, int64_t number, fl_entry seen);

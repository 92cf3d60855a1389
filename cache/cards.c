#include "cache/cards.h"

#include "base/files.h"

typedef struct keys {
    _Atomic uint64_t content, stamp;
} keys;

static keys *keys_of(const fl_cards *cards, int64_t number)
{
    return (keys *)&cards->index->entries[cards->rows + cards->spares] + number;
}

static void write_keys(const fl_cards *cards, int64_t number, fl_card card)
{
    card = number < cards->rows ? fl_card_bound(card) : card;
    atomic_store_explicit(&keys_of(cards, number)->content, card.content, memory_order_release);
    atomic_store_explicit(&keys_of(cards, number)->stamp, card.stamp, memory_order_release);
}

fl_card fl_cards_get(const fl_cards *cards, int64_t number)
{
    fl_card card;
    do {
        card.entry = fl_index_get(cards->index, number);
        card.content = keys_of(cards, number)->content;
        card.stamp = keys_of(cards, number)->stamp;
    } while (fl_index_get(cards->index, number) != card.entry);
    return number < cards->rows ? fl_card_bound(card) : card;
}

void fl_cards_set(const fl_cards *cards, int64_t number, fl_card card)
{
    write_keys(cards, number, card);
    if (number < cards->rows && fl_entry_is_stored(card.entry))
        fl_index_publish(cards->index, number, card.entry);
    else
        atomic_store_explicit(&cards->index->entries[number], card.entry, memory_order_relaxed);
}

/* Two may publish at once, after a claim was taken over. The winner then has the last word. */
void fl_cards_publish(const fl_cards *cards, int64_t row, fl_card card)
{
    if (fl_entry_is_stored(fl_index_get(cards->index, row)))
        return;
    write_keys(cards, row, card);
    fl_index_publish(cards->index, row, card.entry);
    if (fl_index_get(cards->index, row) == card.entry)
        write_keys(cards, row, card);
}

int64_t fl_cards_find_spare(const fl_cards *cards, uint64_t content)
{
    int64_t first = cards->rows, end = cards->rows + cards->spares;
    for (int64_t last = end; first < last;) {
        int64_t middle = first + (last - first) / 2;
        if (keys_of(cards, middle)->content < content)
            first = middle + 1;
        else
            last = middle;
    }
    for (; first < end && keys_of(cards, first)->content == content; first++)
        if (fl_entry_is_stored(fl_index_get(cards->index, first)))
            return first;
    return -1;
}

fl_card fl_cards_stored(const fl_cards *cards, int64_t number)
{
    fl_card card;
    size_t got = 0;
    if (cards->table)
        fl_read_at(cards->spill_fd, &card, sizeof card, fl_cards_offset(cards, number), &got);
    return got == sizeof card && fl_entry_state_of(card.entry) == FL_ENTRY_ON_DISK ? fl_card_bound(card)
                                                                                   : (fl_card){ 0 };
}

void fl_cards_demote(const fl_cards *cards, int64_t number, fl_entry seen)
{
    fl_card stored = fl_cards_stored(cards, number);
    if (number >= cards->rows)
        atomic_compare_exchange_strong(&cards->index->entries[number], &seen,
                                       stored.content == keys_of(cards, number)->content ? stored.entry : 0);
    else if (stored.entry == FL_ENTRY_EMPTY)
        fl_index_replace(cards->index, number, seen, FL_ENTRY_EMPTY);
    else if (fl_index_replace(cards->index, number, seen, fl_claim_new(0)))
        fl_cards_publish(cards, number, stored);
}

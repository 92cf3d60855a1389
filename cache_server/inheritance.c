#include "cache_server/inheritance.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "cache_server/caches.h"

enum {
    MOST_CANDIDATES = 8,
    CARDS_PER_WRITE = 1024,
    CARDS_PER_READ = 128
};

static bool could_give(const cache *item, const fl_open_request *request)
{
    const cache_identity *identity = &item->identity;
    if (identity->session != request->session || request->rows == 0 ||
        identity->rows + identity->spares >= UINT32_MAX)
        return false;
    if (identity->is_former)
        return identity->rows == request->rows;
    /* One that a job is just beginning to fill counts too, so that the two come to share their rows. */
    return fl_hash_equal(identity->kin, request->kin) &&
           (fl_hash_equal(identity->family, request->family) || identity->spares > 0 ||
            cache_stored_rows(item, FL_TIER_MEMORY) + cache_stored_rows(item, FL_TIER_DISK) > 0);
}

bool inheritance_wants(const server *self, const fl_open_request *request, fl_evidence_wanted *wanted)
{
    bool has_any = false;
    *wanted = (fl_evidence_wanted){ 0 };
    for (size_t i = 0; i < self->cache_count; i++) {
        const cache *item = self->caches[i];
        if (!could_give(item, request))
            continue;
        has_any = true;
        wanted->former |= item->identity.is_former;
        wanted->samples |=
            !item->identity.is_former && !fl_hash_equal(item->identity.family, request->family);
    }
    return has_any;
}

typedef struct sampling {
    const fl_evidence *evidence;
    uint64_t filter[16]; /* A bit for each sample, which lets nearly every card pass at a glance. */
    uint32_t found;
} sampling;

static uint64_t filter_bit(uint64_t content)
{
    return UINT64_C(1) << (content >> 4 & 63);
}

static void look_for_samples(void *argument, int64_t number, fl_card card)
{
    sampling *search = argument;
    if (!fl_entry_is_stored(card.entry) || !(search->filter[card.content % 16] & filter_bit(card.content)))
        return;
    for (uint32_t i = 0; i < search->evidence->sample_count; i++)
        search->found |= (uint32_t)(card.content != 0 && search->evidence->samples[i] == card.content) << i;
}

static int count_samples(const cache *item, const fl_evidence *evidence)
{
    sampling search = { evidence };
    for (uint32_t i = 0; i < evidence->sample_count; i++)
        search.filter[evidence->samples[i] % 16] |= filter_bit(evidence->samples[i]);
    if (evidence->sample_count > 0)
        cache_visit_cards(item, look_for_samples, &search);
    return __builtin_popcount(search.found);
}

/* The last opened of those that were opened before `before`. */
static cache *next_candidate(const server *self, const fl_open_request *request, uint64_t before)
{
    cache *next = NULL;
    for (size_t i = 0; i < self->cache_count; i++) {
        cache *item = self->caches[i];
        if (!item->identity.is_former && item->identity.opened < before && could_give(item, request) &&
            (!next || item->identity.opened > next->identity.opened))
            next = item;
    }
    return next;
}

cache *inheritance_choose(const server *self, const fl_open_request *request)
{
    cache *best = cache_find(self, request->session, request->evidence.former);
    if (best && best->identity.is_former && could_give(best, request))
        return best;
    best = NULL;
    int best_score = 0, sampled = 0;
    for (cache *item = NULL;
         (item = next_candidate(self, request, item ? item->identity.opened : UINT64_MAX));) {
        bool is_family = fl_hash_equal(item->identity.family, request->family);
        int samples = is_family || sampled++ < MOST_CANDIDATES ? count_samples(item, &request->evidence) : 0;
        if (2 * samples + is_family > best_score) {
            best = item;
            best_score = 2 * samples + is_family;
        }
    }
    return best;
}

/* Fill in `sources` from `stamps`, through a table with open addressing. */
static bool match_stamps(bequest *plan)
{
    fl_cards cards = cache_cards(plan->donor);
    int64_t count = cards.rows + cards.spares;
    size_t mask = 1;
    while (mask < 2 * (size_t)count)
        mask = 2 * mask + 1;
    uint32_t *table = calloc(mask + 1, sizeof *table);
    uint64_t *stamps = malloc((size_t)count * sizeof *stamps + 1);
    for (int64_t number = 0; table && stamps && number < count; number++) {
        fl_card card = fl_cards_get(&cards, number);
        size_t at = (stamps[number] = card.stamp) & mask;
        while (fl_entry_is_stored(card.entry) && table[at] && stamps[table[at] - 1] != card.stamp)
            at = (at + 1) & mask;
        if (fl_entry_is_stored(card.entry) && !table[at])
            table[at] = (uint32_t)number + 1;
    }
    for (int64_t row = 0; table && stamps && row < plan->rows; row++) {
        size_t at = plan->stamps[row] & mask;
        while (table[at] && stamps[table[at] - 1] != plan->stamps[row])
            at = (at + 1) & mask;
        plan->sources[row] = table[at];
    }
    bool is_done = table && stamps;
    free(table);
    free(stamps);
    return is_done;
}

static int compare_spares(const void *left, const void *right)
{
    const struct spare *a = left, *b = right;
    return (a->content > b->content) - (a->content < b->content);
}

/* A spare that a row has taken over would otherwise be handed down for ever. */
static bool list_spares(bequest *plan)
{
    fl_cards cards = cache_cards(plan->donor);
    int64_t count = cards.rows + cards.spares, left = count;
    bool *is_used = calloc((size_t)count + 1, sizeof *is_used);
    if (!is_used)
        return false;
    for (int64_t row = 0; row < plan->rows; row++) {
        if (plan->sources[row] && !is_used[plan->sources[row] - 1]) {
            is_used[plan->sources[row] - 1] = true;
            left--;
        }
    }
    for (int64_t row = 0; cards.spares > 0 && row < cards.rows; row++) {
        fl_card card = fl_cards_get(&cards, row);
        int64_t spare = fl_entry_is_stored(card.entry) ? fl_cards_find_spare(&cards, card.content) : -1;
        for (; spare >= 0 && spare < count && !is_used[spare] &&
               fl_cards_get(&cards, spare).content == card.content;
             spare++)
            is_used[spare] = true;
    }
    plan->spares = malloc((size_t)left * sizeof *plan->spares + 1);
    for (int64_t number = 0; plan->spares && number < count; number++) {
        fl_card card = is_used[number] ? (fl_card){ 0 } : fl_cards_get(&cards, number);
        if (fl_entry_is_stored(card.entry))
            plan->spares[plan->spare_count++] = (struct spare){ card.content, number };
    }
    free(is_used);
    if (plan->spares)
        qsort(plan->spares, (size_t)plan->spare_count, sizeof *plan->spares, compare_spares);
    return plan->spares != NULL;
}

static bool begin(bequest *plan, cache *donor, int64_t rows)
{
    *plan = (bequest){ donor, rows, .stamps = malloc((size_t)rows * sizeof *plan->stamps),
                       .sources = malloc((size_t)rows * sizeof *plan->sources) };
    return plan->stamps && plan->sources;
}

bool bequest_plan(bequest *plan, cache *donor, int64_t rows, int file)
{
    size_t size = (size_t)rows * sizeof *plan->stamps, got = 0;
    struct stat status;
    if (fstat(file, &status) != 0 || (uint64_t)status.st_size != size || !begin(plan, donor, rows) ||
        fl_read_at(file, plan->stamps, size, 0, &got) != 0 || got < size)
        return false;
    if (!donor->identity.is_former)
        return match_stamps(plan) && list_spares(plan);
    for (int64_t row = 0; row < rows; row++)
        plan->sources[row] = (uint32_t)row + 1;
    return true;
}

void bequest_free(bequest *plan)
{
    free(plan->stamps);
    free(plan->sources);
    free(plan->spares);
    *plan = (bequest){ 0 };
}

/* Reads the donor's cards, whose table is mostly met in order. */
typedef struct giver {
    const cache *donor;
    fl_cards cards;
    int64_t first, count;
    fl_card stored[CARDS_PER_READ];
} giver;

static fl_entry entry_on_disk(giver *from, int64_t number, fl_card card)
{
    if (fl_entry_state_of(card.entry) == FL_ENTRY_ON_DISK)
        return card.entry;
    if (!from->cards.table || card.entry == FL_ENTRY_EMPTY)
        return FL_ENTRY_EMPTY;
    if (number < from->first || number >= from->first + from->count) {
        size_t got = 0;
        fl_read_at(from->cards.spill_fd, from->stored, sizeof from->stored,
                   fl_cards_offset(&from->cards, number), &got);
        from->first = number;
        from->count = (int64_t)(got / sizeof(fl_card));
    }
    fl_card stored = from->count > 0 ? fl_card_bound(from->stored[number - from->first]) : (fl_card){ 0 };
    bool is_copy = fl_entry_state_of(stored.entry) == FL_ENTRY_ON_DISK && stored.content == card.content;
    return is_copy ? stored.entry | (card.entry & FL_ENTRY_UNPROVEN) : FL_ENTRY_EMPTY;
}

/* The card as it is now, since the donor's jobs go on, and room may have been made. `stored` is for the
 * table. */
static fl_card give(giver *from, int64_t number, fl_card *stored)
{
    fl_card card = fl_cards_get(&from->cards, number);
    card.entry = fl_entry_is_stored(card.entry) ? card.entry : FL_ENTRY_EMPTY;
    *stored = (fl_card){ entry_on_disk(from, number, card), card.content, card.stamp };
    if (fl_entry_state_of(card.entry) == FL_ENTRY_IN_MEMORY &&
        fl_entry_is_sunk(from->donor->shelf->books, card.entry))
        return *stored;
    return card;
}

static fl_card give_row(const bequest *plan, giver *from, int64_t row, fl_card *stored)
{
    fl_card card = plan->sources[row] ? give(from, plan->sources[row] - 1, stored) : (fl_card){ 0 };
    if (card.entry == FL_ENTRY_EMPTY || (card.stamp != plan->stamps[row] && !plan->donor->identity.is_former))
        card = *stored = (fl_card){ 0 };
    card.stamp = stored->stamp = plan->stamps[row];
    return card;
}

static fl_card give_spare(const struct spare *spare, giver *from, fl_card *stored)
{
    fl_card card = give(from, spare->source, stored);
    if (card.content != spare->content)
        card = *stored = (fl_card){ .content = spare->content };
    return card;
}

void bequest_carry_out(const bequest *plan, cache *heir)
{
    giver from = { plan->donor, cache_cards(plan->donor) };
    fl_cards cards = cache_cards(heir);
    fl_card stored[CARDS_PER_WRITE];
    int failure = 0;
    for (int64_t first = 0, end = cards.rows + cards.spares; first < end; first += CARDS_PER_WRITE) {
        int64_t count = FL_MIN(end - first, CARDS_PER_WRITE);
        for (int64_t i = 0, number = first; i < count; i++, number++) {
            fl_cards_set(&cards, number,
                         number < cards.rows
                             ? give_row(plan, &from, number, &stored[i])
                             : give_spare(&plan->spares[number - cards.rows], &from, &stored[i]));
            stored[i] = fl_card_bound(stored[i]);
        }
        if (cards.table && failure == 0)
            failure = fl_write_at(cards.spill_fd, stored, (size_t)count * sizeof *stored,
                                  fl_cards_offset(&cards, first));
    }
    /* The donor's table is about to go. */
    if (cards.table && (failure != 0 || fdatasync(cards.spill_fd) != 0))
        heir->identity.table = 0;
}

/* A row that an heir has never stored still has the stamp that it was given. */
void inheritance_top_up(cache *donor, cache *heir)
{
    fl_cards cards = cache_cards(heir);
    bequest plan;
    bool is_planned = begin(&plan, donor, cards.rows);
    for (int64_t row = 0; is_planned && row < cards.rows; row++)
        plan.stamps[row] = fl_cards_get(&cards, row).stamp;
    is_planned = is_planned && match_stamps(&plan);
    giver from = { donor, cache_cards(donor) };
    for (int64_t row = 0; is_planned && row < cards.rows; row++) {
        fl_card stored, card = fl_index_get(cards.index, row) == FL_ENTRY_EMPTY
                                   ? give_row(&plan, &from, row, &stored)
                                   : (fl_card){ 0 };
        if (card.entry == FL_ENTRY_EMPTY ||
            !fl_index_replace(cards.index, row, FL_ENTRY_EMPTY, fl_claim_new(0)))
            continue;
        stored = fl_card_bound(stored);
        if (cards.table)
            fl_write_at(cards.spill_fd, &stored, sizeof stored, fl_cards_offset(&cards, row));
        fl_cards_publish(&cards, row, card);
    }
    bequest_free(&plan);
}

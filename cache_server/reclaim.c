#include "cache_server/reclaim.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cache_server/caches.h"
#include "cache_server/desks.h"
#include "cache_server/log.h"

/* Each step costs a sweep, so an unread cache gives this part of its memory at a time. */
#define PARTS 16
#define LARGEST_PART (UINT64_C(256) << 20)

/* Which pages of [start, end) in each volume are to be kept. A volume that is left alone has no bits. */
typedef struct survey {
    uint64_t page;
    struct stretch {
        uint64_t start, end; /* In pages. */
        unsigned char *kept;
    } volumes[FL_VOLUMES];
} survey;

/* In bytes. Without memory for it, the volume is left alone. */
static void survey_add(survey *all, unsigned volume, uint64_t start, uint64_t end)
{
    struct stretch *part = &all->volumes[volume];
    *part = (struct stretch){ round_to_pages(start) / all->page, end / all->page };
    part->kept = part->end > part->start ? calloc((part->end - part->start) / 8 + 1, 1) : NULL;
}

static bool is_kept(const struct stretch *part, uint64_t page)
{
    return page < part->start || page >= part->end ||
           (part->kept[(page - part->start) / 8] >> (page - part->start) % 8 & 1);
}

static void keep_range(survey *all, fl_volume_range range)
{
    struct stretch *part = &all->volumes[range.volume];
    uint64_t first = FL_MAX(range.offset / all->page, part->start);
    uint64_t end = FL_MIN((range.offset + range.size + all->page - 1) / all->page, part->end);
    for (uint64_t page = first; part->kept && page < end; page++) {
        uint64_t bit = page - part->start, whole = bit % 8 == 0 ? (end - page) / 8 : 0;
        memset(&part->kept[bit / 8], 0xff, whole);
        page += 8 * whole - (whole > 0);
        part->kept[bit / 8] |= 1 << bit % 8;
    }
}

static void keep_entry(void *all, fl_entry entry)
{
    if (fl_entry_is_stored(entry))
        keep_range(all, fl_entry_range(entry));
}

static void keep_card(void *all, int64_t number, fl_card card)
{
    keep_entry(all, card.entry);
}

static void keep_index(survey *all, const cache *item)
{
    for (int64_t number = 0; item->index && number < item->identity.rows + item->identity.spares; number++)
        keep_entry(all, item->index->entries[number]);
}

static void survey_free(survey *all)
{
    for (unsigned volume = 0; volume < FL_VOLUMES; volume++)
        free(all->volumes[volume].kept);
}

/* Also frees the survey. */
static void punch(shelf *place, survey *all)
{
    desks_visit_pins(place, keep_entry, all);
    for (unsigned volume = 0; volume < FL_VOLUMES; volume++) {
        const struct stretch *part = &all->volumes[volume];
        for (uint64_t page = part->start; part->kept && page < part->end; page++) {
            uint64_t first = page;
            while (!is_kept(part, page))
                page += (page - part->start) % 8 == 0 && page + 8 <= part->end &&
                                !part->kept[(page - part->start) / 8]
                            ? 8
                            : 1;
            if (page > first)
                TEMP_FAILURE_RETRY(
                    fallocate(place->volumes[volume], FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                              (off_t)(first * all->page), (off_t)((page - first) * all->page)));
        }
        if (part->kept)
            shelf_count_holes(place, volume);
    }
    survey_free(all);
}

/* Where the slab's first page lies that is still there: one that was pinned last time, or the floor's. */
static uint64_t first_data(const shelf *place, unsigned slab)
{
    uint64_t start = slab == 0 ? round_to_pages(sizeof(fl_shelf)) : 0;
    off_t found = lseek(place->volumes[slab], (off_t)start, SEEK_DATA);
    return found < 0 ? place->floors[slab] : FL_MIN((uint64_t)found, place->floors[slab]);
}

uint64_t reclaim_oldest(shelf *place, uint64_t bytes)
{
    uint64_t before = shelf_reserved_bytes(place, FL_TIER_MEMORY), freed = 0;
    for (int round = 0; freed < bytes; round++) {
        uint64_t above = 0;
        for (int slab = 0; slab < FL_SLABS; slab++)
            above += place->reserved[slab] - place->floors[slab];
        if (above == 0)
            break;
        /* What lies above a floor may be a hole already, or pinned. */
        double share = (double)(bytes - freed) * (double)(UINT64_C(1) << FL_MIN(round, 40)) / (double)above;
        survey all = { round_to_pages(1) };
        for (unsigned slab = 0; slab < FL_SLABS; slab++) {
            uint64_t start = first_data(place, slab), left = place->reserved[slab] - place->floors[slab];
            place->floors[slab] +=
                share >= 1 ? left : FL_MIN(round_to_pages((uint64_t)(share * (double)left) + 1), left);
            shelf_take_up_to(place, slab, place->floors[slab]);
            place->books->floors[slab] = place->floors[slab];
            survey_add(&all, slab, start, place->floors[slab]);
        }
        punch(place, &all);
        place->has_sunk_entries = true;
        freed = before - FL_MIN(shelf_reserved_bytes(place, FL_TIER_MEMORY), before);
    }
    return freed;
}

typedef bool entry_test(const void *argument, fl_entry entry);

static void demote_each(const cache *item, int64_t first, entry_test *is_meant, const void *argument)
{
    fl_cards cards = cache_cards(item);
    for (int64_t number = first; item->index && number < cards.rows + cards.spares; number++) {
        fl_entry entry = fl_index_get(item->index, number);
        if (fl_entry_state_of(entry) == FL_ENTRY_IN_MEMORY && (!is_meant || is_meant(argument, entry)))
            fl_cards_demote(&cards, number, entry);
    }
}

static bool is_sunk(const void *books, fl_entry entry)
{
    return fl_entry_is_sunk(books, entry);
}

void reclaim_sweep(const server *self, shelf *place)
{
    for (size_t i = 0; place->has_sunk_entries && i < self->cache_count; i++)
        if (self->caches[i]->shelf == place)
            demote_each(self->caches[i], 0, is_sunk, place->books);
    place->has_sunk_entries = false;
}

/*
 * The pages that the shelf's caches other than `left_out` point into. A record that is being written is
 * taken, then pinned, then in an index, and they are looked at in that order. False if a table cannot be
 * read.
 */
static bool survey_shelf(const server *self, shelf *place, fl_tier tier, const cache *left_out, survey *all)
{
    *all = (survey){ round_to_pages(1) };
    for (unsigned volume = 0; volume < FL_VOLUMES; volume++)
        if (fl_tier_of_volume(volume) == tier && place->volumes[volume] >= 0)
            survey_add(all, volume, volume == FL_DISK ? sizeof(fl_spill_header) : first_data(place, volume),
                       shelf_taken(place, volume));
    desks_visit_pins(place, keep_entry, all);
    bool is_whole = true;
    for (size_t i = 0; i < self->cache_count; i++) {
        const cache *item = self->caches[i];
        if (item->shelf != place || item == left_out)
            continue;
        keep_index(all, item);
        keep_range(all, spill_file_table(item));
        is_whole &= tier == FL_TIER_MEMORY || spill_file_visit_cards(item, keep_card, all) == 0;
    }
    return is_whole;
}

void reclaim_unused(const server *self, shelf *place, fl_tier tier)
{
    survey all;
    reclaim_sweep(self, place);
    if (survey_shelf(self, place, tier, NULL, &all))
        punch(place, &all);
    else
        survey_free(&all);
}

void reclaim_spares(const server *self, cache *item, fl_tier tier)
{
    int64_t first = item->identity.rows, end = first + item->identity.spares;
    item->has_shed_spares[tier] = true;
    if (tier == FL_TIER_MEMORY)
        demote_each(item, first, NULL, NULL);
    else
        spill_file_clear_cards(item, first, end);
    for (int64_t number = first; tier == FL_TIER_DISK && number < end; number++)
        if (fl_entry_state_of(item->index->entries[number]) == FL_ENTRY_ON_DISK)
            item->index->entries[number] = FL_ENTRY_EMPTY;
    reclaim_unused(self, item->shelf, tier);
}

static bool frees_a_page(const void *argument, fl_entry entry)
{
    const survey *others = argument;
    fl_volume_range range = fl_entry_range(entry);
    const struct stretch *part = &others->volumes[range.volume];
    return part->kept && !is_kept(part, (range.offset + range.size / 2) / others->page);
}

void reclaim_from_unread(const server *self, cache *item, uint64_t bytes)
{
    shelf *place = item->shelf;
    int64_t last_use = desks_last_use(item, &(bool){ false });
    if (item->robbed_after != last_use)
        log_write(LOG_INFO, "taking memory from the cache %" PRIu32 " (%s), which is not being read",
                  cache_id(item), item->identity.label);
    item->robbed_after = last_use;
    if (place->loaded == 1) {
        uint64_t part = FL_MIN(shelf_reserved_bytes(place, FL_TIER_MEMORY) / PARTS, LARGEST_PART);
        reclaim_oldest(place, FL_MAX(bytes, part));
        reclaim_sweep(self, place);
        return;
    }
    survey others;
    survey_shelf(self, place, FL_TIER_MEMORY, item, &others);
    demote_each(item, 0, frees_a_page, &others);
    survey_free(&others);
    reclaim_unused(self, place, FL_TIER_MEMORY);
}

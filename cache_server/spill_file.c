#include "cache_server/spill_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "cache_server/log.h"

#define CARDS_PER_READ 2048

static const fl_spill_header header = { FL_SPILL_MAGIC, FL_SPILL_VERSION };

fl_phrase spill_file_name(const shelf *place)
{
    return fl_phrase_of("%" PRIu64 "-%016" PRIx64 "%016" PRIx64 ".rows", place->session, place->id.high,
                        place->id.low);
}

int spill_file_open(const server *self, shelf *place)
{
    fl_phrase name = spill_file_name(place);
    int fd = openat(self->spill_fd, name.text, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0)
        return errno;
    place->volumes[FL_DISK] = fd;
    off_t size = lseek(fd, 0, SEEK_END);
    place->found_bytes = (uint64_t)FL_MAX(size, 0);
    place->reserved[FL_DISK] =
        FL_MAX(place->reserved[FL_DISK], fl_round_up(place->found_bytes, FL_RECORD_ALIGNMENT));
    fl_spill_header found = { 0 };
    size_t got;
    fl_read_at(fd, &found, sizeof found, 0, &got);
    if (size > 0 && (memcmp(found.magic, header.magic, sizeof found.magic) != 0 ||
                     found.version - 1 >= FL_SPILL_VERSION)) {
        log_write(LOG_WARNING, "'%s/%s' is damaged; rows that fail their checksums will be computed again",
                  self->spill_path, name.text);
        fl_write_at(fd, &header, sizeof header, 0);
    }
    return 0;
}

int spill_file_grow(shelf *place, uint64_t size)
{
    int fd = place->volumes[FL_DISK];
    uint64_t start = place->reserved[FL_DISK];
    /* Where blocks cannot be allocated ahead, posix_fallocate() would write to each of them. */
    if (TEMP_FAILURE_RETRY(fallocate(fd, 0, (off_t)start, (off_t)(size - start))) != 0 &&
        (errno != EOPNOTSUPP || ftruncate(fd, (off_t)size) != 0))
        return errno;
    int number = place->found_bytes == 0 ? fl_write_at(fd, &header, sizeof header, 0) : 0;
    place->found_bytes = FL_MAX(place->found_bytes, number == 0 ? sizeof header : 0);
    return number;
}

static size_t card_bytes(const cache *item)
{
    return item->identity.is_former ? sizeof(fl_entry) : sizeof(fl_card);
}

fl_volume_range spill_file_table(const cache *item)
{
    const cache_identity *identity = &item->identity;
    uint64_t offset = identity->is_former ? sizeof header : identity->table;
    return (fl_volume_range){ FL_DISK, offset,
                              offset ? (uint64_t)(identity->rows + identity->spares) * card_bytes(item) : 0 };
}

int spill_file_visit_cards(const cache *item, card_visitor *visit, void *argument)
{
    const shelf *place = item->shelf;
    fl_volume_range table = spill_file_table(item);
    size_t size = card_bytes(item), got = 0;
    uint64_t words[CARDS_PER_READ * sizeof(fl_card) / sizeof(uint64_t)];
    int64_t number = 0;
    for (uint64_t done = 0; done < table.size && place->volumes[FL_DISK] >= 0; done += got) {
        size_t wanted = FL_MIN(sizeof words, table.size - done);
        int failure = fl_read_at(place->volumes[FL_DISK], words, wanted, table.offset + done, &got);
        if (failure != 0)
            return failure;
        for (size_t at = 0; at + size <= got; at += size, number++) {
            fl_card card = { .content = (uint64_t)number };
            memcpy(&card, (char *)words + at, size);
            card = item->identity.is_former ? card : fl_card_bound(card);
            if (fl_entry_state_of(card.entry) != FL_ENTRY_ON_DISK ||
                fl_entry_range(card.entry).offset >= place->reserved[FL_DISK])
                card.entry = FL_ENTRY_EMPTY;
            visit(argument, number, card);
        }
        if (got < wanted)
            break;
    }
    return 0;
}

void spill_file_clear_cards(const cache *item, int64_t first, int64_t end)
{
    static const char zeros[CARDS_PER_READ * sizeof(fl_card)];
    fl_volume_range table = spill_file_table(item);
    size_t size = card_bytes(item);
    for (; table.size > 0 && first < end; first += CARDS_PER_READ)
        fl_write_at(item->shelf->volumes[FL_DISK], zeros, (size_t)FL_MIN(end - first, CARDS_PER_READ) * size,
                    table.offset + (uint64_t)first * size);
}

/* The place of a record that was cut off will go to another, which its card must not lead to. */
static void restore_card(void *argument, int64_t number, fl_card card)
{
    cache *item = argument;
    if (card.entry != FL_ENTRY_EMPTY && fl_entry_range(card.entry).offset >= item->shelf->found_bytes)
        spill_file_clear_cards(item, number, number + 1);
    else if (card.entry != FL_ENTRY_EMPTY)
        item->resting_rows += number < item->identity.rows;
}

int spill_file_restore(const server *self, cache *item)
{
    shelf *place = item->shelf;
    int number = place->volumes[FL_DISK] < 0 ? spill_file_open(self, place) : 0;
    fl_volume_range table = spill_file_table(item);
    uint64_t end = FL_MAX(place->reserved[FL_DISK], table.offset + table.size);
    if (item->identity.is_former && item->identity.former_end == 0)
        item->identity.former_end = end;
    /* So that no card is passed over for pointing too far. */
    place->reserved[FL_DISK] = FL_MAX_VOLUME_BYTES;
    item->resting_rows = 0;
    spill_file_visit_cards(item, restore_card, item);
    place->reserved[FL_DISK] = FL_MAX(end, item->identity.former_end);
    return number;
}

bool spill_file_sync(server *self, cache *item)
{
    uint64_t progress =
        item->index ? item->shelf->books->taken[FL_DISK] + item->index->adopted : item->synced;
    if (progress == item->synced)
        return true;
    item->synced = progress;
    chores_add(&self->syncer, fcntl(item->shelf->volumes[FL_DISK], F_DUPFD_CLOEXEC, 0));
    return false;
}

void spill_file_delete(server *self, shelf *place)
{
    if (place->volumes[FL_DISK] < 0)
        return;
    unlinkat(self->spill_fd, spill_file_name(place).text, 0);
    chores_add(&self->closer, place->volumes[FL_DISK]);
    place->volumes[FL_DISK] = -1;
}

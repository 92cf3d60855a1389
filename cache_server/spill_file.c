#include "cache_server/spill_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "cache_server/log.h"

fl_phrase spill_file_name(const cache *item)
{
    const cache_identity *identity = &item->identity;
    return fl_phrase_of("%" PRIu64 "-%016" PRIx64 "%016" PRIx64 ".rows", identity->session,
                        identity->fingerprint.high, identity->fingerprint.low);
}

static fl_spill_header header_of(const cache *item)
{
    return (fl_spill_header){ FL_SPILL_MAGIC, FL_SPILL_VERSION, (uint64_t)item->identity.rows };
}

int spill_file_open(const server *self, cache *item)
{
    fl_phrase name = spill_file_name(item);
    int fd = openat(self->spill_fd, name.text, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0)
        return errno;
    item->volumes[FL_DISK] = fd;
    off_t size = lseek(fd, 0, SEEK_END);
    item->reserved[FL_DISK] = fl_round_up((size_t)FL_MAX(size, 0), FL_RECORD_ALIGNMENT);
    fl_spill_header expected = header_of(item), found = { 0 };
    size_t got;
    fl_read_at(fd, &found, sizeof found, 0, &got);
    if (size > 0 && memcmp(&found, &expected, sizeof found) != 0) {
        log_write(LOG_WARNING, "'%s/%s' is damaged; rows that fail their checksums will be computed again",
                  self->spill_path, name.text);
        fl_write_at(fd, &expected, sizeof expected, 0);
    }
    return 0;
}

uint64_t spill_file_records_start(const server *self, const cache *item)
{
    return fl_spill_entry_offset(self->options.persist ? item->identity.rows : 0);
}

int spill_file_grow(cache *item, uint64_t size)
{
    int fd = item->volumes[FL_DISK];
    uint64_t start = item->reserved[FL_DISK];
    /* Where blocks cannot be allocated ahead, posix_fallocate() would write to each of them. */
    if (TEMP_FAILURE_RETRY(fallocate(fd, 0, (off_t)start, (off_t)(size - start))) != 0 &&
        (errno != EOPNOTSUPP || ftruncate(fd, (off_t)size) != 0))
        return errno;
    fl_spill_header header = header_of(item);
    return start < sizeof header ? fl_write_at(fd, &header, sizeof header, 0) : 0;
}

static bool is_plausible(const server *self, const cache *item, fl_entry entry)
{
    fl_volume_range range = fl_entry_range(entry);
    return fl_entry_state_of(entry) == FL_ENTRY_ON_DISK &&
           range.offset >= spill_file_records_start(self, item) && range.offset < item->reserved[FL_DISK];
}

uint64_t spill_file_read_entries(const server *self, cache *item)
{
    if (!self->options.persist || item->volumes[FL_DISK] < 0)
        return 0;
    fl_entry entries[8192];
    uint64_t count = 0;
    for (int64_t row = 0; row < item->identity.rows;) {
        size_t wanted = FL_MIN(FL_COUNT_OF(entries), (size_t)(item->identity.rows - row)), got;
        fl_read_at(item->volumes[FL_DISK], entries, wanted * sizeof *entries, fl_spill_entry_offset(row),
                   &got);
        if (got < sizeof *entries)
            break;
        for (size_t i = 0; i < got / sizeof *entries; i++, row++) {
            if (!is_plausible(self, item, entries[i]))
                continue;
            count++;
            if (item->index)
                atomic_store_explicit(&item->index->entries[row], entries[i], memory_order_relaxed);
        }
    }
    return count;
}

void spill_file_delete(server *self, cache *item)
{
    if (item->volumes[FL_DISK] < 0)
        return;
    unlinkat(self->spill_fd, spill_file_name(item).text, 0);
    chores_add(&self->closer, item->volumes[FL_DISK]);
    item->volumes[FL_DISK] = -1;
}

#include "writers/ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "base/numbers.h"

enum {
    HEADER_BYTES = 128
};

/* Version 1 ends before the last line, and has no entries for skipped rows. */
#define HEADER_FORMAT                                                                                        \
    "feedline output %d\njob %016" PRIx64 "%016" PRIx64 "\nsource %016" PRIx64 "%016" PRIx64                 \
    "\nrank %d of %d\n"

static uint64_t offset_of(int64_t index)
{
    return HEADER_BYTES + (uint64_t)index * sizeof(fl_ledger_entry);
}

uint64_t fl_ledger_name_of(const char *path)
{
    fl_hash hash = { 0 };
    fl_hash_text(&hash, path);
    return FL_MAX(hash.low, 1);
}

int fl_ledger_compare_names(const void *a, const void *b)
{
    uint64_t first = ((const fl_ledger_name *)a)->name, second = ((const fl_ledger_name *)b)->name;
    return (first > second) - (first < second);
}

fl_ledger_name *fl_ledger_sort_names(const fl_ledger_content *content, int64_t first, int64_t end,
                                     size_t *count)
{
    end = FL_MIN(end, content->count);
    fl_ledger_name *names = calloc((size_t)FL_MAX(end - first, 1), sizeof *names);
    *count = 0;
    for (int64_t index = first; names && index < end; index++)
        if (content->entries[index].name != 0)
            names[(*count)++] = (fl_ledger_name){ content->entries[index].name, index };
    if (names)
        qsort(names, *count, sizeof *names, fl_ledger_compare_names);
    return names;
}

int fl_ledger_read(const fl_ledger *ledger, int64_t index, fl_ledger_entry *entry)
{
    *entry = (fl_ledger_entry){ 0 };
    return fl_read_at(ledger->fd, entry, sizeof *entry, offset_of(index), &(size_t){ 0 });
}

int fl_ledger_write(const fl_ledger *ledger, int64_t index, const fl_ledger_entry *entry)
{
    return fl_write_at(ledger->fd, entry, sizeof *entry, offset_of(index));
}

int fl_ledger_note_attempt(const fl_ledger *ledger)
{
    return fl_ledger_needs_one_run(&ledger->request)
               ? fl_ledger_write(ledger, ledger->request.first, &(fl_ledger_entry){ .size = FL_BEGUN })
               : 0;
}

fl_phrase fl_ledger_draft_name(const fl_ledger *ledger, int64_t index)
{
    return fl_phrase_of("%s.partial%" PRId64, ledger->location->ledger_name, index);
}

fl_status fl_ledger_status(const fl_ledger *ledger, const char *path, int number, fl_error *err)
{
    if (number == 0)
        return FL_OK;
    path = path ? path : ledger->location->ledger_name;
    bool is_full = number == ENOSPC || number == EDQUOT;
    return fl_fail(
        err, FL_ERR_IO, "cannot write '%s%s': %s; %s", fl_location_prefix(ledger->location).message, path,
        fl_strerror(number),
        is_full && ledger->replaces
            ? "the old output stays until the new one is whole, so make room for both, or remove it"
        : is_full         ? "make room and run the job again, which keeps the finished files"
        : number == EFBIG ? "raise the limit on a file's size, or use more shards"
                          : "correct that and run the job again, or choose another path");
}

int fl_ledger_write_header(const fl_ledger *ledger, const fl_ledger_header *header)
{
    char text[HEADER_BYTES + 16] = "";
    snprintf(text, sizeof text, HEADER_FORMAT, header->version, header->job.high, header->job.low,
             header->source.high, header->source.low, header->rank, header->ranks);
    return fl_write_at(ledger->fd, text, HEADER_BYTES, 0);
}

static fl_ledger_header parse_header(const char *text)
{
    fl_ledger_header header = { 0 };
    // NOLINTNEXTLINE(cert-err34-c): a number out of range only makes it another job's.
    int fields = sscanf(text, HEADER_FORMAT, &header.version, &header.job.high, &header.job.low,
                        &header.source.high, &header.source.low, &header.rank, &header.ranks);
    return fields >= 5 && header.version > 0 && header.version <= FL_LEDGER_VERSION ? header
                                                                                    : (fl_ledger_header){ 0 };
}

int fl_ledger_load(const fl_ledger *ledger, fl_ledger_content *out)
{
    char text[HEADER_BYTES + 1] = "";
    struct stat status;
    size_t got;
    *out = (fl_ledger_content){ 0 };
    int number = fl_read_at(ledger->fd, text, HEADER_BYTES, 0, &got);
    if (number != 0 || fstat(ledger->fd, &status) != 0)
        return number ? number : errno;
    if (got == HEADER_BYTES && status.st_size >= HEADER_BYTES)
        out->header = parse_header(text);
    if (out->header.version == 0)
        return 0;
    size_t count = ((size_t)status.st_size - HEADER_BYTES) / sizeof *out->entries;
    if (!(out->entries = calloc(count + 1, sizeof *out->entries)))
        return ENOMEM;
    out->count = (int64_t)count;
    return fl_read_at(ledger->fd, out->entries, count * sizeof *out->entries, offset_of(0), &got);
}

int fl_ledger_replace(const fl_ledger *ledger, const fl_ledger_content *content)
{
    int number = ftruncate(ledger->fd, 0) != 0 ? errno : fl_ledger_write_header(ledger, &content->header);
    return number != 0 ? number
                       : fl_write_at(ledger->fd, content->entries,
                                     (size_t)content->count * sizeof *content->entries, offset_of(0));
}

static bool lock(const fl_ledger *ledger, int command, short type, uint64_t start, uint64_t length)
{
    struct flock range = { .l_type = type, .l_start = (off_t)start, .l_len = (off_t)length };
    return TEMP_FAILURE_RETRY(fcntl(ledger->fd, command, &range)) == 0 ||
           (errno != EAGAIN && errno != EACCES);
}

bool fl_ledger_lock_entries(const fl_ledger *ledger, int64_t first, int64_t end)
{
    return first == end || lock(ledger, F_OFD_SETLK, F_WRLCK, offset_of(first),
                                end == FL_ENDLESS ? 0 : offset_of(end) - offset_of(first));
}

void fl_ledger_unlock_entries(const fl_ledger *ledger)
{
    lock(ledger, F_OFD_SETLK, F_UNLCK, offset_of(0), 0);
}

void fl_ledger_lock_header(const fl_ledger *ledger)
{
    lock(ledger->replaces ? ledger->replaces : ledger, F_OFD_SETLKW, F_WRLCK, 0, HEADER_BYTES);
}

void fl_ledger_unlock_header(const fl_ledger *ledger)
{
    lock(ledger->replaces ? ledger->replaces : ledger, F_OFD_SETLK, F_UNLCK, 0, HEADER_BYTES);
}

fl_status fl_ledger_refuse_busy(const fl_ledger *ledger, fl_error *err)
{
    return fl_fail(err, FL_ERR_IO,
                   "another process is writing this output in '%s'; wait for it, or if it is another rank, "
                   "add `shard: auto` to the job",
                   ledger->location->folder);
}

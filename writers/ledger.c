#include "writers/ledger.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "base/numbers.h"

/* Version 1 ends before the last line, and has no entries for skipped rows. */
#define HEADER_FORMAT                                                                                        \
    "feedline output %d\njob %016" PRIx64 "%016" PRIx64 "\nsource %016" PRIx64 "%016" PRIx64                 \
    "\nrank %d of %d\n"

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

fl_phrase fl_ledger_draft_name(const fl_ledger *ledger, int64_t index)
{
    return fl_phrase_of("%s.partial%" PRId64, ledger->location->ledger_name, index);
}

fl_phrase fl_staging_name(const fl_output_location *location)
{
    return fl_phrase_of("%s.new", location->ledger_name);
}

fl_phrase fl_unfinished_mark_name(const fl_output_location *location)
{
    return fl_phrase_of("%s" FL_UNFINISHED_SUFFIX, location->ledger_name);
}

fl_status fl_ledger_status(const fl_ledger *ledger, const char *path, int number, fl_error *err)
{
    if (number == 0)
        return FL_OK;
    path = path ? path : ledger->location->ledger_name;
    if (ledger->scratch)
        return fl_fail(
            err, FL_ERR_IO,
            "cannot write '%s%s', which waits in '%s' until it is whole: %s; set TMPDIR to a folder "
            "with room for one shard, and run the job again",
            fl_location_prefix(ledger->location).message, path, ledger->scratch, fl_strerror(number));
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

bool fl_ledger_is_same_output(const fl_ledger *ledger, const fl_ledger_header *found)
{
    const fl_ledger_header *own = fl_ledger_header_like(ledger, found);
    return found->version > 0 && fl_hash_equal(found->job, own->job) &&
           fl_hash_equal(found->source, own->source);
}

bool fl_ledger_header_equal(const fl_ledger_header *a, const fl_ledger_header *b)
{
    return a->version == b->version && fl_hash_equal(a->job, b->job) && fl_hash_equal(a->source, b->source) &&
           a->rank == b->rank && a->ranks == b->ranks && a->generation == b->generation &&
           a->swapper == b->swapper;
}

size_t fl_ledger_header_print(const fl_ledger_header *header, char bytes[FL_JOURNALED_HEADER_BYTES])
{
    memset(bytes, 0, FL_JOURNALED_HEADER_BYTES);
    snprintf(bytes, FL_JOURNALED_HEADER_BYTES, HEADER_FORMAT,
             header->generation ? FL_JOURNALED_LEDGER_VERSION : header->version, header->job.high,
             header->job.low, header->source.high, header->source.low, header->rank, header->ranks);
    const uint64_t numbers[] = { header->generation, header->swapper };
    memcpy(bytes + FL_LEDGER_HEADER_BYTES, numbers, sizeof numbers);
    return header->generation ? FL_JOURNALED_HEADER_BYTES : FL_LEDGER_HEADER_BYTES;
}

size_t fl_ledger_header_parse(const char *bytes, size_t size, fl_ledger_header *header)
{
    char text[FL_LEDGER_HEADER_BYTES + 1] = "";
    fl_ledger_header found = *header = (fl_ledger_header){ 0 };
    if (size >= FL_LEDGER_HEADER_BYTES)
        memcpy(text, bytes, FL_LEDGER_HEADER_BYTES);
    // NOLINTNEXTLINE(cert-err34-c): a number out of range only makes it another job's.
    int fields = sscanf(text, HEADER_FORMAT, &found.version, &found.job.high, &found.job.low,
                        &found.source.high, &found.source.low, &found.rank, &found.ranks);
    bool has_journal = found.version == FL_JOURNALED_LEDGER_VERSION && size >= FL_JOURNALED_HEADER_BYTES;
    if (has_journal) {
        found.version = FL_LEDGER_VERSION;
        memcpy(&found.generation, bytes + FL_LEDGER_HEADER_BYTES, sizeof found.generation);
        memcpy(&found.swapper, bytes + FL_LEDGER_HEADER_BYTES + sizeof found.generation,
               sizeof found.swapper);
    }
    if (fields >= 5 && found.version > 0 && found.version <= FL_LEDGER_VERSION)
        *header = found;
    return has_journal ? FL_JOURNALED_HEADER_BYTES : FL_LEDGER_HEADER_BYTES;
}

fl_status fl_ledger_draw_token(fl_ledger *ledger, fl_error *err)
{
    if (getrandom(&ledger->token, sizeof ledger->token, 0) != sizeof ledger->token)
        return fl_fail(err, FL_ERR_IO, "cannot get a random number: %s", fl_strerror(errno));
    ledger->token |= 1;
    return FL_OK;
}

fl_status fl_ledger_refuse_late(const fl_ledger *ledger, fl_error *err)
{
    return fl_fail(err, FL_ERR_IO,
                   "the run that listed this part is not going on in '%s': it has ended, another has taken "
                   "its place, or this machine does not share that folder; start the job again",
                   ledger->location->folder);
}

fl_status fl_ledger_refuse_busy(const fl_ledger *ledger, fl_error *err)
{
    return fl_fail(err, FL_ERR_IO,
                   "another process is writing this output in '%s'; wait for it, or if it is another rank, "
                   "add `shard: auto` to the job",
                   ledger->location->folder);
}

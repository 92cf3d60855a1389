#include "writers/bucket/journal.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "base/threads.h"
#include "storage/changes.h"

/*
 * A record's name is these numbers. It holds fl_changes, or has a single one in its name: a listing then
 * gives a thousand shards' entries in one request.
 */
enum {
    GENERATION,
    JOB,
    SEQUENCE, /* Above that of any record that its writer knew of. */
    CHECKSUM,
    CHANGE,
    MOST_NUMBERS = CHANGE + sizeof(fl_change) / sizeof(uint64_t)
};

/* More changes than this share a record. */
#define MOST_NAMED_CHANGES 8

typedef struct record {
    uint64_t numbers[MOST_NUMBERS];
    bool is_named;
    struct iovec changes; /* Unless it is. */
} record;

typedef struct record_list {
    const fl_journal *journal;
    record *items;
    size_t count;
} record_list;

uint64_t fl_job_number(const fl_ledger_header *header)
{
    fl_hash hash = header->job;
    fl_hash_bytes(&hash, &header->source, sizeof header->source);
    return hash.low;
}

static uint64_t checksum_of(struct iovec changes)
{
    fl_hash hash = { 0 };
    fl_hash_bytes(&hash, changes.iov_base, changes.iov_len);
    return hash.low;
}

static struct iovec changes_of(record *one)
{
    return one->is_named ? (struct iovec){ &one->numbers[CHANGE], sizeof(fl_change) } : one->changes;
}

static fl_url url_of(const fl_journal *journal, const record *one)
{
    return fl_url_of_numbers(fl_url_in(journal->work, FL_RECORDS_FOLDER).text, one->numbers,
                             one->is_named ? MOST_NUMBERS : CHANGE);
}

static bool is_known(const fl_journal *journal, const fl_change *change)
{
    size_t at = (size_t)change->index * sizeof change->entry;
    return at < journal->entries.size &&
           memcmp(journal->entries.bytes + at, &change->entry, sizeof change->entry) == 0;
}

static bool apply(fl_journal *journal, const fl_change *change)
{
    fl_buffer *entries = &journal->entries;
    size_t at = (size_t)change->index * sizeof change->entry, known = entries->size;
    if (at >= known && !fl_buffer_extend(entries, at + sizeof change->entry - known))
        return false;
    memset(entries->bytes + known, 0, entries->size - known);
    memcpy(entries->bytes + at, &change->entry, sizeof change->entry);
    return true;
}

static fl_status fetch_record(void *argument, int64_t index, fl_error *err)
{
    const record_list *list = argument;
    record *one = &list->items[index];
    const fl_url url = url_of(list->journal, one);
    return one->is_named ? FL_OK
                         : fl_cannot("read", url.text,
                                     fl_fetch((fl_path){ list->journal->ledger->environment, url.text },
                                              &one->changes, err),
                                     err);
}

static int by_sequence(const void *first, const void *second)
{
    const uint64_t *a = ((const record *)first)->numbers, *b = ((const record *)second)->numbers;
    int field = a[SEQUENCE] != b[SEQUENCE] ? SEQUENCE : CHECKSUM;
    return (a[field] > b[field]) - (a[field] < b[field]);
}

/* One that is damaged, or was removed a moment ago, counts as never written. */
static bool apply_record(fl_journal *journal, record *one)
{
    const struct iovec changes = changes_of(one);
    journal->last_sequence = FL_MAX(journal->last_sequence, one->numbers[SEQUENCE]);
    if (!changes.iov_base || checksum_of(changes) != one->numbers[CHECKSUM])
        return true;
    for (size_t at = 0; at + sizeof(fl_change) <= changes.iov_len; at += sizeof(fl_change)) {
        fl_change change;
        memcpy(&change, (const char *)changes.iov_base + at, sizeof change);
        if (change.index >= 0 && change.index <= UINT32_MAX && !apply(journal, &change))
            return false;
    }
    return true;
}

static fl_status load_records(fl_journal *journal, fl_error *err)
{
    fl_found_objects found = { 0 };
    fl_status status =
        fl_objects_list(journal->ledger->environment, fl_url_in(journal->work, FL_RECORDS_FOLDER).text,
                        FL_NO_FOLDERS, &found, err);
    record_list list = { journal, fl_arena_new(&found.arena, found.count + 1, sizeof *list.items) };
    for (size_t i = 0; list.items && i < found.count; i++) {
        record *one = &list.items[list.count];
        int count = fl_numbers_in_name(found.items[i].path, one->numbers, MOST_NUMBERS);
        one->is_named = count == MOST_NUMBERS;
        if (count != CHANGE && !one->is_named)
            continue;
        journal->last_generation = FL_MAX(journal->last_generation, one->numbers[GENERATION]);
        list.count += one->numbers[GENERATION] == journal->header.generation &&
                      one->numbers[JOB] == fl_job_number(&journal->header);
    }
    if (status == FL_OK && !list.items)
        status = fl_fail_memory(err);
    if (status == FL_OK) {
        qsort(list.items, list.count, sizeof *list.items, by_sequence);
        status = fl_parallel_try(FL_REQUESTS_AT_ONCE, (int64_t)list.count, fetch_record, &list, err);
    }
    for (size_t i = 0; i < list.count; i++) {
        if (status == FL_OK && !apply_record(journal, &list.items[i]))
            status = fl_fail_memory(err);
        free(list.items[i].changes.iov_base);
    }
    fl_arena_free(&found.arena);
    return status;
}

static fl_status read_header(const fl_ledger *ledger, const char *url, fl_ledger_header *header,
                             fl_error *err)
{
    char bytes[FL_JOURNALED_HEADER_BYTES];
    fl_read read = { bytes, .size = sizeof bytes };
    bool is_missing;
    fl_status status = fl_read_optional((fl_path){ ledger->environment, url }, &read, &is_missing, err);
    fl_ledger_header_parse(bytes, status == FL_OK && !is_missing ? read.got : 0, header);
    return fl_cannot("read", url, status, err);
}

fl_status fl_journal_is_current(const fl_journal *journal, bool *is_current, fl_error *err)
{
    fl_ledger_header header;
    fl_status status = read_header(journal->ledger, journal->url, &header, err);
    *is_current = status == FL_OK && fl_ledger_header_equal(&header, &journal->header);
    return status;
}

/* The records go with the header only if that has not changed while they were read. */
static fl_status fetch(fl_journal *journal, fl_error *err)
{
    fl_status status = FL_OK;
    for (bool is_current = false; status == FL_OK && !is_current;) {
        struct iovec *stored = &journal->stored;
        free(stored->iov_base);
        status =
            fl_cannot("read", journal->url,
                      fl_fetch((fl_path){ journal->ledger->environment, journal->url }, stored, err), err);
        if (status != FL_OK)
            return status;
        size_t start = fl_ledger_header_parse(stored->iov_base, stored->iov_len, &journal->header);
        size_t size = journal->header.version > 0 ? stored->iov_len - start : 0;
        journal->entries.size = 0;
        journal->last_generation = journal->header.generation;
        if (size > 0 && !fl_buffer_append(&journal->entries, (char *)stored->iov_base + start,
                                          size - size % sizeof(fl_ledger_entry)))
            return fl_fail_memory(err);
        if ((status = load_records(journal, err)) == FL_OK)
            status = fl_journal_is_current(journal, &is_current, err);
    }
    return status;
}

fl_status fl_journal_store(fl_journal *journal, fl_ledger_header header, fl_error *err)
{
    char start[FL_JOURNALED_HEADER_BYTES];
    fl_buffer bytes = { 0 };
    bool is_put = false;
    fl_status status =
        fl_buffer_append(&bytes, start, fl_ledger_header_print(&header, start)) &&
                fl_buffer_append(&bytes, journal->entries.bytes, journal->entries.size)
            ? fl_put_if((fl_path){ journal->ledger->environment, journal->url }, journal->stored,
                        (struct iovec){ bytes.bytes, bytes.size }, &is_put, err)
            : fl_fail_memory(err);
    if (status != FL_OK || !is_put) {
        free(bytes.bytes);
        return status == FL_OK ? FL_OUTDATED : fl_cannot("write", journal->url, status, err);
    }
    free(journal->stored.iov_base);
    journal->stored = (struct iovec){ bytes.bytes, bytes.size };
    journal->header = header;
    return FL_OK;
}

/* Ranks that start together choose the same number, so they agree even where no condition holds them to it.
 */
fl_status fl_journal_begin(fl_journal *journal, fl_ledger_header header, fl_error *err)
{
    header.generation = ++journal->last_generation;
    return fl_journal_store(journal, header, err);
}

static fl_status put_record(void *argument, int64_t index, fl_error *err)
{
    const record_list *list = argument;
    const record *one = &list->items[index];
    return fl_object_put(list->journal->ledger->environment, url_of(list->journal, one).text,
                         one->is_named ? "" : one->changes.iov_base, one->changes.iov_len, err);
}

static fl_status put_records(fl_journal *journal, const fl_buffer *changes, fl_error *err)
{
    record records[MOST_NAMED_CHANGES];
    size_t count = changes->size / sizeof(fl_change);
    bool are_named = count <= MOST_NAMED_CHANGES;
    record_list list = { journal, records, are_named ? count : 1 };
    for (size_t i = 0; i < list.count; i++) {
        records[i] = (record){ { journal->header.generation, fl_job_number(&journal->header),
                                 ++journal->last_sequence },
                               are_named };
        if (are_named)
            memcpy(&records[i].numbers[CHANGE], changes->bytes + i * sizeof(fl_change), sizeof(fl_change));
        else
            records[i].changes = (struct iovec){ changes->bytes, changes->size };
        records[i].numbers[CHECKSUM] = checksum_of(changes_of(&records[i]));
    }
    return fl_parallel_try(MOST_NAMED_CHANGES, (int64_t)list.count, put_record, &list, err);
}

/* Those that are news. A folded ledger gets a journal again for them. */
static fl_status put_changes(fl_journal *journal, const fl_change *changes, size_t count, fl_error *err)
{
    fl_buffer news = { 0 };
    fl_status status = FL_OK;
    for (size_t i = 0; i < count && status == FL_OK; i++) {
        if (is_known(journal, &changes[i]))
            continue;
        if (journal->header.generation == 0)
            status = fl_journal_begin(journal, journal->header, err);
        if (status == FL_OK &&
            !(apply(journal, &changes[i]) && fl_buffer_append(&news, &changes[i], sizeof *changes)))
            status = fl_fail_memory(err);
    }
    if (status == FL_OK)
        status = put_records(journal, &news, err);
    free(news.bytes);
    return status;
}

fl_status fl_journal_refuse_taken(const fl_journal *journal, fl_error *err)
{
    if (journal->ledger->request.run)
        return fl_ledger_refuse_late(journal->ledger, err);
    return fl_fail(err, FL_ERR_IO,
                   "another job, or another run of this one, has taken over the output in '%s'; wait for it, "
                   "or choose another path",
                   journal->ledger->location->folder);
}

/* Staged files lie in a folder of their generation's, so they are of use only if they are swapped in. */
static fl_status check_overtaken(fl_journal *journal, fl_error *err)
{
    const fl_ledger *ledger = journal->ledger;
    fl_ledger_header header = journal->header;
    fl_status status =
        header.swapper
            ? FL_OK
            : read_header(ledger,
                          fl_url_in(ledger->replaces->root.prefix, ledger->location->ledger_name).text,
                          &header, err);
    bool is_swapped = journal->header.swapper || journal->header.version == 0 || fl_may_have_twin(ledger);
    journal->is_overtaken = status == FL_OK && is_swapped && fl_ledger_is_same_output(ledger, &header);
    return status != FL_OK || journal->is_overtaken ? status : fl_journal_refuse_taken(journal, err);
}

/* The header is no longer the one that this process wrote under. */
static fl_status follow(fl_journal *journal, fl_error *err)
{
    const fl_ledger *ledger = journal->ledger;
    if (ledger->request.run)
        return fl_journal_refuse_taken(journal, err);
    if (ledger->replaces)
        return check_overtaken(journal, err);
    if (!fl_ledger_is_same_output(ledger, &journal->header))
        return fl_journal_refuse_taken(journal, err);
    if (fl_may_have_twin(ledger))
        return put_changes(journal, (const fl_change *)journal->own.bytes,
                           journal->own.size / sizeof(fl_change), err);
    return journal->header.generation == 0 ? FL_OK : fl_journal_refuse_taken(journal, err);
}

fl_status fl_journal_load(fl_journal *journal, fl_error *err)
{
    const fl_ledger_header joined = journal->header;
    if (journal->is_overtaken)
        return FL_OK;
    fl_status status;
    do {
        status = fetch(journal, err);
        if (status == FL_OK && journal->ledger->has_joined &&
            !fl_ledger_header_equal(&joined, &journal->header))
            status = follow(journal, err);
    } while (status == FL_OUTDATED);
    /* Whoever has been refused must go on being refused. */
    if (status != FL_OK)
        journal->header = joined;
    return status;
}

fl_status fl_journal_add(fl_journal *journal, const fl_change *changes, size_t count, fl_error *err)
{
    for (size_t i = 0; i < count; i++)
        if (fl_ledger_entry_is_settled(&changes[i].entry) &&
            !fl_buffer_append(&journal->own, &changes[i], sizeof *changes))
            return fl_fail_memory(err);
    fl_status status = FL_OK;
    for (bool is_current = false; status == FL_OK && !is_current && !journal->is_overtaken;) {
        if ((status = put_changes(journal, changes, count, err)) == FL_OK)
            status = fl_journal_is_current(journal, &is_current, err);
        if (status == FL_OUTDATED || (status == FL_OK && !is_current))
            status = fl_journal_load(journal, err);
    }
    return status;
}

void fl_journal_free(fl_journal *journal)
{
    free(journal->stored.iov_base);
    free(journal->entries.bytes);
    free(journal->own.bytes);
}

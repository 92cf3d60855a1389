#include "writers/spool.h"

#include <stdlib.h>
#include <string.h>

enum {
    STASH_BYTES = 8 << 20
};

static fl_status add_to_stash(fl_spool *spool, fl_ledger *ledger, const void *record, size_t size,
                              fl_error *err)
{
    uint8_t *end = fl_buffer_extend(&spool->newest, sizeof size + size);
    if (!end)
        return fl_fail_memory(err);
    memcpy(end, &size, sizeof size);
    if (size > 0)
        memcpy(end + sizeof size, record, size);
    if (spool->newest.size < STASH_BYTES)
        return FL_OK;
    spool->stashes++;
    return ledger->site->stash(ledger, &spool->newest, err);
}

fl_status fl_spool_add(fl_spool *spool, const fl_writer *writer, const void *record, size_t size,
                       fl_error *err)
{
    spool->count++;
    if (writer->ledger->site->stash)
        return add_to_stash(spool, writer->ledger, record, size, err);
    fl_status status = fl_draft_open(&spool->draft, writer->ledger, writer->parts * writer->files_per_part,
                                     writer->location.names.values[0], err);
    if (status == FL_OK)
        status = fl_draft_append(&spool->draft, &size, sizeof size, err);
    return status == FL_OK ? fl_draft_append(&spool->draft, record, size, err) : status;
}

/* No record lies across two stashes. */
static fl_status take_bytes(fl_spool *spool, fl_ledger *ledger, void *bytes, size_t size, fl_error *err)
{
    fl_status status = FL_OK;
    if (!ledger->site->stash) {
        status = fl_draft_read_at(&spool->draft, bytes, size, spool->offset, err);
    } else if (size > 0) {
        if (spool->offset == spool->oldest.size) {
            spool->offset = 0;
            if (spool->stashes-- > 0) {
                status = ledger->site->unstash(ledger, &spool->oldest, err);
            } else {
                free(spool->oldest.bytes);
                spool->oldest = spool->newest;
                spool->newest = (fl_buffer){ 0 };
            }
        }
        if (status == FL_OK && size > spool->oldest.size - spool->offset)
            return fl_fail(err, FL_ERR_IO, "the rows that wait in '%s' are damaged; run the job again",
                           ledger->location->folder);
        if (status == FL_OK)
            memcpy(bytes, spool->oldest.bytes + spool->offset, size);
    }
    spool->offset += size;
    return status;
}

fl_status fl_spool_take(fl_spool *spool, const fl_writer *writer, fl_buffer *out, fl_error *err)
{
    if (writer->rows->environment->cancelled)
        return fl_fail(err, FL_ERR_CANCELLED, "the iterator was cancelled");
    size_t size;
    fl_status status = take_bytes(spool, writer->ledger, &size, sizeof size, err);
    if (status != FL_OK)
        return status;
    uint8_t *record = fl_buffer_extend(out, size);
    status = record ? take_bytes(spool, writer->ledger, record, size, err) : fl_fail_memory(err);
    if (++spool->taken == spool->count)
        fl_spool_free(spool);
    return status;
}

void fl_spool_free(fl_spool *spool)
{
    fl_draft_discard(&spool->draft);
    free(spool->newest.bytes);
    free(spool->oldest.bytes);
    spool->newest = spool->oldest = (fl_buffer){ 0 };
}

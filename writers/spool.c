#include "writers/spool.h"

fl_status fl_spool_add(fl_spool *spool, const fl_writer *writer, const void *record, size_t size,
                       fl_error *err)
{
    fl_status status = fl_draft_open(&spool->draft, writer->ledger, writer->parts * writer->files_per_part,
                                     writer->location.names.values[0], err);
    if (status == FL_OK)
        status = fl_draft_append(&spool->draft, &size, sizeof size, err);
    spool->count++;
    return status == FL_OK ? fl_draft_append(&spool->draft, record, size, err) : status;
}

fl_status fl_spool_take(fl_spool *spool, const fl_writer *writer, fl_buffer *out, fl_error *err)
{
    if (writer->rows->environment->cancelled)
        return fl_fail(err, FL_ERR_CANCELLED, "the iterator was cancelled");
    size_t size;
    fl_status status = fl_draft_read_at(&spool->draft, &size, sizeof size, spool->offset, err);
    if (status != FL_OK)
        return status;
    uint8_t *record = fl_buffer_extend(out, size);
    status = record ? fl_draft_read_at(&spool->draft, record, size, spool->offset + sizeof size, err)
                    : fl_fail_memory(err);
    spool->offset += sizeof size + size;
    if (++spool->taken == spool->count)
        fl_draft_discard(&spool->draft);
    return status;
}

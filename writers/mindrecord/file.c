#include "writers/mindrecord/file.h"

#include <endian.h>
#include <inttypes.h>
#include <stdlib.h>

#include "formats/mindrecord/index.h"

enum {
    WRITE_BYTES = 32 << 10,
    READ_BYTES = 256 << 10
};

/* The file is the first of its part, and the index the second. */
static fl_status open_draft(fl_draft *draft, const fl_mind_set *set, int64_t index, fl_error *err)
{
    return fl_draft_open(draft, set->writer.ledger, index, set->writer.location.names.values[index], err);
}

static fl_mind_group *last_group(const fl_mind_file *file)
{
    return file->groups.size > 0 ? (fl_mind_group *)(file->groups.bytes + file->groups.size) - 1 : NULL;
}

/* Bytes that end where the last group's part does. */
static fl_status write_back(fl_mind_file *file, const fl_mind_set *set, fl_mind_part part, const void *bytes,
                            size_t size, fl_error *err)
{
    if (size == 0)
        return FL_OK;
    fl_mind_place place = last_group(file)->parts[part];
    place.start = place.end - (int64_t)size;
    return fl_draft_write_at(&file->draft, bytes, size, fl_mind_offset(&set->header.layout, place), err);
}

static fl_status flush(fl_mind_file *file, const fl_mind_set *set, fl_mind_part part, fl_error *err)
{
    size_t size = file->pending[part].size;
    file->pending[part].size = 0;
    return write_back(file, set, part, file->pending[part].bytes, size, err);
}

static fl_status flush_both(fl_mind_file *file, const fl_mind_set *set, fl_error *err)
{
    fl_status status = flush(file, set, FL_MIND_RAW, err);
    return status == FL_OK ? flush(file, set, FL_MIND_BLOB, err) : status;
}

static fl_status append(fl_mind_file *file, const fl_mind_set *set, fl_mind_part part, const uint8_t *bytes,
                        size_t size, fl_error *err)
{
    fl_status status = file->pending[part].size + size > WRITE_BYTES ? flush(file, set, part, err) : FL_OK;
    last_group(file)->parts[part].end += (int64_t)size;
    if (status != FL_OK || size > WRITE_BYTES)
        return status == FL_OK ? write_back(file, set, part, bytes, size, err) : status;
    uint8_t *end = fl_buffer_extend(&file->pending[part], size);
    if (!end)
        return fl_fail_memory(err);
    memcpy(end, bytes, size);
    return FL_OK;
}

/* A group's raw parts lie together, so a full raw page ends the blob page too. Nothing then has to move. */
static fl_status make_room(fl_mind_file *file, const fl_mind_set *set, size_t raw_size, size_t blob_size,
                           fl_error *err)
{
    const fl_mind_group *last = last_group(file);
    int64_t page_size = set->header.layout.page_size;
    bool raw_fits = last && last->parts[FL_MIND_RAW].end + (int64_t)raw_size <= page_size;
    if (raw_fits && last->parts[FL_MIND_BLOB].end + (int64_t)blob_size <= page_size)
        return FL_OK;
    fl_mind_group group = { last ? last->number + 1 : 0 };
    fl_mind_place *raw = &group.parts[FL_MIND_RAW];
    *raw = raw_fits ? last->parts[FL_MIND_RAW] : (fl_mind_place){ file->pages++ };
    raw->start = raw->end;
    group.parts[FL_MIND_BLOB].page = file->pages++;
    fl_status status = flush_both(file, set, err);
    if (status != FL_OK)
        return status;
    if (!fl_buffer_extend(&file->groups, sizeof group))
        return fl_fail_memory(err);
    *last_group(file) = group;
    return FL_OK;
}

static size_t part_size(const uint8_t *start)
{
    uint64_t length;
    memcpy(&length, start, sizeof length);
    return FL_MIND_LENGTH_BYTES + le64toh(length);
}

fl_status fl_mind_file_add(fl_mind_file *file, const fl_mind_set *set, int number, fl_error *err)
{
    size_t raw_size = part_size(set->row.bytes);
    uint32_t blob_size = (uint32_t)(set->row.size - raw_size);
    fl_status status = open_draft(&file->draft, set, 2 * (int64_t)number, err);
    if (status == FL_OK)
        status = make_room(file, set, raw_size, blob_size, err);
    if (status == FL_OK)
        status = append(file, set, FL_MIND_RAW, set->row.bytes, raw_size, err);
    if (status == FL_OK)
        status = append(file, set, FL_MIND_BLOB, set->row.bytes + raw_size, blob_size, err);
    if (status != FL_OK)
        return status;
    uint8_t *noted = fl_buffer_extend(&file->blob_sizes, sizeof blob_size);
    if (!noted)
        return fl_fail_memory(err);
    memcpy(noted, &blob_size, sizeof blob_size);
    last_group(file)->rows++;
    file->saved_bytes += set->saved_bytes;
    return FL_OK;
}

static fl_status write_header(fl_draft *draft, const fl_mind_header *header, fl_error *err)
{
    char *json;
    fl_status status = fl_mind_header_write(header, &json, err);
    if (status != FL_OK)
        return status;
    size_t length = strlen(json);
    if (FL_MIND_LENGTH_BYTES + length > (size_t)header->layout.header_size)
        status = fl_fail(err, FL_ERR_JOB,
                         "the header of '%s' takes %zu bytes, and has room for %" PRId64
                         "; raise the header size or the page size",
                         draft->file.path, FL_MIND_LENGTH_BYTES + length, header->layout.header_size);
    if (status == FL_OK)
        status = fl_draft_write_at(draft, &(uint64_t){ htole64(length) }, FL_MIND_LENGTH_BYTES, 0, err);
    if (status == FL_OK)
        status = fl_draft_write_at(draft, json, length, FL_MIND_LENGTH_BYTES, err);
    free(json);
    return status;
}

/* The index is made last, from the raw pages, so that only one is ever open however many files are. */
typedef struct indexing {
    fl_mind_file *file;
    const fl_mind_header *header;
    const fl_environment *environment;
    fl_mind_value *values;
    fl_buffer window;
    uint64_t from;
} indexing;

static fl_status view(indexing *self, uint64_t offset, size_t size, fl_span *out, fl_error *err)
{
    fl_status status = FL_OK;
    if (offset < self->from || offset + size > self->from + self->window.size) {
        size_t wanted = FL_MAX(size, FL_MIN(READ_BYTES, self->file->draft.file.size - offset));
        self->window.size = 0;
        self->from = offset;
        if (!fl_buffer_extend(&self->window, wanted))
            return fl_fail_memory(err);
        status = fl_draft_read_at(&self->file->draft, self->window.bytes, wanted, offset, err);
    }
    const uint8_t *start = self->window.bytes + (offset - self->from);
    *out = (fl_span){ start, start + size };
    return status;
}

static fl_status find_row(void *user, fl_mind_entry *entry, const fl_mind_value **values, fl_error *err)
{
    indexing *self = user;
    const fl_mind_schema *schema = &self->header->schema;
    if (self->environment->cancelled)
        return fl_fail(err, FL_ERR_CANCELLED, "the iterator was cancelled");
    fl_mind_place *raw = &entry->parts[FL_MIND_RAW], *blob = &entry->parts[FL_MIND_BLOB];
    uint64_t offset = fl_mind_offset(&self->header->layout, *raw);
    fl_span bytes;
    fl_status status = view(self, offset, FL_MIND_LENGTH_BYTES, &bytes, err);
    if (status == FL_OK)
        status = view(self, offset, part_size(bytes.next), &bytes, err);
    if (status != FL_OK)
        return status;
    raw->end = raw->start + (int64_t)fl_span_size(bytes);
    blob->end = blob->start + ((const uint32_t *)self->file->blob_sizes.bytes)[entry->row];
    bytes.next += FL_MIND_LENGTH_BYTES;
    *values = self->values;
    return schema->blob_count < schema->count ? fl_mind_split(schema, FL_MIND_RAW, bytes, self->values, err)
                                              : FL_OK;
}

static fl_status read_draft(void *draft, void *bytes, size_t size, uint64_t offset, fl_error *err)
{
    return fl_draft_read_at(draft, bytes, size, offset, err);
}

static fl_status write_draft(void *draft, const void *bytes, size_t size, uint64_t offset, fl_error *err)
{
    return fl_draft_write_at(draft, bytes, size, offset, err);
}

static fl_status write_index(fl_mind_file *file, const fl_mind_set *set, const fl_mind_header *header,
                             fl_draft *index, fl_error *err)
{
    indexing self = { file, header, set->writer.rows->environment,
                      calloc((size_t)header->schema.count, sizeof *self.values) };
    fl_status status = self.values
                           ? fl_mind_index_write((fl_database_file){ index, 0, read_draft, write_draft },
                                                 header, find_row, &self, err)
                           : fl_fail_memory(err);
    free(self.values);
    free(self.window.bytes);
    return status == FL_ERR_DATA ? FL_ERR_IO : status;
}

fl_status fl_mind_file_commit(fl_mind_file *file, const fl_mind_set *set, int number, fl_error *err)
{
    fl_mind_header header = set->header;
    header.file_number = number;
    header.saved_bytes = file->saved_bytes;
    header.layout.groups = (fl_mind_group *)file->groups.bytes;
    header.layout.group_count = (int64_t)(file->groups.size / sizeof(fl_mind_group));
    fl_draft index = { 0 };
    fl_status status = open_draft(&file->draft, set, 2 * (int64_t)number, err);
    if (status == FL_OK)
        status = flush_both(file, set, err);
    if (status == FL_OK)
        status = write_header(&file->draft, &header, err);
    if (status == FL_OK)
        status = open_draft(&index, set, 2 * (int64_t)number + 1, err);
    if (status == FL_OK)
        status = write_index(file, set, &header, &index, err);
    /* Whoever finds the file then finds its index. */
    if (status == FL_OK)
        status = fl_draft_commit(&index, 0, err);
    if (status == FL_OK)
        status = fl_draft_commit(&file->draft, 0, err);
    fl_draft_discard(&index);
    fl_mind_file_discard(file);
    return status;
}

void fl_mind_file_discard(fl_mind_file *file)
{
    fl_draft_discard(&file->draft);
    free(file->groups.bytes);
    free(file->blob_sizes.bytes);
    for (int part = 0; part < FL_MIND_PARTS; part++)
        free(file->pending[part].bytes);
    *file = (fl_mind_file){ 0 };
}

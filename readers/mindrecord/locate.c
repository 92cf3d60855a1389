#include "readers/mindrecord/locate.h"

#include <endian.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "formats/mindrecord/index.h"
#include "storage/folder_memo.h"
#include "storage/read_ahead.h"

enum {
    WINDOW_BYTES = 128 << 10,
    REMOTE_INDEX_BYTES = 4 << 20, /* For each request. */
    /* Between rows of this size, reading only the lengths is cheaper than reading through. */
    LONG_ROW = 8 << 10,
    MOST_CHUNK_ROWS = 8192
};

/* Part of a file that is read mostly forwards. */
typedef struct window {
    uint64_t from, to;
    uint8_t bytes[WINDOW_BYTES];
} window;

/* One part's way through a group's rows. */
typedef struct walk {
    window window;
    uint64_t next, end, length; /* The length is that of the row at `next`. */
    bool is_lost, is_cut, reads_through;
} walk;

typedef struct locator {
    const fl_mind_layout *layout;
    fl_mind_part first, last;
    fl_object_user *user;
    fl_chunk_list *list;
    fl_path index_path;
    fl_file index;
    fl_read of_index; /* The last read, into memory of its own. */
    walk walks[FL_MIND_PARTS];

    /* The next chunk. */
    uint32_t count;
    uint64_t size;
    fl_byte_range ranges[MOST_CHUNK_ROWS * FL_MIND_PARTS];
} locator;

static int span_count(const locator *self)
{
    return (int)(self->last - self->first) + 1;
}

static fl_status end_chunk(locator *self, fl_error *err)
{
    if (self->user->environment->cancelled)
        return fl_fail(err, FL_ERR_CANCELLED, "cancelled");
    if (self->count > 0 && !fl_chunk_list_add_spans(self->list, self->count, span_count(self), self->ranges))
        return fl_fail_memory(err);
    self->count = 0;
    self->size = 0;
    return FL_OK;
}

static fl_status add_row(locator *self, const fl_byte_range ranges[FL_MIND_PARTS], fl_error *err)
{
    fl_byte_range *out = self->ranges + (size_t)self->count++ * (size_t)span_count(self);
    for (fl_mind_part part = self->first; part <= self->last; part++) {
        *out++ = ranges[part];
        self->size += ranges[part].size;
    }
    return self->count == MOST_CHUNK_ROWS || self->size >= FL_CHUNK_BYTES ? end_chunk(self, err) : FL_OK;
}

static fl_status take_entry(void *user, const fl_mind_entry *entry, fl_error *err)
{
    locator *self = user;
    fl_byte_range ranges[FL_MIND_PARTS];
    for (int part = 0; part < FL_MIND_PARTS; part++)
        ranges[part] = (fl_byte_range){ fl_mind_offset(self->layout, entry->parts[part]),
                                        (uint64_t)(entry->parts[part].end - entry->parts[part].start) };
    return add_row(self, ranges, err);
}

static fl_status read_index_bytes(void *user, void *bytes, size_t size, uint64_t offset, fl_error *err)
{
    locator *self = user;
    fl_read *read = &self->of_index;
    if (offset < read->offset || offset + size > read->offset + read->got) {
        *read = (fl_read){ read->bytes, offset, read->size };
        fl_status status = fl_file_read(self->index_path, self->index, read, err);
        if (status != FL_OK || read->got < size)
            return status != FL_OK ? status : fl_fail(err, FL_ERR_DATA, "the index is truncated");
    }
    memcpy(bytes, (const char *)read->bytes + (offset - read->offset), size);
    return FL_OK;
}

/* FL_ERR_DATA if there is none that suits the file. */
static fl_status use_index_of(locator *self, const char *path, fl_error *err)
{
    char name[PATH_MAX + sizeof FL_MIND_INDEX_SUFFIX];
    snprintf(name, sizeof name, "%s" FL_MIND_INDEX_SUFFIX, path);
    self->index_path = (fl_path){ self->user->environment, name };
    fl_object_info info;
    fl_status status = fl_stat_as_listed(self->index_path, &info, err);
    if (status == FL_OK)
        status =
            info.kind == FL_OBJECT_FILE ? fl_file_open(self->index_path, &self->index, err) : FL_ERR_DATA;
    size_t room = fl_is_url(name) ? REMOTE_INDEX_BYTES : WINDOW_BYTES;
    self->of_index = (fl_read){ status == FL_OK ? malloc(room) : NULL, .size = room };
    if (status == FL_OK && !self->of_index.bytes)
        status = fl_fail_memory(err);
    if (status == FL_OK)
        status = fl_mind_index_read((fl_database_file){ self, (uint64_t)info.stamp.size, read_index_bytes },
                                    self->layout, take_entry, self, err);
    fl_file_close(&self->index);
    self->index_path.name = NULL;
    free(self->of_index.bytes);
    if (status == FL_ERR_DATA) {
        fl_chunk_list_clear(self->list);
        self->count = 0;
        self->size = 0;
    }
    return status;
}

/* Read the length at `next`. The walk is lost if a row cannot start there, and cut if the file has ended. */
static fl_status peek_length(locator *self, walk *way, fl_error *err)
{
    window *view = &way->window;
    if (way->next < view->from || way->next + FL_MIND_LENGTH_BYTES > view->to) {
        fl_read read = { view->bytes, way->next, way->reads_through ? WINDOW_BYTES : FL_MIND_LENGTH_BYTES };
        fl_status status = fl_read_ahead_get(self->user, self->list->file->object, &read, false, err);
        view->from = way->next;
        view->to = way->next + read.got;
        way->is_cut = read.got < FL_MIND_LENGTH_BYTES;
        if (status != FL_OK || way->is_cut)
            return status;
    }
    memcpy(&way->length, view->bytes + (way->next - view->from), sizeof way->length);
    way->length = le64toh(way->length);
    uint64_t room = way->end - way->next;
    way->is_lost = room < FL_MIND_LENGTH_BYTES || way->length > room - FL_MIND_LENGTH_BYTES;
    return FL_OK;
}

/* A length is believed only once it has led to another, or to the end of the group. */
static fl_status step(locator *self, walk *way, bool is_last, fl_byte_range *range, fl_error *err)
{
    *range = (fl_byte_range){ way->next, way->is_lost ? 0 : FL_MIND_LENGTH_BYTES };
    if (way->is_lost || way->is_cut)
        return FL_OK;
    range->size += way->length;
    way->next += range->size;
    way->is_lost = is_last && way->next != way->end;
    fl_status status = is_last ? FL_OK : peek_length(self, way, err);
    range->size = way->is_lost ? 0 : range->size;
    return status;
}

static fl_status walk_group(locator *self, const fl_mind_group *group, fl_error *err)
{
    fl_status status = FL_OK;
    for (fl_mind_part part = self->first; part <= self->last && status == FL_OK; part++) {
        walk *way = &self->walks[part];
        int64_t size = group->parts[part].end - group->parts[part].start;
        way->next = fl_mind_offset(self->layout, group->parts[part]);
        way->end = way->next + (uint64_t)size;
        way->is_lost = way->is_cut = false;
        way->reads_through = size < group->rows * LONG_ROW;
        status = peek_length(self, way, err);
    }
    for (int64_t row = 0; row < group->rows && status == FL_OK; row++) {
        fl_byte_range ranges[FL_MIND_PARTS];
        for (fl_mind_part part = self->first; part <= self->last && status == FL_OK; part++)
            status = step(self, &self->walks[part], row + 1 == group->rows, &ranges[part], err);
        if (status == FL_OK)
            status = add_row(self, ranges, err);
    }
    return status;
}

static fl_status locate(locator *self, fl_error *err)
{
    const fl_object *object = self->list->file->object;
    const fl_mind_group *groups = self->layout->groups, *end = groups + self->layout->group_count;
    int64_t rows = 0;
    for (const fl_mind_group *group = groups; group < end; group++)
        rows += group->rows;
    if (rows > object->stamp.size / FL_MIND_LENGTH_BYTES / FL_MIND_PARTS)
        return fl_fail(err, FL_ERR_DATA, "the file is truncated: it is too short for the rows in its header");
    fl_status status = rows > 0 ? use_index_of(self, object->real_path, err) : FL_OK;
    /* Where each file is a link into a store, as in Hugging Face's cache, the index lies beside the link. */
    if (status == FL_ERR_DATA && strcmp(object->path, object->real_path) != 0)
        status = use_index_of(self, object->path, err);
    if (status == FL_ERR_DATA)
        for (status = FL_OK; groups < end && status == FL_OK; groups++)
            status = walk_group(self, groups, err);
    return status == FL_OK ? end_chunk(self, err) : status;
}

fl_status fl_mind_locate(const fl_mind_layout *layout, fl_mind_part first, fl_mind_part last,
                         fl_object_user *user, fl_chunk_list *list, fl_error *err)
{
    locator *self = calloc(1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    self->layout = layout;
    self->first = first;
    self->last = last;
    self->user = user;
    self->list = list;
    fl_status status = locate(self, err);
    free(self);
    return status;
}

#include "readers/webdataset/archive.h"

fl_archive *fl_archive_open(const fl_record_file *file, fl_object_user *user, fl_arena *arena)
{
    fl_archive *self = fl_arena_alloc(arena, sizeof *self);
    if (!self)
        return NULL;
    self->input = (fl_object_input){ user, file->object };
    self->inflater = NULL;
    self->inflated = 0;
    if (file->compression == FL_UNCOMPRESSED)
        return self;
    if (!(self->inflater = fl_arena_alloc(arena, sizeof *self->inflater)))
        return NULL;
    self->inflater->input = (fl_byte_input){ fl_object_input_read, &self->input };
    fl_inflater_start(self->inflater, file->compression, (uint64_t)file->object->stamp.size);
    return self;
}

static size_t inflate_next(fl_archive *self, uint64_t size)
{
    size_t got = fl_inflate(self->inflater, self->bytes, (uint32_t)FL_MIN(size, sizeof self->bytes));
    self->inflated += got;
    return got;
}

static fl_span peek(void *archive, uint64_t offset, uint32_t size)
{
    fl_archive *self = archive;
    size_t got = 0;
    if (self->inflater) {
        while (self->inflated < offset && inflate_next(self, offset - self->inflated) > 0) {
        }
        got = self->inflated == offset ? inflate_next(self, size) : 0;
    } else if (self->input.status != FL_OK || offset >= (uint64_t)self->input.object->stamp.size ||
               !fl_object_input_read(&self->input, self->bytes, size, offset, &got)) {
        got = 0;
    }
    return (fl_span){ self->bytes, self->bytes + got };
}

fl_tar_input fl_archive_input(fl_archive *archive)
{
    return (fl_tar_input){ peek, archive };
}

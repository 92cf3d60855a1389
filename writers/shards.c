#include "writers/shards.h"

#include <inttypes.h>
#include <string.h>

enum {
    LONGEST_STEM = 200
};

fl_phrase fl_shard_writer_name(const fl_shard_writer *self, int64_t shard, const char *extension)
{
    if (self->format->numbers_only_several && self->writer.parts == 1)
        return fl_shard_writer_companion(self, extension);
    return fl_phrase_of("%s-%05" PRId64 "-of-%05" PRId64 "%s", self->stem, shard, self->writer.parts,
                        extension);
}

fl_phrase fl_shard_writer_companion(const fl_shard_writer *self, const char *suffix)
{
    return fl_phrase_of("%s%s", self->stem, suffix);
}

static bool is_among(const char *const *texts, const char *text)
{
    while (texts && *texts && strcmp(*texts, text) != 0)
        texts++;
    return texts && *texts;
}

static bool owns(const fl_output_location *location, const char *name)
{
    const fl_shard_writer *self =
        (const fl_shard_writer *)((const char *)location - offsetof(fl_shard_writer, writer.location));
    size_t length = strlen(self->stem), stem;
    if (strncmp(name, self->stem, length) != 0)
        return false;
    const char *extension = fl_shard_extension(name, &stem);
    return is_among(self->format->companions, name + length) ||
           (extension && stem == length &&
            (strcmp(extension, self->format->extension) == 0 || is_among(self->format->owned, extension)));
}

static fl_status choose_location(fl_shard_writer *self, const char *path, fl_arena *arena, fl_error *err)
{
    const char *name = basename(path), *extension = self->format->extension;
    size_t length = strlen(name);
    for (const char *dot = name; (dot = strchr(dot, '.')) && dot < name + length; dot++)
        if (strcmp(dot, extension) == 0 || is_among(self->format->owned, dot))
            length = (size_t)(dot - name);
    if (length == 0 || name[0] == '.' || length > LONGEST_STEM)
        return fl_fail(err, FL_ERR_JOB,
                       "`path` must end in the start of the files' names, as 'out/train' does, of at most %d "
                       "bytes and with no leading dot; got '%s'",
                       LONGEST_STEM, path);
    self->stem = fl_arena_text(arena, name, length);
    const char **names = fl_arena_new(arena, 1, sizeof *names);
    if (!self->stem || !names)
        return fl_fail_memory(err);
    names[0] = fl_arena_printf(arena, "%s", fl_shard_writer_name(self, 0, extension).text);
    self->writer.location =
        (fl_output_location){ name == path ? "." : fl_arena_text(arena, path, (size_t)(name - path)),
                              fl_arena_printf(arena, ".%s" FL_FOLDER_LEDGER_NAME, self->stem),
                              owns,
                              { 1, names } };
    return arena->failed ? fl_fail_memory(err) : FL_OK;
}

fl_status fl_shard_writer_init(fl_shard_writer *self, const fl_shard_format *format, const char *path,
                               fl_compression compression, fl_error *err)
{
    const fl_rows *rows = self->writer.rows;
    self->format = format;
    self->file = (fl_shard_file){ compression, rows->environment->workers };
    fl_warn_of_empty_shards(&self->writer);
    return choose_location(self, path, &rows->environment->arena, err);
}

static fl_status begin_file(fl_shard_writer *self, int64_t part, fl_error *err)
{
    if (self->file.draft.ledger)
        return FL_OK;
    self->name = fl_shard_writer_name(self, part, self->format->extension);
    return fl_shard_file_open(&self->file, self->writer.ledger, part * self->writer.files_per_part,
                              self->name.text, err);
}

/* For the record that the shard's pending bytes end in. */
static fl_status place(fl_shard_writer *self, size_t start, fl_error *err)
{
    fl_shard_file *file = &self->file;
    fl_status status = self->format->placed
                           ? self->format->placed(self, file->pending.bytes + start,
                                                  file->pending.size - start, file->stream_size + start, err)
                           : FL_OK;
    return status == FL_OK ? fl_shard_file_drain(file, err) : status;
}

/* No shard is open yet, so its buffer is free. */
static fl_status spool_record(fl_shard_writer *self, const fl_row *row, fl_error *err)
{
    fl_buffer *record = &self->file.pending;
    fl_status status = self->format->make(self, 0, row, record, err);
    if (status == FL_OK)
        status = fl_spool_add(&self->spool, &self->writer, record->bytes, record->size, err);
    record->size = 0;
    return status;
}

fl_status fl_shard_writer_write(fl_writer *writer, int64_t part, const fl_row *row, fl_error *err)
{
    fl_shard_writer *self = (fl_shard_writer *)writer;
    if (fl_needs_spool(writer))
        return spool_record(self, row, err);
    size_t start = self->file.pending.size;
    fl_status status = begin_file(self, part, err);
    if (status == FL_OK)
        status = self->format->make(self, part, row, &self->file.pending, err);
    return status == FL_OK ? place(self, start, err) : status;
}

fl_status fl_shard_writer_close(fl_shard_writer *self, int64_t part, size_t trailing_zeros, uint64_t notes,
                                fl_error *err)
{
    fl_status status = begin_file(self, part, err);
    while (status == FL_OK && fl_spool_has(&self->spool, &self->writer, part)) {
        size_t start = self->file.pending.size;
        if ((status = fl_spool_take(&self->spool, &self->writer, &self->file.pending, err)) == FL_OK)
            status = place(self, start, err);
    }
    if (status == FL_OK && trailing_zeros > 0) {
        uint8_t *trailer = fl_buffer_extend(&self->file.pending, trailing_zeros);
        if (!trailer)
            return fl_fail_memory(err);
        memset(trailer, 0, trailing_zeros);
    }
    if (status == FL_OK)
        status = fl_shard_file_end(&self->file, err);
    return status == FL_OK ? fl_draft_commit(&self->file.draft, notes, err) : status;
}

fl_status fl_shard_writer_put_classes(const fl_shard_writer *self, fl_error *err)
{
    const fl_writer *writer = &self->writer;
    return fl_companion_put_classes(writer->ledger, fl_shard_writer_companion(self, FL_CLASSES_SUFFIX).text,
                                    writer->rows->classes, writer->rows->class_count, err);
}

void fl_shard_writer_stop(fl_shard_writer *self)
{
    fl_shard_file_free(&self->file);
    fl_spool_free(&self->spool);
}

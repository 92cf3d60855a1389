/* The output: rows to numbered TFRecord files. */
#include "formats/tfrecord.h"

#include <inttypes.h>
#include <stdlib.h>

#include "formats/companions.h"
#include "writers/tfrecord/records.h"
#include "writers/tfrecord/shard_file.h"

enum {
    LONGEST_STEM = 200
};

typedef struct tfrecord_params {
    const char *path;
    int64_t shards;
    int compression;
} tfrecord_params;

typedef struct tfrecord_writer {
    fl_writer writer;
    const char *stem;
    fl_record_maker maker;
    fl_shard_file file;
    fl_phrase name; /* Of that file. */

    /* Rows in sequence can be divided only once they are counted, and wait here. */
    fl_shard_file spool;
    int64_t spooled, unspooled;
    uint64_t spool_offset;
} tfrecord_writer;

static fl_phrase shard_name(const tfrecord_writer *self, int64_t shard)
{
    return fl_phrase_of("%s-%05" PRId64 "-of-%05" PRId64 ".tfrecord", self->stem, shard, self->writer.parts);
}

static fl_phrase companion_name(const tfrecord_writer *self, const char *suffix)
{
    return fl_phrase_of("%s%s", self->stem, suffix);
}

static bool owns(const fl_output_location *location, const char *name)
{
    const char *first_shard = location->names.values[0];
    size_t length = FL_MAX(fl_shard_stem_length(name), fl_companion_stem_length(name));
    return length == fl_shard_stem_length(first_shard) && strncmp(name, first_shard, length) == 0;
}

static fl_status begin_file(tfrecord_writer *self, fl_shard_file *file, int64_t index, fl_error *err)
{
    if (file->draft.ledger)
        return FL_OK;
    self->name = shard_name(self, index % self->writer.parts);
    return fl_shard_file_open(file, self->writer.ledger, index, self->name.text, err);
}

static void tfrecord_sample(fl_writer *writer, const fl_row *row)
{
    fl_record_maker_sample(&((tfrecord_writer *)writer)->maker, row);
}

static fl_status tfrecord_write(fl_writer *writer, int64_t part, const fl_row *row, fl_error *err)
{
    tfrecord_writer *self = (tfrecord_writer *)writer;
    bool spools = writer->rows->positions == FL_ENDLESS && writer->parts > 1;
    fl_shard_file *file = spools ? &self->spool : &self->file;
    self->spooled += spools;
    fl_status status = begin_file(self, file, spools ? writer->parts : part, err);
    if (status == FL_OK)
        status = fl_record_make(&self->maker, row, &file->pending, err);
    return status == FL_OK ? fl_shard_file_drain(file, err) : status;
}

static fl_status unspool_record(tfrecord_writer *self, fl_error *err)
{
    if (self->writer.rows->environment->cancelled)
        return fl_fail(err, FL_ERR_CANCELLED, "the iterator was cancelled");
    uint8_t header[FL_FRAME_HEADER];
    fl_status status = fl_draft_read_at(&self->spool.draft, header, sizeof header, self->spool_offset, err);
    if (status != FL_OK)
        return status;
    size_t size = fl_frame_size(header);
    uint8_t *frame = fl_buffer_extend(&self->file.pending, size);
    status = frame ? fl_draft_read_at(&self->spool.draft, frame, size, self->spool_offset, err)
                   : fl_fail_memory(err);
    self->spool_offset += size;
    return status == FL_OK ? fl_shard_file_drain(&self->file, err) : status;
}

static fl_status tfrecord_close(fl_writer *writer, int64_t part, fl_error *err)
{
    tfrecord_writer *self = (tfrecord_writer *)writer;
    fl_status status = self->spool.draft.ledger ? fl_shard_file_end(&self->spool, err) : FL_OK;
    if (status == FL_OK)
        status = begin_file(self, &self->file, part, err);
    int64_t end = fl_part_start(part + 1, writer->parts, self->spooled);
    for (; self->unspooled < end && status == FL_OK; self->unspooled++)
        status = unspool_record(self, err);
    if (self->unspooled == self->spooled)
        fl_draft_discard(&self->spool.draft);
    if (status == FL_OK)
        status = fl_shard_file_end(&self->file, err);
    if (status == FL_OK)
        status = fl_draft_commit(&self->file.draft, self->maker.notes, err);
    self->maker.notes = 0;
    return status;
}

/* The schema comes last, so whoever finds it finds the rest. */
static fl_status tfrecord_finish(fl_writer *writer, uint64_t notes, fl_error *err)
{
    const tfrecord_writer *self = (const tfrecord_writer *)writer;
    char *schema, *shapes;
    fl_status status = fl_record_maker_describe(&self->maker, notes, &schema, &shapes, err);
    if (status == FL_OK)
        status = fl_companion_put_classes(writer->ledger, companion_name(self, FL_CLASSES_SUFFIX).text,
                                          writer->rows->classes, writer->rows->class_count, err);
    if (status == FL_OK)
        status = fl_companion_put(writer->ledger, companion_name(self, FL_SHAPES_SUFFIX).text, shapes, err);
    if (status == FL_OK)
        status = fl_companion_put(writer->ledger, companion_name(self, FL_SCHEMA_SUFFIX).text, schema, err);
    free(schema);
    free(shapes);
    return status;
}

static void tfrecord_stop(fl_writer *writer)
{
    tfrecord_writer *self = (tfrecord_writer *)writer;
    fl_shard_file_free(&self->file);
    fl_shard_file_free(&self->spool);
    fl_arena_free(&self->maker.scratch);
}

static fl_status choose_location(tfrecord_writer *self, const char *path, fl_arena *arena, fl_error *err)
{
    const char *name = basename(path), *extension = strrchr(name, '.');
    size_t length =
        extension && strcmp(extension, ".tfrecord") == 0 ? (size_t)(extension - name) : strlen(name);
    if (length == 0 || name[0] == '.' || length > LONGEST_STEM)
        return fl_fail(err, FL_ERR_JOB,
                       "`path` must end in the start of the files' names, as 'out/train' does, of at most %d "
                       "bytes and with no leading dot; got '%s'",
                       LONGEST_STEM, path);
    self->stem = fl_arena_text(arena, name, length);
    const char **names = fl_arena_new(arena, 1, sizeof *names);
    if (!self->stem || !names)
        return fl_fail_memory(err);
    names[0] = fl_arena_printf(arena, "%s", shard_name(self, 0).text);
    self->writer.location =
        (fl_output_location){ name == path ? "." : fl_arena_text(arena, path, (size_t)(name - path)),
                              fl_arena_printf(arena, ".%s" FL_FOLDER_LEDGER_NAME, self->stem),
                              owns,
                              { 1, names } };
    return arena->failed ? fl_fail_memory(err) : FL_OK;
}

static fl_status tfrecord_create(const void *params, const fl_rows *rows, fl_writer **out, fl_error *err)
{
    static const fl_writer_methods methods = { tfrecord_sample, tfrecord_write, tfrecord_close,
                                               tfrecord_finish, tfrecord_stop };
    static const fl_compression compressions[] = { FL_UNCOMPRESSED, FL_GZIP, FL_ZLIB };
    const tfrecord_params *p = params;
    fl_arena *arena = &rows->environment->arena;
    tfrecord_writer *self = fl_arena_new(arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    self->writer = (fl_writer){ &methods, rows, .parts = p->shards, .files_per_part = 1 };
    self->file = (fl_shard_file){ compressions[p->compression], rows->environment->workers };
    self->spool = (fl_shard_file){ FL_UNCOMPRESSED };
    if (p->shards > FL_MAX(rows->positions, 1))
        fl_warn(rows->environment, "%" PRId64 " of the %" PRId64 " shards will be empty; use fewer",
                p->shards - rows->positions, p->shards);
    *out = &self->writer;
    fl_status status = choose_location(self, p->path, arena, err);
    return status == FL_OK ? fl_record_maker_init(&self->maker, rows, &self->writer.needs_sample, err)
                           : status;
}

const fl_def fl_output_tfrecord = {
    .role = FL_ROLE_OUTPUT,
    .name = "tfrecord",
    .summary = "Write each row as a tf.train.Example, with a MindSpore schema and the class names beside the "
               "files.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(PATH, tfrecord_params, path, .required = true,
                     .help = "The start of the names: out/train gives out/train-00000-of-00016.tfrecord."),
            FL_PARAM(INT, tfrecord_params, shards, .preset = "1", .min = 1, .max = FL_MAX_SHARDS,
                     .help = "How many files. Each gets an equal run of the rows."),
            FL_PARAM(CHOICE, tfrecord_params, compression, .preset = "none",
                     .choices = (const char *const[]){ "none", "gzip", "zlib", NULL },
                     .help = "Of each whole file. It gains nothing on JPEGs."),
            { 0 },
        },
    .create = tfrecord_create,
};

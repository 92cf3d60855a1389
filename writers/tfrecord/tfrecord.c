/* The output: rows to numbered TFRecord files. */
#include <stdlib.h>

#include "writers/shards.h"
#include "writers/tfrecord/records.h"

typedef struct tfrecord_params {
    const char *path;
    int64_t shards;
    int compression;
} tfrecord_params;

typedef struct tfrecord_writer {
    fl_shard_writer shards;
    fl_record_maker maker;
} tfrecord_writer;

static void tfrecord_sample(fl_writer *writer, const fl_row *row)
{
    fl_record_maker_sample(&((tfrecord_writer *)writer)->maker, row);
}

static fl_status make_record(fl_shard_writer *self, int64_t part, const fl_row *row, fl_buffer *out,
                             fl_error *err)
{
    return fl_record_make(&((tfrecord_writer *)self)->maker, row, out, err);
}

static fl_status tfrecord_close(fl_writer *writer, int64_t part, fl_error *err)
{
    tfrecord_writer *self = (tfrecord_writer *)writer;
    fl_status status = fl_shard_writer_close(&self->shards, part, 0, self->maker.notes, err);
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
        status = fl_shard_writer_put_classes(&self->shards, err);
    if (status == FL_OK)
        status = fl_companion_put(
            writer->ledger, fl_shard_writer_companion(&self->shards, FL_SHAPES_SUFFIX).text, shapes, err);
    if (status == FL_OK)
        status = fl_companion_put(
            writer->ledger, fl_shard_writer_companion(&self->shards, FL_SCHEMA_SUFFIX).text, schema, err);
    free(schema);
    free(shapes);
    return status;
}

static void tfrecord_stop(fl_writer *writer)
{
    tfrecord_writer *self = (tfrecord_writer *)writer;
    fl_shard_writer_stop(&self->shards);
    fl_arena_free(&self->maker.scratch);
}

static fl_status tfrecord_create(const void *params, const fl_rows *rows, fl_writer **out, fl_error *err)
{
    static const fl_writer_methods methods = { tfrecord_sample, fl_shard_writer_write, tfrecord_close,
                                               tfrecord_finish, tfrecord_stop };
    static const char *const companions[] = { FL_SCHEMA_SUFFIX, FL_CLASSES_SUFFIX, FL_SHAPES_SUFFIX, NULL };
    static const fl_shard_format format = { ".tfrecord", .companions = companions, .make = make_record };
    static const fl_compression compressions[] = { FL_UNCOMPRESSED, FL_GZIP, FL_ZLIB };
    const tfrecord_params *p = params;
    tfrecord_writer *self = fl_arena_new(&rows->environment->arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    fl_writer *writer = *out = &self->shards.writer;
    *writer = (fl_writer){ &methods, rows, .parts = p->shards, .files_per_part = 1 };
    fl_status status =
        fl_shard_writer_init(&self->shards, &format, p->path, compressions[p->compression], err);
    return status == FL_OK ? fl_record_maker_init(&self->maker, rows, &writer->needs_sample, err) : status;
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

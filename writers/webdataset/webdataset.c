/* The output: rows to numbered tar archives, each with DALI's index, and wids' list of them all. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/threads.h"
#include "formats/tar_index.h"
#include "formats/tar_samples.h"
#include "storage/changes.h"
#include "writers/shards.h"
#include "writers/webdataset/members.h"

typedef struct webdataset_params {
    const char *path;
    int64_t shards;
    int compression;
} webdataset_params;

typedef struct webdataset_writer {
    fl_shard_writer shards;
    fl_sample_maker maker;
    int64_t made; /* Since the last shard was closed. */

    /* The open shard's index, which starts with its count. */
    fl_buffer lines;
    int64_t indexed;
} webdataset_writer;

/* The parts are written apart, so a number is unique only with its part's. */
static fl_status make_sample(fl_shard_writer *shards, int64_t part, const fl_row *row, fl_buffer *out,
                             fl_error *err)
{
    webdataset_writer *self = (webdataset_writer *)shards;
    return fl_sample_make(&self->maker, row, fl_phrase_of("%05" PRId64 "%09" PRId64, part, self->made++).text,
                          out, err);
}

static fl_status index_sample(fl_shard_writer *shards, const uint8_t *record, size_t size, uint64_t offset,
                              fl_error *err)
{
    webdataset_writer *self = (webdataset_writer *)shards;
    fl_span bytes = { record, record + size };
    fl_tar_member member = { .end = 0 };
    size_t key_length;
    while (fl_sample_next_member((fl_tar_input){ fl_tar_peek_span, &bytes }, member.end, &member, &key_length,
                                 NULL, &(fl_phrase){ 0 }) == FL_TAR_MEMBER) {
        /* DALI splits a line at any white space, and only prints the name. */
        for (char *at = member.name; *at; at++)
            if ((uint8_t)*at <= ' ')
                *at = '_';
        char entry[2 * FL_TAR_LONGEST_NAME + 64];
        int length =
            snprintf(entry, sizeof entry, "%s %" PRIu64 " %" PRIu64 " %s%c", member.name + key_length + 1,
                     offset + member.data, member.size, member.name, member.end == size ? '\n' : ' ');
        uint8_t *added = fl_buffer_extend(&self->lines, (size_t)length);
        if (!added)
            return fl_fail_memory(err);
        memcpy(added, entry, (size_t)length);
    }
    self->indexed++;
    return FL_OK;
}

static fl_status write_index(webdataset_writer *self, int64_t part, fl_error *err)
{
    const fl_writer *writer = &self->shards.writer;
    const fl_phrase name = fl_shard_writer_name(&self->shards, part, FL_INDEX_EXTENSION),
                    head = fl_phrase_of(FL_DALI_INDEX_VERSION "%" PRId64 "\n", self->indexed);
    fl_draft draft = { 0 };
    fl_status status =
        fl_draft_open(&draft, writer->ledger, part * writer->files_per_part + 1, name.text, err);
    if (status == FL_OK)
        status = fl_draft_append(&draft, head.text, strlen(head.text), err);
    if (status == FL_OK && self->lines.size > 0)
        status = fl_draft_append(&draft, self->lines.bytes, self->lines.size, err);
    if (status == FL_OK)
        status = fl_draft_commit(&draft, 0, err);
    fl_draft_discard(&draft);
    return status;
}

static fl_status webdataset_close(fl_writer *writer, int64_t part, fl_error *err)
{
    webdataset_writer *self = (webdataset_writer *)writer;
    fl_status status = fl_shard_writer_close(&self->shards, part, FL_TAR_END_BYTES, 0, err);
    if (status == FL_OK && self->shards.format->placed)
        status = write_index(self, part, err);
    self->made = self->indexed = 0;
    self->lines.size = 0;
    return status;
}

typedef struct shard_facts {
    const fl_shard_writer *shards;
    int64_t samples, size;
} shard_facts;

/* Other ranks have written shards too, so their counts are read back. */
static fl_status read_back(void *all, int64_t part, fl_error *err)
{
    shard_facts *facts = (shard_facts *)all + part;
    const fl_ledger *ledger = facts->shards->writer.ledger;
    const fl_phrase name = fl_shard_writer_name(facts->shards, part, facts->shards->format->extension),
                    index = fl_shard_writer_name(facts->shards, part, FL_INDEX_EXTENSION);
    fl_object_info info;
    fl_status status = fl_stat((fl_path){ ledger->environment, name.text, &ledger->root }, &info, err);
    if (status != FL_OK)
        return fl_cannot("read back", name.text, status, err);
    char head[32] = "";
    status = fl_read_once((fl_path){ ledger->environment, index.text, &ledger->root },
                          &(fl_read){ head, .size = sizeof head - 1 }, err);
    facts->samples = strtoll(head + strlen(FL_DALI_INDEX_VERSION), NULL, 10);
    facts->size = info.stamp.size;
    return fl_cannot("read back", index.text, status, err);
}

static fl_status list_shards(const webdataset_writer *self, char **json, fl_error *err)
{
    fl_arena arena = { 0 };
    fl_value *root = fl_value_add(&arena, NULL, NULL, FL_VALUE_MAP);
    fl_value_add_text(&arena, root, "__kind__", "wids-shard-index-v1");
    fl_value_add_int(&arena, root, "wids_version", 1);
    fl_value_add_text(&arena, root, "name", self->shards.stem);
    fl_value *list = fl_value_add(&arena, root, "shardlist", FL_VALUE_LIST);
    const fl_shard_writer *shards = &self->shards;
    int64_t count = shards->writer.parts;
    shard_facts *facts = fl_arena_new(&arena, (size_t)count, sizeof *facts);
    for (int64_t part = 0; facts && part < count; part++)
        facts[part].shards = shards;
    int threads = shards->writer.ledger->root.store == &fl_store_local ? 1 : FL_REQUESTS_AT_ONCE;
    fl_status status = facts ? fl_parallel_try(threads, count, read_back, facts, err) : fl_fail_memory(err);
    for (int64_t part = 0; part < count && status == FL_OK; part++) {
        fl_value *entry = fl_value_add(&arena, list, NULL, FL_VALUE_MAP);
        fl_value_add_text(&arena, entry, "url",
                          fl_shard_writer_name(shards, part, shards->format->extension).text);
        fl_value_add_int(&arena, entry, "nsamples", facts[part].samples);
        fl_value_add_int(&arena, entry, "filesize", facts[part].size);
    }
    if (status == FL_OK)
        status = fl_value_to_exact_json(&arena, root, json, err);
    fl_arena_free(&arena);
    return status;
}

static fl_status webdataset_finish(fl_writer *writer, uint64_t notes, fl_error *err)
{
    const webdataset_writer *self = (const webdataset_writer *)writer;
    char *json = NULL;
    fl_status status = fl_shard_writer_put_classes(&self->shards, err);
    if (status == FL_OK && self->shards.format->placed)
        status = list_shards(self, &json, err);
    if (status == FL_OK)
        status = fl_companion_put(writer->ledger,
                                  fl_shard_writer_companion(&self->shards, FL_WIDS_SUFFIX).text, json, err);
    free(json);
    return status;
}

static void webdataset_stop(fl_writer *writer)
{
    webdataset_writer *self = (webdataset_writer *)writer;
    fl_shard_writer_stop(&self->shards);
    fl_arena_free(&self->maker.scratch);
    free(self->lines.bytes);
}

static fl_status webdataset_create(const void *params, const fl_rows *rows, fl_writer **out, fl_error *err)
{
    static const fl_writer_methods methods = { NULL, fl_shard_writer_write, webdataset_close,
                                               webdataset_finish, webdataset_stop };
    static const char *const owned[] = { ".tar", ".tar.gz", FL_INDEX_EXTENSION, NULL };
    static const char *const companions[] = { FL_CLASSES_SUFFIX, FL_WIDS_SUFFIX, NULL };
    /* No reader of indexes can seek in a compressed archive. */
    static const fl_shard_format plain = { ".tar", owned, companions, make_sample, index_sample },
                                 compressed = { ".tar.gz", owned, companions, make_sample };
    const webdataset_params *p = params;
    webdataset_writer *self = fl_arena_new(&rows->environment->arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    bool is_plain = p->compression == 0;
    *out = &self->shards.writer;
    **out = (fl_writer){ &methods, rows, .parts = p->shards, .files_per_part = is_plain ? 2 : 1 };
    fl_status status = fl_shard_writer_init(&self->shards, is_plain ? &plain : &compressed, p->path,
                                            is_plain ? FL_UNCOMPRESSED : FL_GZIP, err);
    return status == FL_OK ? fl_sample_maker_init(&self->maker, rows, err) : status;
}

const fl_def fl_output_webdataset = {
    .role = FL_ROLE_OUTPUT,
    .name = "webdataset",
    .summary =
        "Write each row as the files KEY.jpg, KEY.cls and so on in tar archives, with indexes for DALI and "
        "wids and the class names beside them.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(PATH, webdataset_params, path, .required = true,
                     .help = "The start of the names: out/train gives out/train-00000-of-00016.tar."),
            FL_PARAM(INT, webdataset_params, shards, .preset = "1", .min = 1, .max = FL_MAX_SHARDS,
                     .help = "How many archives. Each gets an equal run of the rows."),
            FL_PARAM(CHOICE, webdataset_params, compression, .preset = "none",
                     .choices = (const char *const[]){ "none", "gzip", NULL },
                     .help = "Of each whole archive, which then gets no index. It gains nothing on JPEGs."),
            { 0 },
        },
    .create = webdataset_create,
};

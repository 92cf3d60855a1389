/* The public functions by which a program writes MindRecord rows one at a time, with no job. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/threads.h"
#include "writers/finishing.h"
#include "writers/mindrecord/file.h"
#include "writers/starting.h"

struct fl_mindrecord_writer {
    fl_mind_set set;
    fl_environment environment;
    fl_rows rows;
    fl_mind_file *files;
    fl_span *values;
    unsigned generation;
    bool has_named_files; /* Or has tried to. */
    fl_status status; /* FL_END once it is committed. A failure is final, since a file would lack a row. */
    fl_error error;
};

static fl_status read_size(const fl_value *options, const char *key, int64_t least, int64_t most,
                           int64_t *out, fl_error *err)
{
    const fl_value *value = fl_value_get(options, key);
    if (!value || (fl_value_as_int(value, out) && *out >= least && *out <= most))
        return FL_OK;
    return fl_fail(err, FL_ERR_JOB, "%s must be from %" PRId64 " to %" PRId64 ", got %s", key, least, most,
                   fl_value_summary(value).text);
}

/* What is not text becomes `otherwise`. Gives no values when memory runs out. */
static fl_texts read_texts(const fl_value *options, const char *key, const char *otherwise, fl_arena *arena)
{
    const fl_value *list = fl_value_get(options, key);
    const char **texts = fl_arena_new(arena, list ? (size_t)list->count + 1 : 1, sizeof *texts);
    int count = 0;
    for (const fl_value *entry = list && texts ? list->first : NULL; entry; entry = entry->next)
        texts[count++] = entry->text ? entry->text : otherwise;
    return (fl_texts){ count, texts };
}

static fl_status read_schema(fl_mindrecord_writer *self, const fl_value *options, fl_error *err)
{
    fl_arena *arena = &self->environment.arena;
    const fl_value *description = fl_value_get(options, "desc");
    fl_texts indexed = read_texts(options, "index_fields", "", arena);
    fl_texts classes = read_texts(options, "classes", NULL, arena);
    if (!indexed.values || !classes.values)
        return fl_fail_memory(err);
    self->rows.classes = classes.values;
    self->rows.class_count = classes.count;
    fl_status status = fl_mind_set_declare(&self->set, fl_value_get(options, "schema"), indexed, arena, err);
    self->set.header.schema.description = description && description->text ? description->text : "";
    return status;
}

static fl_status read_options(fl_mindrecord_writer *self, const fl_value *options, bool needs_all,
                              fl_error *err)
{
    fl_mind_layout *layout = &self->set.header.layout;
    const fl_value *path = fl_value_get(options, "path");
    fl_status status = read_size(options, "shards", 1, FL_MIND_MOST_FILES, &self->set.writer.parts, err);
    if (status == FL_OK)
        status = read_size(options, "header_size", FL_MIND_LEAST_HEADER, FL_MIND_MOST_HEADER,
                           &layout->header_size, err);
    if (status == FL_OK)
        status =
            read_size(options, "page_size", FL_MIND_LEAST_PAGE, FL_MIND_MOST_PAGE, &layout->page_size, err);
    if (status == FL_OK && (path || needs_all))
        status = fl_mind_set_name(&self->set, path && path->text ? path->text : "", err);
    if (status == FL_OK &&
        (needs_all || fl_value_get(options, "schema") || fl_value_get(options, "index_fields")))
        status = read_schema(self, options, err);
    return status;
}

/* The ledger keeps other writers out, and an old set in place until the new one is whole. */
static fl_status start(fl_mindrecord_writer *self, const fl_value *options, fl_error *err)
{
    fl_writer *writer = &self->set.writer;
    fl_arena *arena = &self->environment.arena;
    self->files = fl_arena_new(arena, (size_t)writer->parts, sizeof *self->files);
    self->values = fl_arena_new(arena, (size_t)self->set.header.schema.count, sizeof *self->values);
    if (!self->files || !self->values || !(self->environment.enclosure = fl_enclosure_create(arena)))
        return fl_fail_memory(err);
    fl_ledger_request request = { { FL_LEDGER_VERSION }, .end = FL_ENDLESS };
    fl_hash_number(&request.header.job, writer->parts);
    fl_value_as_bool(fl_value_get(options, "force"), &request.force);
    fl_ledger *ledger;
    fl_status status = fl_output_start(&writer->location, &request, &self->environment, &ledger, err);
    writer->ledger = status == FL_OK ? ledger : NULL;
    return status;
}

fl_status fl_mindrecord_create(const char *options, fl_mindrecord_writer **out, fl_error *err)
{
    static const fl_writer_methods methods = { .finish = fl_mind_set_finish };
    if (out)
        *out = NULL;
    fl_mindrecord_writer *self = calloc(1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    self->set = (fl_mind_set){ { &methods, &self->rows, .parts = 1 },
                               { .layout = { FL_MIND_USUAL_HEADER, FL_MIND_USUAL_PAGE } } };
    self->rows.environment = &self->environment;
    self->generation = fl_fork_generation();
    fl_value *root;
    fl_status status = fl_value_parse(&self->environment.arena, NULL, options, strlen(options), &root, err);
    if (status == FL_OK)
        status = read_options(self, root, out != NULL, err);
    if (status == FL_OK && out)
        status = start(self, root, err);
    if (status == FL_OK && out)
        *out = self;
    else
        fl_mindrecord_free(self);
    return status;
}

static fl_status check_usable(const fl_mindrecord_writer *self, fl_error *err)
{
    if (self->generation != fl_fork_generation())
        return fl_fail(err, FL_ERR_USAGE, "the writer belongs to another process; give each process its own");
    if (self->status == FL_END)
        return fl_fail(err, FL_ERR_USAGE, "the files have been committed, and take no more rows");
    return self->status == FL_OK ? FL_OK : fl_fail_with(err, self->status, &self->error);
}

fl_status fl_mindrecord_write(fl_mindrecord_writer *self, int shard, int count, const void *const *values,
                              const size_t *sizes, fl_error *err)
{
    fl_status status = check_usable(self, err);
    if (status != FL_OK)
        return status;
    if (shard < 0 || shard >= self->set.writer.parts || count != self->set.header.schema.count)
        return fl_fail(err, FL_ERR_USAGE, "a row needs a shard below %" PRId64 ", and %d values",
                       self->set.writer.parts, self->set.header.schema.count);
    for (int i = 0; i < count; i++) {
        const uint8_t *start = sizes[i] > 0 ? values[i] : "";
        self->values[i] = (fl_span){ start, start + sizes[i] };
    }
    if ((status = fl_mind_set_make_row(&self->set, self->values, err)) != FL_OK)
        return status;
    self->status = fl_mind_file_add(&self->files[shard], &self->set, shard, &self->error);
    return check_usable(self, err);
}

/* No job will go on with these files, so nothing needs a record of them. */
static void remove_ledger(fl_ledger *ledger)
{
    fl_ledger *shown = ledger->replaces ? ledger->replaces : ledger;
    fl_error ignored;
    shown->site->remove(shown, fl_unfinished_mark_name(shown->location).text, &ignored);
    shown->site->remove(shown, shown->location->ledger_name, &ignored);
}

fl_status fl_mindrecord_commit(fl_mindrecord_writer *self, fl_error *err)
{
    fl_status status = check_usable(self, err);
    if (status != FL_OK)
        return status;
    fl_writer *writer = &self->set.writer;
    self->has_named_files = true;
    for (int shard = 0; shard < writer->parts && status == FL_OK; shard++)
        status = fl_mind_file_commit(&self->files[shard], &self->set, shard, &self->error);
    if (status == FL_OK)
        status = fl_output_finish(writer, &self->error);
    self->status = status == FL_OK ? FL_END : status;
    if (status != FL_OK)
        return fl_fail_with(err, status, &self->error);
    remove_ledger(writer->ledger);
    return FL_OK;
}

void fl_mindrecord_free(fl_mindrecord_writer *self)
{
    /* A forked child must leave the parent's drafts and locks alone. */
    if (!self || self->generation != fl_fork_generation())
        return;
    fl_ledger *ledger = self->set.writer.ledger;
    for (int shard = 0; ledger && shard < self->set.writer.parts; shard++)
        fl_mind_file_discard(&self->files[shard]);
    if (ledger)
        fl_output_leave(ledger, self->status == FL_END);
    if (ledger && !ledger->replaces && !self->has_named_files)
        remove_ledger(ledger);
    free(self->set.row.bytes);
    fl_environment_free(&self->environment);
    free(self);
}

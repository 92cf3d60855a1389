#include "readers/parquet/dataset.h"

#include <stdlib.h>

#include "base/threads.h"
#include "storage/read_ahead.h"

enum {
    SHORTEST_GUESS = 4 << 10,
    LONGEST_GUESS = 256 << 10
};

/* A footer while it is read. */
typedef struct opened {
    fl_parquet_reader reader;
    fl_parquet_footer footer;
    fl_parquet_chunk *chunks; /* Of one group. */
} opened;

typedef struct opening {
    fl_parquet_dataset *dataset;
    const char *model; /* The path of the file that gave the columns. */
    fl_hash features;  /* Of its metadata. */
} opening;

static void drop_groups(const fl_parquet_dataset *self, fl_parquet_file *file)
{
    for (int64_t i = 0; i < file->group_count * self->leaf_count; i++)
        fl_parquet_strip_close(&file->strips[i]);
    free(file->strips);
    file->strips = NULL;
    file->group_count = 0;
}

static void free_dataset(void *argument)
{
    fl_parquet_dataset *self = argument;
    for (int i = 0; self->files && i < self->index->listing.count; i++) {
        drop_groups(self, &self->files[i]);
        free(self->files[i].leaves);
        free((void *)self->files[i].fault);
    }
}

fl_status fl_parquet_dataset_create(fl_arena *arena, fl_parquet_dataset **dataset, fl_error *err)
{
    if (!(*dataset = fl_arena_new(arena, 1, sizeof **dataset)))
        return fl_fail_memory(err);
    for (int i = 0; i < FL_PARQUET_LOCKS; i++)
        pthread_mutex_init(&(*dataset)->locks[i], NULL);
    return fl_arena_on_free(arena, free_dataset, *dataset, err);
}

/* For a file that does not end as Parquet does. */
static fl_status explain_ending(opened *self, fl_parquet_file *file, fl_error *err)
{
    fl_span start;
    fl_error cause;
    const fl_byte_range range = { 0, FL_MIN((uint64_t)file->listed->object->stamp.size, 512) };
    fl_status status = fl_parquet_fetch(&self->reader, file, range, &self->reader.scratch, &start, &cause);
    if (status != FL_OK)
        return fl_fail_with(err, status, &cause);
    if (range.size == 0)
        return fl_fail(err, FL_ERR_DATA, "the file is empty, which no Parquet file is");
    if (range.size >= FL_PARQUET_MAGIC_BYTES && fl_parquet_has_magic(start.next))
        return FL_ERR_DATA;
    return fl_fail(err, FL_ERR_DATA, "this is not a Parquet file");
}

static fl_status open_footer(opened *self, fl_parquet_dataset *dataset, fl_parquet_file *file, fl_error *err)
{
    fl_record_storage *storage = &dataset->index->storage;
    *self = (opened){ { storage, { storage->environment } } };
    fl_arena *arena = &self->reader.scratch;
    uint64_t end = (uint64_t)file->listed->object->stamp.size;
    uint8_t tail[FL_PARQUET_TAIL_BYTES] = { 0 };
    uint32_t size;
    fl_span bytes;
    if (storage->environment->cancelled)
        return fl_fail(err, FL_ERR_CANCELLED, "cancelled");
    /* Most often, one request for the end of a remote file gives its footer and its offset indexes. */
    uint64_t guess = FL_MIN(FL_MAX(end / 1024, SHORTEST_GUESS), FL_MIN(end, LONGEST_GUESS));
    fl_read_ahead_fetch(storage->environment, file->listed->object, end - guess, guess);
    fl_status status = end < sizeof tail
                           ? FL_OK
                           : fl_parquet_read(&self->reader, file,
                                             (fl_byte_range){ end - sizeof tail, sizeof tail }, tail, err);
    if (status != FL_OK)
        return status;
    if (fl_parquet_footer_size(tail, end, &size, err) != FL_OK)
        return explain_ending(self, file, err);
    status = fl_parquet_fetch(&self->reader, file, (fl_byte_range){ end - sizeof tail - size, size }, arena,
                              &bytes, err);
    if (status == FL_OK)
        status = fl_parquet_footer_parse(bytes, arena, &self->footer, err);
    if (status == FL_OK &&
        !(self->chunks = fl_arena_new(arena, (size_t)self->footer.schema.count, sizeof *self->chunks)))
        return fl_fail_memory(err);
    return status;
}

static fl_hash hash_of(fl_span bytes)
{
    fl_hash hash = { 0 };
    fl_hash_bytes(&hash, bytes.next ? bytes.next : (const uint8_t *)"", fl_span_size(bytes));
    return hash;
}

static fl_status read_features(const opened *self, fl_arena *arena, const fl_json **features, fl_error *err)
{
    fl_span json = self->footer.huggingface;
    *features = NULL;
    fl_status status =
        json.next ? fl_hf_features_parse((const char *)json.next, fl_span_size(json), arena, features, err)
                  : FL_OK;
    if (status != FL_ERR_DATA)
        return status;
    fl_error_prefix(err, "its footer is damaged, in the metadata '" FL_HUGGINGFACE_KEY "'");
    return FL_ERR_DATA;
}

/* The number among the used leaves, which it joins if it is new. `numbers` has those so far, plus 1. */
static int use_leaf(fl_parquet_dataset *self, const fl_parquet_schema *schema, int *numbers, int leaf)
{
    if (numbers[leaf] == 0) {
        self->leaves[self->leaf_count] = schema->leaves[leaf];
        numbers[leaf] = ++self->leaf_count;
    }
    return numbers[leaf] - 1;
}

static fl_status choose_columns(opening *self, opened *model, fl_texts wanted, fl_error *err)
{
    fl_parquet_dataset *dataset = self->dataset;
    fl_environment *environment = dataset->index->storage.environment;
    fl_arena *arena = &environment->arena, *scratch = &model->reader.scratch;
    const fl_parquet_schema *schema = &model->footer.schema;
    fl_leaf *leaves = fl_arena_new(scratch, (size_t)schema->count, sizeof *leaves);
    int *numbers = fl_arena_new(scratch, (size_t)schema->count, sizeof *numbers);
    fl_table_contents contents = { fl_arena_printf(scratch, "'%s'", self->model), schema->count, leaves };
    for (int i = 0; leaves && i < schema->count; i++) {
        fl_leaf *leaf = &schema->leaves[i].leaf;
        leaf->name = fl_arena_text(arena, leaf->name, strlen(leaf->name));
        leaves[i] = *leaf;
    }
    if (!leaves || !numbers || !contents.name || arena->failed)
        return fl_fail_memory(err);
    self->features = hash_of(model->footer.huggingface);
    fl_status status = read_features(model, arena, &contents.features, err);
    for (int64_t rows; status == FL_OK && model->footer.groups_left > 0;) {
        status = fl_parquet_take_group(&model->footer, &rows, model->chunks, err);
        for (int i = 0; status == FL_OK && rows > 0 && i < schema->count; i++)
            leaves[i].obstacle = leaves[i].obstacle ? leaves[i].obstacle : model->chunks[i].obstacle;
    }
    if (status == FL_OK)
        status = fl_table_choose(&contents, wanted, environment, &dataset->table, err);
    if (status != FL_OK)
        return status;
    if (!(dataset->leaves = fl_arena_new(arena, 2 * (size_t)dataset->table.count, sizeof *dataset->leaves)))
        return fl_fail_memory(err);
    for (fl_table_column *column = dataset->table.columns;
         column < dataset->table.columns + dataset->table.count; column++) {
        column->values = use_leaf(dataset, schema, numbers, column->values);
        column->paths = column->paths < 0 ? -1 : use_leaf(dataset, schema, numbers, column->paths);
    }
    return FL_OK;
}

/* From the first file whose footer is sound. */
static fl_status find_columns(opening *self, fl_texts wanted, fl_error *err)
{
    fl_parquet_dataset *dataset = self->dataset;
    fl_status status = FL_ERR_DATA;
    fl_error first;
    for (int i = 0; i < dataset->index->listing.count && status == FL_ERR_DATA; i++) {
        opened model;
        fl_error cause;
        self->model = dataset->files[i].listed->object->path;
        status = open_footer(&model, dataset, &dataset->files[i], &cause);
        if (status == FL_OK)
            status = choose_columns(self, &model, wanted, &cause);
        if (status != FL_OK && status != FL_ERR_JOB)
            fl_error_prefix(&cause, "cannot read '%s'", self->model);
        status = status == FL_ERR_DATA && model.reader.read_failed ? FL_ERR_IO : status;
        if (status != FL_OK && (i == 0 || status != FL_ERR_DATA))
            first = cause;
        fl_parquet_reader_rest(&model.reader);
    }
    return status == FL_OK ? FL_OK : fl_fail_with(err, status == FL_ERR_DATA ? FL_ERR_IO : status, &first);
}

static fl_phrase type_text(const fl_leaf *leaf)
{
    fl_phrase text = fl_phrase_of("%s", leaf->kind == FL_LEAF_TEXT    ? "text"
                                        : leaf->kind == FL_LEAF_BYTES ? "bytes"
                                                                      : fl_dtype_name(leaf->dtype));
    if (leaf->length > 0)
        text = fl_phrase_of("%d bytes", (int)leaf->length);
    for (int i = 0; i < leaf->depth; i++)
        text = fl_phrase_of("%s of %s", i + 1 < leaf->depth ? "lists" : "a list", text.text);
    return leaf->obstacle ? fl_phrase_of("%s", leaf->obstacle) : text;
}

static fl_status refuse_column(const opening *self, const fl_parquet_file *file, const fl_leaf *model,
                               const char *found, fl_error *err)
{
    return fl_fail(
        err, FL_ERR_JOB,
        "column '%s' is %s in '%s' but %s in '%s'; leave it out of `columns`, or read the files apart",
        model->name, type_text(model).text, self->model, found, file->listed->object->path);
}

/* Files may order their columns differently, and differ in which of them may be null. */
static fl_status match_leaves(const opening *self, const fl_parquet_schema *schema, fl_parquet_file *file,
                              int *numbers, fl_error *err)
{
    const fl_parquet_dataset *dataset = self->dataset;
    for (int i = 0, at = 0; i < dataset->leaf_count; i++) {
        const fl_leaf *model = &dataset->leaves[i].leaf;
        int tried = 0;
        for (; tried < schema->count && strcmp(schema->leaves[at].leaf.name, model->name) != 0; tried++)
            at = (at + 1) % schema->count;
        if (tried == schema->count)
            return refuse_column(self, file, model, "missing", err);
        const fl_leaf *own = &schema->leaves[at].leaf;
        if (strcmp(type_text(own).text, type_text(model).text) != 0)
            return refuse_column(self, file, model, type_text(own).text, err);
        numbers[i] = at;
        file->leaves[i] = schema->leaves[at];
        file->leaves[i].leaf = *model;
    }
    return FL_OK;
}

static fl_status match_classes(const opening *self, opened *own, const char *path, fl_error *err)
{
    if (fl_hash_equal(hash_of(own->footer.huggingface), self->features))
        return FL_OK;
    const fl_json *features;
    fl_error clash;
    fl_status status = read_features(own, &own->reader.scratch, &features, err);
    if (status == FL_OK && fl_table_check_classes(&self->dataset->table, features, &clash) != FL_OK)
        return fl_fail(err, FL_ERR_JOB, "'%s' and '%s' have different classes: %s; read them apart",
                       self->model, path, clash.message);
    return status;
}

static fl_status read_groups(const opening *self, opened *own, fl_parquet_file *file, fl_error *err)
{
    const fl_parquet_dataset *dataset = self->dataset;
    size_t count = (size_t)dataset->leaf_count;
    int *numbers = fl_arena_new(&own->reader.scratch, count, sizeof *numbers);
    file->leaves = calloc(count, sizeof *file->leaves);
    file->strips = calloc((size_t)own->footer.groups_left * count + 1, sizeof *file->strips);
    fl_status status = numbers && file->leaves && file->strips ? FL_OK : fl_fail_memory(err);
    for (int64_t rows; status == FL_OK && own->footer.groups_left > 0;) {
        if ((status = fl_parquet_take_group(&own->footer, &rows, own->chunks, err)) != FL_OK || rows == 0)
            continue;
        if (file->group_count == 0 &&
            (status = match_leaves(self, &own->footer.schema, file, numbers, err)) == FL_OK)
            status = match_classes(self, own, file->listed->object->path, err);
        fl_parquet_strip *strips = fl_parquet_group(dataset, file, file->group_count++);
        for (size_t i = 0; i < count && status == FL_OK; i++) {
            strips[i] =
                (fl_parquet_strip){ own->chunks[numbers[i]], &file->leaves[i], file, .rows = (uint32_t)rows };
            if (strips > file->strips)
                (strips + i - count)->next = &strips[i];
            if (strips[i].chunk.obstacle)
                status = refuse_column(self, file, &file->leaves[i].leaf, strips[i].chunk.obstacle, err);
        }
    }
    return status;
}

static fl_status read_file(void *argument, int64_t number, fl_error *err)
{
    const opening *self = argument;
    fl_parquet_file *file = &self->dataset->files[number];
    opened own;
    fl_error cause;
    fl_status status = open_footer(&own, self->dataset, file, &cause);
    if (status == FL_OK)
        status = read_groups(self, &own, file, &cause);
    fl_parquet_reader_rest(&own.reader);
    if (status == FL_OK)
        return FL_OK;
    drop_groups(self->dataset, file);
    if (status == FL_ERR_DATA && !own.reader.read_failed)
        return (file->fault = strdup(cause.message)) ? FL_OK : fl_fail_memory(err);
    status = fl_fail_with(err, status, &cause);
    return status == FL_ERR_JOB ? status : fl_cannot("read", file->listed->object->path, status, err);
}

fl_status fl_parquet_dataset_open(fl_parquet_dataset *dataset, fl_record_index *index, fl_texts columns,
                                  fl_error *err)
{
    fl_environment *environment = index->storage.environment;
    const fl_record_files *listing = &index->listing;
    dataset->index = index;
    if (!(dataset->files = fl_arena_new(&environment->arena, (size_t)listing->count, sizeof *dataset->files)))
        return fl_fail_memory(err);
    for (int i = 0; i < listing->count; i++)
        dataset->files[i] = (fl_parquet_file){ &listing->files[i], .locks = dataset->locks };
    opening self = { dataset };
    fl_status status = find_columns(&self, columns, err);
    return status == FL_OK ? fl_parallel_try(listing->threads, listing->count, read_file, &self, err)
                           : status;
}

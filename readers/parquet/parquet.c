/* The source: rows from Parquet files. */
#include "readers/detect/detection.h"
#include "readers/detect/foreign.h"
#include "readers/mixed_splits.h"
#include "readers/parquet/blocks.h"
#include "readers/parquet/hints.h"
#include "readers/parquet/numbers.h"
#include "readers/parquet/survey.h"
#include "readers/records/source.h"

typedef struct parquet_params {
    fl_texts files, columns, nullable;
    bool mix_splits;
} parquet_params;

typedef struct parquet_container {
    fl_container container;
    fl_parquet_dataset *dataset;
} parquet_container;

typedef struct parquet_source {
    fl_record_source records;
    parquet_container format;
} parquet_source;

static const fl_parquet_dataset *dataset_of(const fl_source *source)
{
    return ((const parquet_source *)source)->format.dataset;
}

static fl_status parquet_get(fl_source *source, const fl_request *request, fl_context *context, fl_row *row)
{
    fl_status status = fl_row_begin(source, request, context, row);
    if (status != FL_OK)
        return status;
    fl_parquet_worker *worker = fl_parquet_worker_of(dataset_of(source), context);
    status = worker ? fl_parquet_fill_row(worker, request, context, row) : fl_fail_memory(&context->error);
    const fl_chunk *block =
        status == FL_ERR_DATA ? fl_record_index_find(dataset_of(source)->index, row->index) : NULL;
    if (block && block->fault)
        fl_blame_foreign_file(dataset_of(source)->index->storage.environment->registry,
                              ((const fl_record_source *)source)->def, block->file->object->real_path,
                              &context->error);
    if (status != FL_OK && status != FL_ERR_NO_MEMORY && status != FL_ERR_CANCELLED)
        fl_row_blame(row, &context->error);
    return status;
}

static int64_t parquet_get_many(fl_source *source, fl_many *rows, fl_context *context)
{
    fl_parquet_worker *worker = fl_parquet_worker_of(dataset_of(source), context);
    return worker ? fl_parquet_fill_many(worker, rows) : 0;
}

static void parquet_hint(fl_source *source, fl_place place, fl_context *context)
{
    const fl_parquet_dataset *dataset = dataset_of(source);
    fl_parquet_worker *worker = fl_parquet_worker_of(dataset, context);
    if (!worker || place.index >= dataset->index->rows)
        return;
    const fl_parquet_place found = fl_parquet_place_of(dataset, place.index);
    for (int i = 0; found.strips && i < dataset->table.count; i++)
        fl_parquet_hint(&worker->reader, &found.strips[dataset->table.columns[i].values], found.row);
}

static fl_status parquet_find_blocks(const fl_source *source, fl_error *err)
{
    return fl_parquet_find_pages(((const parquet_source *)source)->format.dataset, err);
}

static fl_row_block parquet_block_at(fl_source *source, int64_t row)
{
    const fl_parquet_dataset *dataset = dataset_of(source);
    const fl_parquet_place place = fl_parquet_place_of(dataset, row);
    if (!place.strips || !dataset->has_found_pages)
        return fl_chunk_block_at(place.block, row);
    fl_row_block block = fl_parquet_page_block(dataset, place.strips, place.row);
    block.end += row - place.row;
    return block;
}

static void parquet_identity(const fl_source *source, fl_identity kind, fl_hash *hash)
{
    fl_record_source_identity(source, kind, hash);
    fl_table_hash(&dataset_of(source)->table, hash);
}

static fl_status read_index(const fl_container *container, fl_object_user *user, fl_chunk_list *list,
                            fl_error *err)
{
    const fl_parquet_dataset *dataset = ((const parquet_container *)container)->dataset;
    return fl_parquet_list_blocks(dataset, &dataset->files[list->file->number], list, err);
}

static bool has_only_scalars(const fl_table *table)
{
    bool is_so = true;
    for (int i = 0; i < table->count; i++)
        is_so &= table->columns[i].leaf.kind == FL_LEAF_FIXED && table->columns[i].leaf.depth == 0;
    return is_so;
}

static fl_status open_dataset(parquet_source *self, const parquet_params *p, fl_error *err)
{
    fl_record_source *records = &self->records;
    fl_parquet_dataset *dataset = self->format.dataset;
    fl_status status =
        p->mix_splits ? FL_OK : fl_refuse_mixed_splits(p->files, &records->index->listing, err);
    if (status == FL_OK)
        status = fl_parquet_dataset_open(dataset, records->index, p->columns, err);
    if (status != FL_OK)
        return status;
    /* A remote page of images must be fetched whole to be outlined, so it is left to one rank. */
    bool has_cheap_rows = fl_parquet_choose_access(dataset);
    records->source.keeps_blocks_whole = has_cheap_rows && dataset->has_outlines;
    records->source.in_blocks =
        !has_cheap_rows || (dataset->has_outlines && records->index->listing.is_remote);
    records->source.has_blocks |= records->source.in_blocks;
    records->source.counted = true;
    records->methods.get = parquet_get;
    records->methods.get_many = has_only_scalars(&dataset->table) ? parquet_get_many : NULL;
    records->methods.hint = parquet_hint;
    records->methods.find_blocks = parquet_find_blocks;
    records->methods.block_at = parquet_block_at;
    records->methods.identity = parquet_identity;
    return fl_parquet_survey(dataset, err);
}

static fl_status parquet_open(const void *params, fl_source *const *jobs, fl_environment *environment,
                              fl_source **out, fl_error *err)
{
    const parquet_params *p = params;
    fl_arena *arena = &environment->arena;
    parquet_source *self = fl_arena_new(arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    parquet_container *format = &self->format;
    format->container = (fl_container){ "parquet", .is_never_empty = true, .read_index = read_index };
    *out = &self->records.source;
    fl_status status = fl_parquet_dataset_create(arena, &format->dataset, err);
    if (status == FL_OK)
        status = fl_record_source_open(&self->records, &format->container, p->files, NULL, environment, err);
    if (status == FL_OK)
        status = open_dataset(self, p, err);
    return status == FL_OK ? fl_table_describe(&format->dataset->table, p->nullable, arena, *out, err)
                           : status;
}

static bool lacks_labels(const fl_parquet_dataset *dataset, const fl_table_column *column)
{
    for (int i = 0; column->classes && column->leaf.depth == 0 && i < dataset->index->listing.count; i++)
        for (int64_t j = 0; j < dataset->files[i].group_count; j++) {
            const fl_parquet_chunk *chunk =
                &fl_parquet_group(dataset, &dataset->files[i], j)[column->values].chunk;
            if (chunk->has_minus_one || chunk->null_count > 0)
                return true;
        }
    return false;
}

/* A job must ask for a test split's rows, which have no labels. A look at all the splits asks by itself. */
static fl_matches accept_unlabelled(fl_detection *detection)
{
    fl_arena *arena = &detection->environment.arena;
    fl_environment environment = { .workers = 1, .registry = detection->registry };
    const char **paths = detection->splits == FL_SPLITS_ALL
                             ? fl_arena_new(arena, detection->files.count + 1, sizeof *paths)
                             : NULL;
    for (size_t i = 0; paths && i < detection->files.count; i++)
        paths[i] = detection->files.items[i].path;
    const parquet_params params = { { (int)detection->files.count, paths }, .mix_splits = true };
    fl_source *source;
    fl_error ignored; /* The job meets it again. */
    bool is_open = paths && fl_snapshot_create(&environment.snapshot, &ignored) == FL_OK &&
                   parquet_open(&params, NULL, &environment, &source, &ignored) == FL_OK;
    fl_value *nullable = NULL;
    for (int i = 0; is_open && i < dataset_of(source)->table.count; i++) {
        const fl_table_column *column = &dataset_of(source)->table.columns[i];
        if (!lacks_labels(dataset_of(source), column))
            continue;
        nullable =
            nullable ? nullable : fl_value_add(arena, detection->parameters, "nullable", FL_VALUE_LIST);
        fl_value_add_text(arena, nullable, NULL, column->leaf.name);
    }
    fl_snapshot *snapshot = environment.snapshot;
    fl_environment_free(&environment);
    fl_snapshot_free(snapshot);
    return (fl_matches){ 0 };
}

static fl_claim claim(fl_detection *detection, fl_match *file)
{
    const uint8_t *start = fl_detection_peek(detection, file, FL_PARQUET_MAGIC_BYTES);
    /* Spark puts a copy of the footers beside its files. */
    if (fl_is_named(detection, file->path, "_?(common_)metadata"))
        return FL_CLAIM_NONE;
    if (start && fl_parquet_has_magic(start)) {
        file->compression = "by page";
        return FL_CLAIM_BY_CONTENT;
    }
    return fl_is_named(detection, file->path, "*.@(parquet|parq|pq)") ? FL_CLAIM_BY_NAME : FL_CLAIM_NONE;
}

const fl_def fl_source_parquet = {
    .role = FL_ROLE_SOURCE,
    .name = "parquet",
    .summary = "Read the rows of Parquet files. A Hugging Face image column is its files' bytes.",
    .matches = "pyarrow.parquet.read_table, exactly",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(
                PATHS, parquet_params, files, .required = true, .min_count = 1,
                .help = "Files or patterns, where ** stands for any folders. They are read in sorted order."),
            FL_PARAM_TABLE_COLUMNS(parquet_params),
            FL_PARAM_TABLE_NULLABLE(parquet_params),
            FL_PARAM(
                BOOL, parquet_params, mix_splits, .preset = "false", .incidental = true,
                .help =
                    "Let one pattern match both training and held-out files, such as train-* and test-*."),
            { 0 },
        },
    .open = parquet_open,
    .detect = &(const fl_detector){ claim, .noun = "a Parquet file", .refuses_mixed_splits = true,
                                    .name_sets = accept_unlabelled },
};

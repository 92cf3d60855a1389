#include "model/source.h"

#include <string.h>

#include "base/numbers.h"

/* It grows when a row that the cache lacks is computed, or is waited for while another computes it. */
static int64_t signs_of_a_miss(const fl_context *context)
{
    const fl_probe *probe = context->probe;
    return context->counters[FL_COUNT_MISSES] + probe->stages[probe->profile->peer_wait->number].calls;
}

fl_status fl_source_get_slowly(fl_source *source, const fl_request *request, fl_context *context, fl_row *row)
{
    if (request->read && request->read->origin == source) {
        *row = *request->read;
        return FL_OK;
    }
    fl_probe *probe = source->stage ? context->probe : NULL;
    if (!probe)
        return source->methods->get(source, request, context, row);
    fl_visit visit = fl_probe_enter(probe, source->stage);
    int64_t busy = probe->busy, miss_time = probe->miss_time, signs = signs_of_a_miss(context);
    fl_status status = source->methods->get(source, request, context, row);
    fl_probe_leave(probe, visit);
    /* Set and not added to, since a cache beneath this one has counted part of the same time. */
    if (source->stage->kind == FL_STAGE_CACHE && signs_of_a_miss(context) != signs)
        probe->miss_time = miss_time + probe->busy - busy;
    return status;
}

const fl_source *fl_source_reader_of_many(const fl_source *source)
{
    while (source->methods->get_many && source->inner)
        source = source->inner;
    return source->methods->get_many ? source : NULL;
}

int64_t fl_source_get_many(fl_source *source, fl_many *rows, fl_context *context)
{
    fl_probe *probe = source->stage ? context->probe : NULL;
    fl_visit visit = FL_VISIT_BEGIN(probe, source->stage);
    int64_t count = source->methods->get_many(source, rows, context);
    fl_visit_end(probe, visit);
    /* A profile counts rows, and the visit was one. */
    if (probe)
        fl_tally_add(&probe->stages[source->stage->number].calls, (count - 1) * probe->weight);
    return count;
}

int64_t fl_source_pass_many(fl_source *source, fl_many *rows, fl_context *context)
{
    return fl_source_get_many(source->inner, rows, context);
}

fl_status fl_source_reach(fl_source *source, int64_t wanted, int64_t *count, fl_error *err)
{
    while (!source->methods->reach)
        source = source->inner;
    return source->methods->reach(source, wanted, count, err);
}

static fl_source *source_beneath(const fl_source *source, fl_place *place)
{
    return source->methods->resolve ? source->methods->resolve(source, place) : source->inner;
}

void fl_source_hint(fl_source *source, fl_place place, fl_context *context)
{
    while (source->wants_hints && !source->methods->hint)
        source = source_beneath(source, &place);
    if (!source->wants_hints)
        return;
    fl_probe *probe = source->stage ? context->probe : NULL;
    const fl_timed_stage *outer = probe ? probe->current : NULL;
    if (probe)
        fl_probe_switch(probe, source->stage);
    source->methods->hint(source, place, context);
    if (probe)
        fl_probe_switch(probe, outer);
}

fl_source *fl_source_resolve(fl_source *source, fl_place *place)
{
    while (source && (source->methods->resolve || source->inner))
        source = source_beneath(source, place);
    return source;
}

void fl_source_hash_variants(const fl_source *source, int64_t index, fl_hash *hash)
{
    for (fl_place place = { 0, index }; source; source = source_beneath(source, &place))
        if (source->methods->variant)
            fl_hash_number(hash, source->methods->variant(source, place.index));
}

fl_source *fl_source_resolve_none(const fl_source *source, fl_place *place)
{
    return NULL;
}

fl_source *fl_source_beneath_maps(fl_source *source)
{
    while (source->inner && !source->methods->resolve)
        source = source->inner;
    return source;
}

fl_row_block fl_source_block_at(fl_source *source, int64_t row)
{
    source = fl_source_beneath_maps(source);
    return source->methods->block_at ? source->methods->block_at(source, row) : (fl_row_block){ FL_ENDLESS };
}

int64_t fl_source_block_bytes(fl_source *source, int64_t first, int64_t end)
{
    int64_t bytes = 0;
    while (first < end) {
        fl_row_block block = fl_source_block_at(source, first);
        bytes = fl_count_add(bytes, block.bytes);
        first = block.end;
    }
    return bytes;
}

void fl_source_unshuffle(fl_source *source)
{
    source = fl_source_beneath_maps(source);
    if (source->methods->unshuffle)
        source->methods->unshuffle(source);
}

int64_t fl_source_released_block_rows(const fl_source *source)
{
    while (!source->methods->released_block_rows)
        source = source->inner;
    return source->methods->released_block_rows(source);
}

void fl_source_identity(const fl_source *source, fl_identity kind, fl_hash *hash)
{
    while (!source->methods->identity)
        source = source->inner;
    source->methods->identity(source, kind, hash);
}

void fl_source_name(const fl_source *source, char *text, size_t capacity)
{
    while (!source->reader)
        source = source->inner;
    source->reader->describe(source, -1, text, capacity);
}

fl_status fl_row_begin(const fl_source *source, const fl_request *request, fl_context *context, fl_row *row)
{
    size_t size = (size_t)source->schema.count * sizeof(fl_tensor);
    *row = (fl_row){
        .count = source->schema.count,
        .columns = fl_arena_alloc(&context->scratch, size),
        .origin = source,
        .index = request->place.index,
        .key = request->place,
        .samples = 1,
    };
    if (!row->columns)
        return fl_fail_memory(&context->error);
    if (request->slots)
        memcpy(row->columns, request->slots, size);
    else
        memset(row->columns, 0, size);
    return FL_OK;
}

void fl_row_describe(const fl_row *row, char *text, size_t capacity)
{
    row->origin->reader->describe(row->origin, row->index, text, capacity);
}

void fl_row_blame(const fl_row *row, fl_error *err)
{
    char place[sizeof err->message];
    fl_row_describe(row, place, sizeof place);
    fl_error_prefix(err, "%s%s", row->samples > 1 ? "the batch that starts with " : "", place);
}

int fl_schema_label_slot(const fl_schema *schema)
{
    static const char *const names[] = { "label", "image/class/label", "fine_label", "cls" };
    int slot = -1;
    for (size_t i = 0; slot < 0 && i < FL_COUNT_OF(names); i++)
        slot = fl_schema_slot(schema, names[i]);
    return slot;
}

fl_status fl_source_trace_columns(fl_source *source, fl_arena *arena, fl_error *err)
{
    fl_schema *schema = &source->schema;
    fl_column *columns = fl_arena_new(arena, (size_t)schema->count, sizeof *columns);
    fl_status status = columns ? FL_OK : fl_fail_memory(err);
    int label = fl_schema_label_slot(schema);
    for (int i = 0; i < schema->count && status == FL_OK; i++) {
        const fl_type *type = &schema->columns[i].type;
        bool may_be_label = label < 0 ? fl_dtype_is_integer(type->dtype) && type->dtype != FL_U8 : i == label;
        columns[i] = schema->columns[i];
        fl_lineage lineage = { .is_bulky = columns[i].holds_images || type->rank > 1,
                               .is_class = may_be_label && source->class_count > 0 };
        if (!columns[i].lineage)
            status = fl_column_set_lineage(&columns[i], lineage, arena, err);
    }
    schema->columns = status == FL_OK ? columns : schema->columns;
    return status;
}

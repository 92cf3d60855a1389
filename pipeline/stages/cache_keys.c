#include "pipeline/stages/cache_keys.h"

#include <string.h>

#include "base/threads.h"

#define STAMPS_PER_TASK 16384

/* The reader, unless it has parts. At most `with_index` lies between. */
static fl_source *only_reader(const fl_cache_keys *keys)
{
    fl_source *reader = keys->beneath->reader ? keys->beneath : keys->beneath->inner;
    return reader->reader && reader->reader->stamp_row ? reader : NULL;
}

static bool is_listed(const fl_source *reader, int slot)
{
    return slot >= reader->schema.count || reader->schema.columns[slot].is_listed;
}

static int listed_origin(const fl_cache_keys *keys, const fl_source *reader, const fl_column *column)
{
    const fl_schema *in = &keys->beneath->schema;
    for (int slot = 0; slot < in->count; slot++)
        if (is_listed(reader, slot) && column->lineage && column->lineage == in->columns[slot].lineage)
            return slot;
    return -1;
}

fl_status fl_cache_keys_plan(fl_cache_keys *keys, const fl_chain *ops, fl_arena *arena, fl_error *err)
{
    keys->beneath = ops->count > 0 ? keys->inner->inner : keys->inner;
    const fl_source *reader = only_reader(keys);
    if (!reader)
        return FL_OK;
    const fl_schema *in = &keys->beneath->schema, *out = &keys->inner->schema;
    bool *keyed = fl_arena_new(arena, (size_t)in->count, sizeof *keyed);
    bool *carried = fl_arena_new(arena, (size_t)in->count, sizeof *carried);
    bool *is_made = fl_arena_new(arena, (size_t)out->count, sizeof *is_made);
    int *origins = fl_arena_new(arena, (size_t)out->count, sizeof *origins);
    if (!keyed || !carried || !is_made || !origins)
        return fl_fail_memory(err);
    for (int slot = 0; slot < out->count; slot++) {
        origins[slot] = listed_origin(keys, reader, &out->columns[slot]);
        is_made[slot] = origins[slot] < 0;
    }
    fl_context context = { 0 };
    fl_excerpt excerpt;
    fl_status status = fl_chain_excerpt(ops, is_made, &context, &excerpt);
    for (int slot = 0; status == FL_OK && slot < in->count; slot++) {
        keyed[slot] = excerpt.inputs[slot] || !is_listed(reader, slot);
        carried[slot] = !keyed[slot];
        *(slot < reader->schema.count ? &keys->carries_listed : &keys->carries_index) |= carried[slot];
    }
    fl_context_free(&context);
    for (int slot = 0; slot < out->count; slot++)
        origins[slot] = origins[slot] >= 0 && carried[origins[slot]] ? origins[slot] : -1;
    if (keys->carries_listed || keys->carries_index) {
        keys->keyed = keyed;
        keys->carried = carried;
        keys->origins = origins;
    }
    return status == FL_OK ? FL_OK : fl_fail_memory(err);
}

static fl_hash variants_of(const fl_cache_keys *keys, int64_t number)
{
    fl_hash hash = { 0 };
    if (!keys->carries_index)
        fl_source_hash_variants(keys->beneath, number, &hash);
    return hash;
}

uint64_t fl_cache_key_stamp(const fl_cache_keys *keys, int64_t number)
{
    fl_hash hash = variants_of(keys, number);
    fl_place place = { 0, number };
    const fl_source *reader = fl_source_resolve(keys->beneath, &place);
    if (!reader->reader->stamp_row)
        return fl_key(keys->fingerprint.low, (uint64_t)number);
    reader->reader->stamp_row(reader, place.index, keys->keyed, &hash);
    return hash.low;
}

uint64_t fl_cache_key_content(const fl_cache_keys *keys, int64_t number, const fl_row *read)
{
    fl_hash hash = variants_of(keys, number);
    for (int slot = 0; slot < read->count; slot++) {
        if (keys->keyed && !keys->keyed[slot])
            continue;
        const fl_type *type = &read->columns[slot].type;
        hash.high = fl_key(fl_key(hash.high, type->dtype), fl_type_item_size(type));
        for (int i = 0; i < type->rank; i++)
            hash.high = fl_key(hash.high, (uint64_t)type->shape[i]);
        fl_hash_bytes(&hash, read->columns[slot].data, read->columns[slot].size);
    }
    return FL_MAX(hash.low, 1);
}

typedef struct gathering {
    const fl_cache_keys *keys;
    fl_evidence *evidence;
    uint64_t *stamps;
} gathering;

static void stamp_some(void *argument, int64_t task)
{
    const gathering *all = argument;
    int64_t end = FL_MIN((task + 1) * STAMPS_PER_TASK, all->keys->rows);
    for (int64_t number = task * STAMPS_PER_TASK; number < end; number++)
        all->stamps[number] = fl_cache_key_stamp(all->keys, number);
}

/* A bad row gives no sample, and a program's function is not called for one. */
static void take_sample(void *argument, int64_t sample)
{
    const gathering *all = argument;
    int64_t number = sample * all->keys->rows / all->evidence->sample_count;
    fl_request request = { { 0, number } };
    fl_source *reader = fl_source_resolve(all->keys->beneath, &request.place);
    fl_context context = { 0 };
    fl_row read;
    if (reader->reader->stamp_row && fl_source_get(reader, &request, &context, &read) == FL_OK)
        all->evidence->samples[sample] = fl_cache_key_content(all->keys, number, &read);
    fl_context_free(&context);
}

void fl_cache_keys_gather(const fl_cache_keys *keys, int threads, bool wants_samples, fl_evidence *evidence,
                          uint64_t *stamps)
{
    gathering all = { keys, evidence };
    all.stamps = stamps;
    fl_parallel_for(threads, fl_divide_up(keys->rows, STAMPS_PER_TASK), stamp_some, &all);
    evidence->sample_count = wants_samples ? (uint32_t)FL_MIN(keys->rows, FL_MAX_SAMPLES) : 0;
    if (wants_samples)
        fl_parallel_for(threads, evidence->sample_count, take_sample, &all);
}

fl_status fl_cache_keys_carry(const fl_cache_keys *keys, const fl_request *request, fl_context *context,
                              fl_row *row)
{
    fl_row listed = { 0 };
    fl_status status = FL_OK;
    if (keys->carries_listed)
        status = fl_source_get(only_reader(keys), &(fl_request){ request->place, .wanted = keys->carried },
                               context, &listed);
    for (int slot = 0; status == FL_OK && slot < row->count; slot++) {
        int origin = keys->origins[slot];
        if (origin >= 0 && origin < listed.count) {
            row->columns[slot] = listed.columns[origin];
        } else if (origin >= 0) {
            row->columns[slot] = (fl_tensor){ 0 };
            status = fl_output(context, &row->columns[slot], &(fl_type){ FL_I64 });
            if (status == FL_OK)
                *(int64_t *)row->columns[slot].data = request->place.index;
        }
    }
    return status;
}

static bool is_carried_text(const fl_cache_keys *keys, int slot)
{
    return keys->origins && keys->origins[slot] >= 0 &&
           keys->inner->schema.columns[slot].type.dtype == FL_STRING;
}

fl_widths fl_cache_keys_widths(const fl_cache_keys *keys)
{
    const fl_schema *schema = &keys->inner->schema;
    fl_widths widths = { 0 };
    for (int slot = 0, count = 0; slot < schema->count && count < FL_MAX_WIDTHS; slot++)
        if (is_carried_text(keys, slot))
            widths.each[count++] = (uint32_t)schema->columns[slot].type.item_size;
    return widths;
}

fl_schema fl_cache_keys_schema(const fl_cache_keys *keys, const fl_widths *widths, fl_column *columns)
{
    fl_schema schema = keys->inner->schema;
    schema.columns = memcpy(columns, schema.columns, (size_t)schema.count * sizeof *columns);
    for (int slot = 0, count = 0; slot < schema.count && count < FL_MAX_WIDTHS; slot++)
        if (is_carried_text(keys, slot))
            columns[slot].type.item_size = widths->each[count++];
    return schema;
}

#include "pipeline/blocks/block_list.h"

static bool append(fl_block_list *list, int64_t rows, int64_t bytes, fl_arena *arena)
{
    list->blocks = fl_arena_grow(arena, list->blocks, (size_t)list->count, sizeof *list->blocks);
    if (!list->blocks)
        return false;
    list->rows += rows;
    list->bytes += bytes;
    list->blocks[list->count++] = (fl_row_block){ list->rows, bytes };
    return true;
}

static fl_status append_source(fl_block_list *list, fl_source *source, int64_t rows, fl_arena *arena,
                               fl_error *err)
{
    for (int64_t row = 0, end; row < rows; row = end) {
        fl_row_block block = fl_source_block_at(source, row);
        end = FL_MIN(block.end, rows);
        if (!append(list, end - row, block.bytes, arena))
            return fl_fail_memory(err);
    }
    return FL_OK;
}

int64_t fl_block_list_find(const fl_block_list *list, int64_t row)
{
    int64_t number = 0;
    for (int64_t count = list->count, half; (half = count / 2) > 0; count -= half)
        number += list->blocks[number + half - 1].end <= row ? half : 0;
    return number;
}

typedef struct known_reader {
    const struct known_reader *next;
    const fl_source *source;
    int64_t first;
} known_reader;

/* The blocks of a source's readers, end to end, and the one that each of its rows lies in. */
typedef struct census {
    fl_arena arena;
    fl_block_list stored;
    const known_reader *readers;
    uint32_t *block_of;
    bool is_whole; /* Each row is some reader's. */
} census;

static fl_status find_reader(census *self, fl_source *source, const known_reader **out, fl_error *err)
{
    for (*out = self->readers; *out; *out = (*out)->next)
        if ((*out)->source == source)
            return FL_OK;
    known_reader *reader = fl_arena_new(&self->arena, 1, sizeof *reader);
    if (!reader)
        return fl_fail_memory(err);
    *reader = (known_reader){ self->readers, source, self->stored.rows };
    *out = self->readers = reader;
    int64_t rows;
    fl_status status = fl_source_reach(source, FL_ENDLESS, &rows, err);
    return status == FL_OK ? append_source(&self->stored, source, rows, &self->arena, err) : status;
}

static fl_status take_census(census *self, fl_source *source, int64_t rows, fl_error *err)
{
    if (!(self->block_of = fl_arena_alloc(&self->arena, (size_t)rows * sizeof *self->block_of)))
        return fl_fail_memory(err);
    for (int64_t row = 0; row < rows; row++) {
        fl_place place = { 0, row };
        fl_source *bottom = fl_source_resolve(source, &place);
        const known_reader *reader;
        fl_status status = bottom ? find_reader(self, bottom, &reader, err) : FL_OK;
        if (!bottom || status != FL_OK)
            return status;
        self->block_of[row] = (uint32_t)fl_block_list_find(&self->stored, reader->first + place.index);
    }
    self->is_whole = self->stored.bytes > 0;
    return FL_OK;
}

static fl_status gather(census *self, int64_t rows, fl_arena *arena, fl_block_list *out, fl_error *err)
{
    uint32_t *gathered = fl_arena_alloc(arena, (size_t)rows * sizeof *gathered);
    int64_t *next = fl_arena_new(&self->arena, (size_t)self->stored.count, sizeof *next);
    if (!gathered || !next)
        return fl_fail_memory(err);
    for (int64_t row = 0; row < rows; row++)
        next[self->block_of[row]]++;
    for (int64_t i = 0; i < self->stored.count; i++) {
        int64_t count = next[i];
        next[i] = out->rows;
        if (count > 0 && !append(out, count, self->stored.blocks[i].bytes, arena))
            return fl_fail_memory(err);
    }
    for (int64_t row = 0; row < rows; row++)
        gathered[next[self->block_of[row]]++] = (uint32_t)row;
    out->gathered = gathered;
    return FL_OK;
}

fl_status fl_block_list_of(fl_source *source, int64_t rows, fl_arena *arena, fl_block_list *out,
                           fl_error *err)
{
    *out = (fl_block_list){ .stay_whole = source->keeps_blocks_whole };
    census found = { 0 };
    bool can_gather = source->is_scattered && !source->varies && rows > 0 && rows <= UINT32_MAX;
    fl_status status = can_gather ? take_census(&found, source, rows, err) : FL_OK;
    if (status == FL_OK)
        status = found.is_whole ? gather(&found, rows, arena, out, err)
                                : append_source(out, source, rows, arena, err);
    fl_arena_free(&found.arena);
    return status;
}

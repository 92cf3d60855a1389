#include "readers/records/chunk.h"

#include <stdlib.h>
#include <string.h>

static fl_chunk *append(fl_chunk_list *list, uint32_t count, uint32_t size, const void *tail,
                        size_t tail_size)
{
    fl_chunk *chunk = malloc(sizeof *chunk + tail_size);
    if (!chunk)
        return NULL;
    *chunk = (fl_chunk){
        .file = list->file,
        .first_record = list->records,
        .offset = list->bytes,
        .count = count,
        .size = size,
        .number = list->chunks++,
    };
    if (tail_size > 0)
        memcpy(chunk->ranges, tail, tail_size);
    *(list->last ? &list->last->next : &list->first) = chunk;
    list->last = chunk;
    list->records += count;
    list->bytes += size;
    return chunk;
}

fl_chunk *fl_chunk_list_add(fl_chunk_list *list, uint32_t count, uint32_t size, const uint32_t *starts)
{
    bool is_block = list->file->compression != FL_UNCOMPRESSED;
    size_t starts_size = starts && !is_block ? ((size_t)count + 1) * sizeof *starts : 0;
    fl_chunk *chunk = append(list, count, size, starts, starts_size);
    if (chunk) {
        chunk->is_block = is_block;
        chunk->starts = starts_size > 0 ? (const uint32_t *)chunk->ranges : NULL;
    }
    return chunk;
}

fl_chunk *fl_chunk_list_add_spans(fl_chunk_list *list, uint32_t count, int span_count,
                                  const fl_byte_range *ranges)
{
    fl_chunk *chunk = append(list, count, 0, ranges, (size_t)count * (size_t)span_count * sizeof *ranges);
    if (chunk)
        chunk->span_count = span_count;
    return chunk;
}

fl_chunk *fl_chunk_list_add_block(fl_chunk_list *list, uint32_t count, uint32_t size, fl_byte_range place)
{
    fl_chunk *chunk = append(list, count, size, &place, sizeof place);
    if (chunk)
        chunk->is_block = true;
    return chunk;
}

fl_chunk *fl_chunk_list_end_with_fault(fl_chunk_list *list, const char *fault)
{
    fl_chunk *chunk = append(list, 1, 0, fault, strlen(fault) + 1);
    if (chunk) {
        chunk->fault = (const char *)chunk->ranges;
        list->is_complete = true;
    }
    return chunk;
}

void fl_chunk_list_clear(fl_chunk_list *list)
{
    while (list->first) {
        fl_chunk *next = list->first->next;
        free(list->first);
        list->first = next;
    }
    free(list->late_starts);
    *list = (fl_chunk_list){ .file = list->file };
}

fl_loaded_chunk *fl_loaded_chunk_create(uint8_t *bytes, uint32_t count, const uint32_t *starts)
{
    size_t starts_size = ((size_t)count + 1) * sizeof *starts;
    fl_loaded_chunk *loaded = bytes ? malloc(sizeof *loaded + starts_size) : NULL;
    if (!loaded) {
        free(bytes);
        return NULL;
    }
    *loaded = (fl_loaded_chunk){ bytes, count };
    if (starts)
        memcpy(loaded->starts, starts, starts_size);
    return loaded;
}

void fl_loaded_chunk_free(fl_loaded_chunk *loaded)
{
    if (loaded)
        free(loaded->bytes);
    free(loaded);
}

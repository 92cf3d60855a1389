#include "readers/records/chunk.h"

#include <stdlib.h>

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
        chunk->starts = memcpy(chunk->tail, tail, tail_size);
    *(list->last ? &list->last->next : &list->first) = chunk;
    list->last = chunk;
    list->records += count;
    list->bytes += size;
    return chunk;
}

fl_chunk *fl_chunk_list_add(fl_chunk_list *list, uint32_t count, uint32_t size, const uint32_t *starts)
{
    return append(list, count, size, starts, starts ? fl_chunk_starts_size(list->file, count) : 0);
}

fl_chunk *fl_chunk_list_end_with_fault(fl_chunk_list *list, const char *fault)
{
    fl_chunk *chunk = append(list, 1, 0, fault, strlen(fault) + 1);
    if (chunk) {
        chunk->fault = (const char *)chunk->tail;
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

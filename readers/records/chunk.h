/*
 * The unit of the index: consecutive records of one file. With framing, they are those that start within
 * FL_CHUNK_BYTES of the first. A block is a chunk that can only be loaded whole, as in a compressed file.
 */
#pragma once

#include "base/text.h"
#include "readers/records/listing.h"

/* Stored indexes and bookmarks depend on this. */
#define FL_CHUNK_BYTES (UINT32_C(1) << 20)

/* Where one span of a record lies in its file. */
typedef struct fl_byte_range {
    uint64_t offset, size;
} fl_byte_range;

/* One malloc() block. */
typedef struct fl_chunk {
    const fl_record_file *file;
    int64_t first_row;    /* In the whole source; set when the chunk is published. */
    int64_t first_record; /* In its file. */
    uint64_t offset;      /* In its file, once inflated. */
    uint32_t count, size;
    int64_t number; /* In its file. */
    /* If set, the chunk is one bad row that stands for the rest of the file. */
    const char *fault;
    struct fl_chunk *next; /* In its file. */
    bool is_block, is_published;
    fl_byte_range deflated; /* For a scout: where a block of a compressed file lies, once it has looked. */

    /* The chunk cache's. */
    bool is_loading;
    struct fl_loaded_chunk *_Atomic loaded;
    uint64_t evicted_at; /* The cache's `evicted_bytes` just after this chunk last left it; 0 if never. */

    /*
     * Only in a plain file with framing: where each record starts, counted from `offset`, and where the last
     * ends. A stored index gives them when the file is first read, so a resumed run loads none that it skips.
     */
    const uint32_t *_Atomic starts;
    int span_count; /* Only from a format's own index: so many of `ranges` belong to each record. */
    fl_byte_range ranges[];
} fl_chunk;

/* A file's chunks so far. Start with { .file = FILE }. */
typedef struct fl_chunk_list {
    fl_record_file *file;
    fl_chunk *first, *last;
    int64_t chunks, records;
    uint64_t bytes, saved_bytes; /* Of the latter, the index has been stored though it is incomplete. */
    bool is_complete;
    uint32_t *late_starts; /* Those of all its chunks, if they came after the chunks did. */
    bool lost_starts;      /* Neither the stored index nor the file has them any more. */
} fl_chunk_list;

/* These return NULL when memory runs out, and copy what they are given. `count` is above 0. */
fl_chunk *fl_chunk_list_add(fl_chunk_list *list, uint32_t count, uint32_t size, const uint32_t *starts);
fl_chunk *fl_chunk_list_add_spans(fl_chunk_list *list, uint32_t count, int span_count,
                                  const fl_byte_range *ranges);
fl_chunk *fl_chunk_list_end_with_fault(fl_chunk_list *list, const char *fault);

/* `size` is about what it takes in memory. `place` is kept as its one range, for the format's own use. */
fl_chunk *fl_chunk_list_add_block(fl_chunk_list *list, uint32_t count, uint32_t size, fl_byte_range place);

/* Free the chunks, and leave the list as it started. */
void fl_chunk_list_clear(fl_chunk_list *list);

static inline size_t fl_chunk_starts_size(const fl_chunk *chunk)
{
    return chunk->is_block ? 0 : ((size_t)chunk->count + 1) * sizeof(uint32_t);
}

/* A chunk's records in memory. */
typedef struct fl_loaded_chunk {
    uint8_t *bytes; /* From malloc(), with FL_RECORD_SLACK after them. */
    uint32_t count;
    bool is_last;    /* Of its file. */
    bool changed;    /* The file did not match the listing afterwards. */
    fl_phrase fault; /* Why no more records follow; empty if nothing is wrong. */

    /* The chunk cache's. */
    fl_chunk *chunk;
    struct fl_loaded_chunk *newer;
    atomic_bool was_used;

    uint32_t starts[]; /* Of each record, and the end of the last. */
} fl_loaded_chunk;

/* It takes over `bytes`, even if it gives NULL for a lack of memory, and copies `starts` if given. */
fl_loaded_chunk *fl_loaded_chunk_create(uint8_t *bytes, uint32_t count, const uint32_t *starts);

void fl_loaded_chunk_free(fl_loaded_chunk *loaded);

/* The unit of the index: the records that start within FL_CHUNK_BYTES of the first, in one file. */
#pragma once

#include "formats/tfrecord.h"
#include "readers/records/listing.h"

/* Stored indexes and bookmarks depend on this. */
#define FL_CHUNK_BYTES (UINT32_C(1) << 20)
#define FL_MOST_CHUNK_RECORDS (FL_CHUNK_BYTES / FL_FRAME_OVERHEAD)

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

    /* The chunk cache's. */
    struct fl_inflated *_Atomic inflated;
    bool is_loading;
    uint64_t evicted_at; /* The cache's `evicted_bytes` just after this chunk last left it; 0 if never. */

    /*
     * Only in a plain file: where each record starts, counted from `offset`, and where the last ends. From a
     * stored index it is NULL until the file is first read, so a resumed run loads none for the files it
     * skips.
     */
    const uint32_t *_Atomic starts;
    uint32_t tail[];
} fl_chunk;

/* A file's chunks so far. Start with { .file = FILE }. */
typedef struct fl_chunk_list {
    const fl_record_file *file;
    fl_chunk *first, *last;
    int64_t chunks, records;
    uint64_t bytes;
    bool is_complete;
    uint32_t *late_starts; /* Those of all its chunks, if they came after the chunks did. */
    bool lost_starts;      /* Neither the stored index nor the file has them any more. */
} fl_chunk_list;

/* These return NULL when memory runs out. `starts`, which may be NULL, is copied if the file is plain. */
fl_chunk *fl_chunk_list_add(fl_chunk_list *list, uint32_t count, uint32_t size, const uint32_t *starts);
fl_chunk *fl_chunk_list_end_with_fault(fl_chunk_list *list, const char *fault);

/* Free the chunks, and leave the list as it started. */
void fl_chunk_list_clear(fl_chunk_list *list);

static inline size_t fl_chunk_starts_size(const fl_record_file *file, uint32_t count)
{
    return file->compression == FL_UNCOMPRESSED ? ((size_t)count + 1) * sizeof(uint32_t) : 0;
}

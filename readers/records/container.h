/*
 * A container is a file of numbered records. Its format says where they are, in one of two ways, and gets the
 * rest from readers/records/source.h: patterns, a lazy index, shuffles, read-ahead and the cache's identity.
 */
#pragma once

#include "formats/protobuf.h"
#include "readers/records/chunk.h"

/* Bytes that may be read, though not used, after any span of a record. */
#define FL_RECORD_SLACK 64

#define FL_LONGEST_RECORD ((UINT32_C(1) << 30) + 16)
#define FL_LONGEST_PEEK (UINT32_C(128) << 10)

/* A view of a file's content, inflated if it is compressed, from the start of one record. */
typedef struct fl_window {
    bool is_first; /* The record starts the file. */

    /* The rest is the engine's. Positions count from any fixed place in the content. */
    uint64_t start, size; /* The record's position, and how far the content is known to go. */
    const uint8_t *bytes; /* From `from` to `to`. */
    uint64_t from, to;
    void (*fill)(struct fl_window *window, uint64_t from, uint64_t to);
    bool is_broken; /* It could not be filled because of a fault, and not because the content ends. */
} fl_window;

/*
 * The bytes from `offset` in the record on, valid until the next call. `wanted` is at most FL_LONGEST_PEEK.
 * There are often more of them, and fewer only at the end of the file. It may look into later records.
 */
static inline fl_span fl_window_peek(fl_window *window, uint32_t offset, uint32_t wanted)
{
    uint64_t at = window->start + offset;
    if ((at < window->from || at + wanted > window->to) && offset <= FL_LONGEST_RECORD)
        window->fill(window, at, at + wanted);
    if (at < window->from || at >= window->to)
        return (fl_span){ 0 };
    return (fl_span){ window->bytes + (at - window->from), window->bytes + (window->to - window->from) };
}

struct fl_boundaries;

/* Any thread may call its functions. A format with settings makes this the first member of a struct. */
typedef struct fl_container {
    const char *name; /* Of the folder of its stored indexes. Change it when `measure` changes. */
    /* Damage to a record is always found by the format, so a read need not look for a changed file. */
    bool has_checksums;
    bool is_never_empty; /* So read_index() is asked about a file of no bytes too. */

    /*
     * Framing: records that follow each other, in a plain, GZIP or ZLIB file. This gives the size of the one
     * at the window's start, with all that belongs to it. Or 0, to end the file: with a `fault`, as one bad
     * row.
     */
    uint32_t (*measure)(fl_window *window, fl_phrase *fault);
    uint32_t shortest_record;
    /* Optional, for very short records: a call of fl_find_boundaries_with() that inlines `measure`. */
    void (*find_boundaries)(fl_window *window, struct fl_boundaries *found);
    /* Optional, if a plain file may begin like a compressed one. It gets up to FL_START_BYTES. */
    fl_compression (*compression_of)(const uint8_t *start, size_t size);
    /* Optional: complete a plain file's empty list from an index that lies beside it, or leave it empty. */
    fl_status (*borrow_index)(const struct fl_container *self, fl_object_user *user, fl_chunk_list *list,
                              fl_error *err);
    /* Optional: narrow a record to its payload, or return why it is bad. */
    const char *(*unwrap)(fl_span *record);

    /*
     * Or an index of the format's own, which this adds to `list` when the file is first needed. With
     * FL_ERR_DATA, one bad row stands for the rest of the file.
     */
    fl_status (*read_index)(const struct fl_container *self, fl_object_user *user, fl_chunk_list *list,
                            fl_error *err);
    /* If that adds blocks: one block's records for the chunk cache, from fl_loaded_chunk_create(). */
    fl_status (*load_block)(const struct fl_container *self, fl_object_user *user, const fl_chunk *block,
                            fl_loaded_chunk **out, fl_error *err);

    fl_arranger arranger;
} fl_container;

#define FL_START_BYTES 16

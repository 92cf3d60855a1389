/*
 * What the processes of one cache share: an index, and the volumes that its entries point into.
 *
 * A volume is a memory slab or the spill file. The server reserves its pages, and a client takes the next
 * free bytes with a compare-and-swap, so no byte is ever handed out twice, and a writer that dies or stalls
 * costs no more than its one row. Room is given back by punching holes.
 *
 * The volumes make a shelf. The caches of one job over successive versions of its data have one shelf, and an
 * index each, so a row that they have in common is stored once.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/hash.h"
#include "base/numbers.h"

/* The kernel lets one thread at a time write to a file, so writers spread over several slabs. */
#define FL_SLABS 8
#define FL_DISK FL_SLABS /* The spill file's number among the volumes. */
#define FL_VOLUMES (FL_SLABS + 1)

#define FL_RECORD_ALIGNMENT 8
#define FL_MAX_CACHED_ROW_BYTES (UINT64_C(1) << 30)
#define FL_MAX_VOLUME_BYTES (UINT64_C(1) << 44)
#define FL_MAX_CACHE_ROWS (INT64_C(1) << 40)

typedef enum fl_tier {
    FL_TIER_MEMORY,
    FL_TIER_DISK,
    FL_TIERS
} fl_tier;

static inline fl_tier fl_tier_of_volume(unsigned volume)
{
    return volume == FL_DISK ? FL_TIER_DISK : FL_TIER_MEMORY;
}

typedef enum fl_retirement {
    FL_IN_SERVICE,
    FL_RETIRED_DESTROYED,
    FL_RETIRED_STOPPED,
    FL_RETIRED_DROPPED
} fl_retirement;

/*
 * An entry, from its lowest bit:
 *   claimed:  state 2, waited for 1, milliseconds 29, owner 32
 *   stored:   state 2, slab 3, offset / 8 in 41, unproven 1, size mantissa 12, size exponent 5
 */
typedef uint64_t fl_entry;

typedef enum fl_entry_state {
    FL_ENTRY_EMPTY,
    FL_ENTRY_CLAIMED,
    FL_ENTRY_IN_MEMORY,
    FL_ENTRY_ON_DISK
} fl_entry_state;

#define FL_ENTRY_AWAITED UINT64_C(4)

/* The stamps of the row's files could have missed a write, so each job must compare their bytes. */
#define FL_ENTRY_UNPROVEN (UINT64_C(1) << 46)

/*
 * The first page of slab 0. Here and below, fields are grouped by who writes them and how often, so that hits
 * read lines that stay put.
 */
typedef struct fl_shelf {
    /* Written by the server. */
    _Atomic uint64_t reserved[FL_VOLUMES];
    _Atomic uint64_t floors[FL_SLABS];  /* A record that starts below its slab's has been taken back. */
    _Atomic uint64_t refused[FL_TIERS]; /* Asking for this many bytes or more is useless for now. */

    /* Written by clients, for each row that they store. */
    _Alignas(FL_ALIGNMENT) _Atomic uint64_t taken[FL_VOLUMES];
} fl_shelf;

/*
 * An entry for each row, then one for each spare, and then the keys of both. A spare is a row of an earlier
 * cache that no stamp has matched. It may still be matched by its content, by which spares are sorted.
 */
typedef struct fl_index {
    _Atomic uint64_t retirement;

    /* Written by clients, for each row that they store or take from a spare. */
    _Alignas(FL_ALIGNMENT) _Atomic int64_t stored_rows[FL_TIERS];
    _Atomic uint64_t adopted;

    /* Written by clients, in batches. */
    _Alignas(FL_ALIGNMENT) _Atomic uint64_t hits, misses;

    _Alignas(FL_ALIGNMENT) _Atomic fl_entry entries[];
} fl_index;

/* All that is known of one row or spare. */
typedef struct fl_card {
    fl_entry entry;
    uint64_t content; /* A hash of what the reader gave. */
    uint64_t stamp;   /* A hash of its files' names and stamps. */
} fl_card;

#define FL_READ_PINS 4

/*
 * One worker's line in a table that its job shares with the server. A pin is an entry whose record the worker
 * may be using, and which the server leaves in place. So memory can be taken from a job that is stopped.
 */
typedef struct fl_desk {
    _Alignas(FL_ALIGNMENT) _Atomic uint64_t is_taken; /* A worker gives it up when it goes to sleep. */
    _Atomic int64_t last_used;                        /* By fl_now(). */
    _Atomic fl_entry pins[FL_READ_PINS + FL_TIERS];   /* The last are for the records that it writes. */
} fl_desk;

_Static_assert(ATOMIC_LLONG_LOCK_FREE == 2, "atomics that take a lock do not work between processes");

static inline uint64_t fl_index_bytes(int64_t cards)
{
    return sizeof(fl_index) + (uint64_t)cards * sizeof(fl_card);
}

static inline fl_entry_state fl_entry_state_of(fl_entry entry)
{
    return (fl_entry_state)(entry & 3);
}

static inline bool fl_entry_is_stored(fl_entry entry)
{
    return fl_entry_state_of(entry) >= FL_ENTRY_IN_MEMORY;
}

/* Where a record lies. From an entry, `size` is an upper bound, at most a part in 2048 too large. */
typedef struct fl_volume_range {
    unsigned volume;
    uint64_t offset, size;
} fl_volume_range;

static inline fl_entry fl_entry_of_range(fl_volume_range range)
{
    uint64_t mantissa = range.size / FL_RECORD_ALIGNMENT, exponent = 0;
    for (; mantissa >> 12; exponent++)
        mantissa = (mantissa + 1) / 2;
    uint64_t where = range.volume == FL_DISK ? FL_ENTRY_ON_DISK : FL_ENTRY_IN_MEMORY | range.volume << 2;
    return where | range.offset / FL_RECORD_ALIGNMENT << 5 | mantissa << 47 | exponent << 59;
}

static inline fl_volume_range fl_entry_range(fl_entry entry)
{
    return (fl_volume_range){
        .volume = fl_entry_state_of(entry) == FL_ENTRY_ON_DISK ? FL_DISK : entry >> 2 & (FL_SLABS - 1),
        .offset = (entry >> 5 & ((UINT64_C(1) << 41) - 1)) * FL_RECORD_ALIGNMENT,
        .size = ((entry >> 47 & 0xfff) << (entry >> 59)) * FL_RECORD_ALIGNMENT,
    };
}

/*
 * The spill file: this header, and then records. With --persist, each cache also has a table of its cards
 * among them. The writer of a record also writes its card, so there is no moment at which a published row
 * would not survive the server. Nothing in the file is trusted until a record's checksum agrees.
 *
 * Version 1 had a file for each cache, with a table of bare entries after the header. Such a file goes on as
 * a shelf, and a record in its old part has its first row's number in place of a hash of its content.
 */
#define FL_SPILL_VERSION 2
#define FL_SPILL_MAGIC "feedrows"

typedef struct fl_spill_header {
    char magic[8];
    uint64_t version, rows; /* Only version 1 has `rows`. */
} fl_spill_header;

typedef struct fl_spill_record {
    uint64_t
        checksum; /* Of what follows it, seeded with the shelf's ID and the record's place and content. */
    uint64_t size;
    unsigned char bytes[];
} fl_spill_record;

/* The short name that people see. It is never 0. */
static inline uint32_t fl_cache_id(fl_hash fingerprint)
{
    return FL_MAX((uint32_t)fingerprint.low, 1);
}

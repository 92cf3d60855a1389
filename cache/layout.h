/*
 * What the processes of one cache share: an index, and the volumes that its entries point into.
 *
 * A volume is a memory slab or the spill file. Volumes only grow. The server reserves their pages, and a
 * client takes the next free bytes with a compare-and-swap, so no byte is ever handed out twice, and a
 * writer that dies or stalls costs no more than its one row.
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
#define FL_MAX_VOLUME_BYTES (UINT64_C(1) << 45)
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
    FL_RETIRED_STOPPED
} fl_retirement;

/*
 * An entry, from its lowest bit:
 *   claimed:  state 2, waited for 1, milliseconds 29, owner 32
 *   stored:   state 2, slab 3, offset / 8 in 42, size mantissa 12, size exponent 5
 */
typedef uint64_t fl_entry;

typedef enum fl_entry_state {
    FL_ENTRY_EMPTY,
    FL_ENTRY_CLAIMED,
    FL_ENTRY_IN_MEMORY,
    FL_ENTRY_ON_DISK
} fl_entry_state;

#define FL_ENTRY_AWAITED UINT64_C(4)

/* Fields are grouped by who writes them and how often, so that hits read a line that stays put. */
typedef struct fl_index {
    /* Written by the server. */
    _Atomic uint64_t retirement;
    _Atomic uint64_t reserved[FL_VOLUMES];
    _Atomic uint64_t refused[FL_TIERS]; /* Asking for this many bytes or more is useless for now. */

    /* Written by clients, for each row that they store. */
    _Alignas(FL_ALIGNMENT) _Atomic uint64_t taken[FL_VOLUMES];
    _Atomic int64_t stored_rows[FL_TIERS];

    /* Written by clients, in batches. */
    _Alignas(FL_ALIGNMENT) _Atomic uint64_t hits, misses;

    _Alignas(FL_ALIGNMENT) _Atomic fl_entry entries[];
} fl_index;

_Static_assert(ATOMIC_LLONG_LOCK_FREE == 2, "atomics that take a lock do not work between processes");

static inline uint64_t fl_index_bytes(int64_t rows)
{
    return sizeof(fl_index) + (uint64_t)rows * sizeof(fl_entry);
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
        .offset = (entry >> 5 & ((UINT64_C(1) << 42) - 1)) * FL_RECORD_ALIGNMENT,
        .size = ((entry >> 47 & 0xfff) << (entry >> 59)) * FL_RECORD_ALIGNMENT,
    };
}

/*
 * The spill file: this header, then with --persist one entry per row, then records. The writer of a record
 * also writes its entry, so there is no moment at which a published row would not survive the server.
 * Nothing in the file is trusted until a record's checksum agrees.
 */
#define FL_SPILL_VERSION 1
#define FL_SPILL_MAGIC "feedrows"

typedef struct fl_spill_header {
    char magic[8];
    uint64_t version, rows;
} fl_spill_header;

static inline uint64_t fl_spill_entry_offset(int64_t row)
{
    return sizeof(fl_spill_header) + (uint64_t)row * sizeof(fl_entry);
}

typedef struct fl_spill_record {
    uint64_t checksum; /* Of what follows it, seeded with the format, the fingerprint and the row's number. */
    uint64_t size;
    unsigned char bytes[];
} fl_spill_record;

/* The short name that people see. It is never 0. */
static inline uint32_t fl_cache_id(fl_hash fingerprint)
{
    return FL_MAX((uint32_t)fingerprint.low, 1);
}

/*
 * What a cached row goes by: a stamp, which costs no reading, and its content, a hash of what the reader
 * gives.
 *
 * A column that comes from the listing and that no op touches, such as a label, is in neither. It is
 * *carried*: a row that was stored under another listing gets it anew. So a new class folder costs no other
 * row.
 */
#pragma once

#include "cache/link.h"
#include "model/source.h"
#include "ops/chain.h"

typedef struct fl_cache_keys {
    fl_source *inner;   /* The reader with the ops applied. */
    fl_source *beneath; /* What the ops get. */
    fl_hash fingerprint;
    int64_t rows;

    /* All NULL unless some column is carried. */
    const bool *keyed, *carried; /* For each column of `beneath`. */
    const int *origins;          /* For each of `inner`: the carried column that it is, or -1. */
    bool carries_index, carries_listed;
} fl_cache_keys;

/* For keys that have their `inner`, whose topmost ops are `ops`. */
FL_NODISCARD fl_status fl_cache_keys_plan(fl_cache_keys *keys, const fl_chain *ops, fl_arena *arena,
                                          fl_error *err);

uint64_t fl_cache_key_stamp(const fl_cache_keys *keys, int64_t number);

/* `read` is the reader's row. Never 0. */
uint64_t fl_cache_key_content(const fl_cache_keys *keys, int64_t number, const fl_row *read);

/* As an fl_evidence_giver, but for the former fingerprint. */
void fl_cache_keys_gather(const fl_cache_keys *keys, int threads, bool wants_samples, fl_evidence *evidence,
                          uint64_t *stamps);

/* Give a row from the cache its carried columns. */
FL_NODISCARD fl_status fl_cache_keys_carry(const fl_cache_keys *keys, const fl_request *request,
                                           fl_context *context, fl_row *row);

/* The width of carried text follows the longest in the listing, and must not split a cache. */
fl_widths fl_cache_keys_widths(const fl_cache_keys *keys);

/* The rows' schema with those widths in place of its own, in `columns`. */
fl_schema fl_cache_keys_schema(const fl_cache_keys *keys, const fl_widths *widths, fl_column *columns);

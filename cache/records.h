/* Reading and writing a cache's records. Call these under fl_cache_hold(). A failure is only ever a miss. */
#pragma once

#include "cache/checksum.h"
#include "cache/client.h"
#include "model/row.h"

typedef struct fl_bytes {
    const unsigned char *data; /* NULL if there are none. */
    size_t size;
} fl_bytes;

/* In the read-only mapping. The size may be more than the record's. No system call, but for a new window. */
fl_bytes fl_cache_read_memory(fl_cache_client *client, fl_entry entry);

/* The record, in `scratch`. NULL if it is damaged, or if memory ran out, which marks `scratch` as failed. */
fl_spill_record *fl_cache_read_disk(fl_cache_client *client, int64_t row, fl_entry entry, fl_arena *scratch);

/*
 * The same with one copy fewer, for a row whose columns arrive as its slots in a batch: the largest column is
 * read straight into its slot. False, with `row` as it was, if the record turns out to be anything else.
 */
bool fl_cache_read_disk_in_place(const fl_cache_client *client, fl_entry entry, const fl_schema *schema,
                                 fl_row *row, fl_checksummer *checksummer, fl_arena *scratch);

/* Have the kernel start reading a record that is on disk. */
void fl_cache_hint_disk(const fl_cache_client *client, fl_entry entry);

/* Write a row as record `number`, and publish it. False if it has no room or does not fit the schema. */
bool fl_cache_store(fl_cache_client *client, int64_t number, const fl_schema *schema, const fl_row *row,
                    fl_checksummer *checksummer, fl_arena *scratch);

/* Whether a record on disk belongs in memory: the cache is persistent, and memory has room. */
bool fl_cache_may_promote(const fl_cache_client *client, fl_entry entry);

/* Copy such a record into memory. */
void fl_cache_promote(fl_cache_client *client, int64_t row, fl_entry entry, const fl_spill_record *record);

/* Reading and writing a cache's records, for a worker that has joined. A failure is only ever a miss. */
#pragma once

#include "cache/client.h"
#include "model/row.h"

typedef struct fl_bytes {
    const unsigned char *data; /* NULL if there are none. */
    size_t size;
    bool has_moved; /* The entry no longer stands for a record in memory. */
} fl_bytes;

/*
 * In the read-only mapping, until `scratch` is reset. The size may be more than the record's. No system call,
 * but for a new window.
 */
fl_bytes fl_cache_read_memory(fl_cache_user *user, int64_t number, fl_entry entry, fl_arena *scratch);

/* What a record on disk is checksummed with. A damaged card has other keys, so it leads to no record. */
static inline int64_t fl_cache_place_of(const fl_cache_client *client, fl_card card)
{
    uint64_t offset = fl_entry_range(card.entry).offset;
    return (int64_t)(offset < client->grant.former_end ? card.content : fl_key(offset, card.content));
}

/* The record, in `scratch`. NULL if it is damaged, or if memory ran out, which marks `scratch` as failed. */
fl_spill_record *fl_cache_read_disk(fl_cache_client *client, fl_card card, fl_arena *scratch);

/*
 * The same with one copy fewer, for a row whose columns arrive as its slots in a batch: the largest column is
 * read straight into its slot. False, with `row` as it was, if the record turns out to be anything else.
 */
bool fl_cache_read_disk_in_place(fl_cache_user *user, fl_card card, const fl_schema *schema, fl_row *row,
                                 fl_arena *scratch);

/* Have the kernel start reading a record that is on disk. */
void fl_cache_hint_disk(fl_cache_user *user, fl_entry entry);

/*
 * Write a row as record `number`, and publish it under the keys of `card`, whose entry holds only its flags.
 * False if it has no room or does not fit the schema.
 */
bool fl_cache_store(fl_cache_user *user, int64_t number, fl_card card, const fl_schema *schema,
                    const fl_row *row, fl_arena *scratch);

/* Publish the record of a spare, which has just been read, as a row's. */
void fl_cache_adopt(fl_cache_client *client, int64_t spare, int64_t row, fl_card card);

/* Note that the row's stamps can be trusted from now on. */
void fl_cache_prove(fl_cache_client *client, int64_t row, fl_card card);

/* Whether a record on disk belongs in memory: the cache is persistent, and memory has room. */
bool fl_cache_may_promote(const fl_cache_client *client, fl_entry entry);

/* Copy such a record into memory. */
void fl_cache_promote(fl_cache_user *user, int64_t row, fl_card card, const fl_spill_record *record);

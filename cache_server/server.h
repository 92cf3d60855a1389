/* The server's state. One thread owns all of it. */
#pragma once

#include <limits.h>

#include "cache/runtime_files.h"
#include "cache_admin/command_line.h"
#include "cache_server/chores.h"

/* What the catalogue keeps of a cache. */
typedef struct cache_identity {
    fl_hash fingerprint, family;
    int64_t rows;
    uint64_t opened; /* When it was last opened, by the server's count of events. */
    uint64_t session;
    char label[FL_LABEL_BYTES];
} cache_identity;

typedef struct cache {
    cache_identity identity;
    uint64_t memory_limit; /* The `size` of the last job to open it; 0 for none. */
    int clients;
    uint64_t last_used;

    fl_index *index; /* NULL while a persistent cache is only on disk. */
    int index_fd, volumes[FL_VOLUMES];
    uint64_t reserved[FL_VOLUMES]; /* The server's own copy: clients could overwrite the index's. */
    uint64_t synced;               /* What had been taken of the spill file when it was last flushed. */
    uint64_t resting_rows;         /* On disk, while there is no index. */
    uint64_t earlier_hits, earlier_misses;
} cache;

typedef struct stream {
    char name[FL_LABEL_BYTES];
    const struct connection *producer; /* NULL once it has gone. */
    int pid, connections;
    int table_fd, ring_fd;
    fl_stream_table *table; /* Mapped for reading. */
    uint64_t ring_bytes;
} stream;

/* Room that dropping a cache has made, and which the kernel may not show yet. */
typedef struct credit {
    uint64_t bytes;
    int64_t time;
} credit;

typedef struct server {
    fl_command_line options;
    fl_runtime_files files;
    struct event_base *events;
    struct evconnlistener *listener;
    struct evhttp *metrics;
    struct connection *connections;
    struct event *idle_timer, *sync_timer;
    int clients;          /* Connections that have a cache or a stream open. */
    uint32_t last_owner;  /* The number with which the newest client claims rows. */
    uint64_t event_count; /* Counts openings and closings of caches, to tell which came later. */

    uint32_t sessions[FL_MAX_SESSIONS]; /* The default session is not among them. */
    size_t session_count;
    cache *caches[FL_MAX_CACHES];
    size_t cache_count;
    stream *streams[FL_MAX_STREAMS];
    size_t stream_count;
    uint64_t stream_bytes; /* The memory that they have reserved. */

    uint64_t memory_allowed, memory_peak;
    credit credits[FL_TIERS];

    int spill_fd; /* This server's own directory within --spilldir, or -1. */
    char spill_path[PATH_MAX];
    bool catalogue_is_stale; /* The last attempt to save it failed. */

    fl_error warnings[3]; /* For whoever starts it: of --workers, of --memory and of the catalogue. */
    size_t warning_count;

    chores closer, syncer;
} server;

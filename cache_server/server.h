/* The server's state. One thread owns all of it. */
#pragma once

#include <limits.h>

#include "cache/cards.h"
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

    /* Format 1 ends here. */
    fl_hash shelf, kin;
    int64_t spares;
    int64_t created; /* By fl_wall_time(). */
    uint64_t table;  /* As in fl_open_reply, and so are the next three. */
    uint64_t former_end;
    fl_widths widths;
    uint32_t is_heir;
    uint32_t is_former; /* It is of format 1, and waits to be found by the fingerprint of that time. */
    fl_steps steps;
} cache_identity;

/* One job's. */
typedef struct desks {
    struct desks *next;
    const struct cache *reader_of; /* NULL once the connection has closed. */
    fl_desk *each;
    unsigned count;
    int pid;
    uint64_t job;
} desks;

typedef struct shelf {
    fl_hash id;
    uint64_t session;
    uint64_t memory_limit; /* The `size` of the last job to open one of its caches; 0 for none. */
    int caches, loaded;
    const struct cache *keeper; /* The last opened, of those that are loaded if any is. */
    desks *desks;

    fl_shelf *books; /* NULL while none of its caches is loaded. */
    int volumes[FL_VOLUMES];
    uint64_t reserved[FL_VOLUMES],
        floors[FL_SLABS]; /* The server's own copies: clients could overwrite those. */
    uint64_t holes[FL_VOLUMES];
    uint64_t found_bytes; /* The spill file's size when it was opened. */
    bool has_sunk_entries;
    bool was_full[FL_TIERS];
} shelf;

typedef struct cache {
    cache_identity identity;
    shelf *shelf;
    int clients;
    uint64_t last_used;
    bool is_held;       /* It is being opened or inherited from, so it makes way for nothing. */
    bool is_superseded; /* A newer cache of its family has its rows, so it goes with its last client. */
    uint64_t rows_handed_down; /* How many its jobs had added by then. */
    uint64_t first_rows;       /* Those that its index had before any job used it. */
    bool has_shed_spares[FL_TIERS];
    int64_t robbed_after; /* Its last use before it last gave up memory for being unread; 0 if never. */

    fl_index *index; /* NULL while a persistent cache is only on disk. */
    int index_fd;
    uint64_t synced;       /* How far it had come when its spill file was last flushed. */
    uint64_t resting_rows; /* On disk, while there is no index. */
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
    struct event *idle_timer, *sync_timer, *watch_timer;
    int clients;          /* Connections that have a cache or a stream open. */
    uint32_t last_owner;  /* The number with which the newest client claims rows. */
    uint64_t event_count; /* Counts openings and closings of caches, to tell which came later. */

    uint32_t sessions[FL_MAX_SESSIONS]; /* The default session is not among them. */
    size_t session_count;
    uint32_t dropped_sessions[64]; /* The last ones, which no job may bring back. */
    size_t dropped_count;
    bool has_earlier_sessions; /* From a catalogue, so one that is missing was dropped. */
    cache *caches[FL_MAX_CACHES];
    size_t cache_count;
    stream *streams[FL_MAX_STREAMS];
    size_t stream_count;
    uint64_t stream_bytes; /* The memory that they have reserved. */

    uint64_t memory_allowed, memory_peak;
    credit credits[FL_TIERS];
    int64_t pressed_until; /* Memory was short a moment ago, so `held_back` is not given out again. */
    uint64_t held_back;
    int64_t reconsidered_at;

    int spill_fd; /* This server's own directory within --spilldir, or -1. */
    char spill_path[PATH_MAX];
    bool catalogue_is_stale; /* The last attempt to save it failed. */

    fl_error warnings[3]; /* For whoever starts it: of --workers, of --memory and of the catalogue. */
    size_t warning_count;

    chores closer, syncer;
} server;

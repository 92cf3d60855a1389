/*
 * The messages between the server and its clients. Each is a header and a body; each request gets one
 * reply. Both ends are on one machine, so numbers are in its byte order. Rows never pass this way.
 */
#pragma once

#include "base/hash.h"
#include "cache/layout.h"
#include "cache/stream/layout.h"

/* Raise it with any change here, to cache/layout.h or to fl_stream_table. The header and FL_REQUEST_STOP
 * stay. */
#define FL_PROTOCOL_VERSION 2
#define FL_PROTOCOL_MAGIC 0x6c646566U

#define FL_DEFAULT_PORT 50052
#define FL_MIN_PORT 1025
#define FL_MAX_PORT 65535
#define FL_DEFAULT_SESSION 0

#define FL_MAX_SESSIONS 4096
#define FL_MAX_CACHES 1024
#define FL_MAX_STREAMS 64
#define FL_LABEL_BYTES 256
#define FL_MAX_REPLY_BYTES (4 << 20)
#define FL_MAX_DESCRIPTORS (2 + FL_VOLUMES)
#define FL_MAX_DESKS 2048
#define FL_MAX_STEPS 12
#define FL_MAX_SAMPLES 32
#define FL_MAX_WIDTHS 8

typedef struct fl_message_header {
    uint32_t magic;
    uint16_t version;
    uint16_t kind; /* An fl_request_kind or an fl_reply_kind. */
    uint32_t size; /* Of the body. */
} fl_message_header;

typedef enum fl_request_kind {
    FL_REQUEST_STOP,            /* The connection then stays open until the server has ended. */
    FL_REQUEST_OPEN,            /* fl_open_request -> fl_open_reply, with the index, desks and volumes. */
    FL_REQUEST_RESERVE,         /* fl_reserve_request. No room, with no message, means not yet. */
    FL_REQUEST_CREATE_SESSION,  /* -> uint32_t */
    FL_REQUEST_DESTROY_SESSION, /* uint32_t */
    FL_REQUEST_REPORT,          /* -> fl_report */
    FL_REQUEST_PRUNE,           /* -> fl_prune_reply */
    FL_REQUEST_CREATE_STREAM,   /* Its name in FL_LABEL_BYTES -> nothing, with the table and the ring. */
    FL_REQUEST_FIND_STREAM,     /* The same. */
    FL_REQUEST_GROW_RING,       /* fl_ring_request -> uint64_t, the ring's size. */
    FL_REQUEST_DROP,            /* uint32_t, a cache's ID -> fl_prune_reply */
    FL_REQUEST_KINDS
} fl_request_kind;

typedef enum fl_reply_kind {
    FL_REPLY_DONE,
    FL_REPLY_REFUSED, /* The request is wrong. This kind and the next have a message for their body. */
    FL_REPLY_NO_ROOM,
    FL_REPLY_NOT_FOUND,
    FL_REPLY_WANTS_EVIDENCE /* fl_evidence_wanted. The request is to be made again, with fl_evidence. */
} fl_reply_kind;

/* The reader, and then each op. The last stands for all that find no place. */
typedef struct fl_steps {
    uint32_t count;
    uint32_t reader_is_data; /* It is a program's function, so another one is another dataset. */
    struct fl_step_note {
        uint64_t hash;
        char text[120];
    } each[FL_MAX_STEPS];
} fl_steps;

/* Of the text columns that come straight from a listing. Records keep those of their shelf's first cache. */
typedef struct fl_widths {
    uint32_t each[FL_MAX_WIDTHS];
} fl_widths;

typedef struct fl_evidence_wanted {
    uint32_t samples, former;
} fl_evidence_wanted;

/* By which the server finds a new cache's rows in an earlier one. A file of each row's stamp comes with it.
 */
typedef struct fl_evidence {
    fl_hash former; /* The fingerprint that a cache of format 1 would have. */
    uint32_t is_given, sample_count;
    uint64_t samples[FL_MAX_SAMPLES]; /* The content of some rows. */
} fl_evidence;

typedef struct fl_open_request {
    fl_hash fingerprint;
    fl_hash family; /* Stays the same when the files change, so that outdated caches can be told. */
    int64_t rows;
    uint64_t memory_limit; /* 0: none of its own. */
    uint32_t session;
    uint32_t spilling;
    char label[FL_LABEL_BYTES];
    fl_hash kin;  /* Caches of one kin make the same row of the same content. */
    uint64_t job; /* The same for all the caches of one plan. */
    uint32_t desks;
    uint32_t
        has_run; /* The dataset has used an earlier server, so its session and spilling are no demands. */
    fl_widths widths;
    fl_evidence evidence;
    fl_steps steps;
} fl_open_request;

typedef struct fl_open_reply {
    uint32_t owner;      /* Marks this connection's claims. */
    uint32_t persistent; /* Every stored row must also be written to the spill file. */
    uint32_t spilling;
    uint32_t is_heir; /* It has rows from an earlier cache, whose listed columns may be out of date. */
    int64_t spares;
    uint64_t table;      /* Where its cards lie in the spill file; 0 if they do not. */
    uint64_t former_end; /* Records before it are of format 1. */
    fl_hash shelf;
    fl_widths widths;
    char near_miss[768]; /* Why it is new, though another cache nearly matches; or empty. */
} fl_open_reply;

/* Make room for `size` more bytes in a volume. */
typedef struct fl_reserve_request {
    uint64_t volume, size;
} fl_reserve_request;

/* Sizes for the whole ring. */
typedef struct fl_ring_request {
    uint64_t least, wanted;
} fl_ring_request;

typedef struct fl_prune_reply {
    uint64_t caches, memory_bytes, disk_bytes;
} fl_prune_reply;

/* A cache, or a session that has none. */
typedef struct fl_cache_report {
    uint32_t session;
    uint32_t id; /* 0 for a session with no cache. */
    uint64_t rows, memory_rows, disk_rows, memory_bytes, disk_bytes, row_bytes, clients, hits, misses;
    uint64_t age, is_outdated; /* The age is in seconds. */
    char label[FL_LABEL_BYTES], steps[FL_LABEL_BYTES];
} fl_cache_report;

typedef struct fl_stream_report {
    uint64_t pid, phase, consumers, attached, epochs, batches, memory_bytes;
    char name[FL_LABEL_BYTES];
} fl_stream_report;

typedef struct fl_report {
    uint64_t pid, port, workers, log_level, persistent;
    uint64_t memory_used, memory_reserved, memory_peak, memory_allowed;
    uint64_t disk_used, disk_allowed; /* An allowance of 0: whatever the disk has. */
    char spill_directory[4096];
    uint64_t stream_count;
    fl_stream_report streams[FL_MAX_STREAMS]; /* Oldest first. */
    uint64_t count;
    fl_cache_report caches[]; /* By session, then by id. */
} fl_report;

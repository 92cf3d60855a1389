/*
 * What the processes of one stream share: this table, and a ring of bytes that its records point into.
 *
 * The producer alone writes records. Each trainer has a seat, which says how many it has read, and the
 * producer reuses a record's bytes once every seated trainer is past it. To go on without a trainer it
 * takes the seat away first, so a trainer that still has its seat after copying a record has a true copy.
 *
 * The producer and each trainer lock one byte of the table's file for as long as they live. The server only
 * gives out the name and the memory, so a stream that has started does not depend on it.
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "base/numbers.h"

#define FL_MAX_SEATS 256
#define FL_STREAM_RECORDS 1024 /* Unread at one time. */
#define FL_MAX_RING_BYTES (UINT64_C(1) << 40)
#define FL_PRODUCER_LOCK FL_MAX_SEATS /* A seat's lock is the byte with its number. */

typedef enum fl_stream_phase {
    FL_STREAM_NEW,       /* The producer has yet to take its lock. */
    FL_STREAM_PLANNING,  /* It is listing its files. */
    FL_STREAM_GATHERING, /* The description is in the ring, and seats can be taken. */
    FL_STREAM_RUNNING,
    FL_STREAM_CLOSED /* No record will follow, and `farewell` says why. */
} fl_stream_phase;

typedef enum fl_seat_state {
    FL_SEAT_FREE,
    FL_SEAT_TAKEN,
    FL_SEAT_LEFT,    /* Set by its trainer; those below by the producer. */
    FL_SEAT_DEAD,    /* Its trainer ended without leaving. */
    FL_SEAT_STALLED, /* Its trainer was stopped, and kept the others waiting. */
    FL_SEAT_UNUSED   /* Nobody came for it. */
} fl_seat_state;

/* A futex, and a flag that saves the system call while nobody sleeps on it. */
typedef struct fl_bell {
    _Atomic uint32_t rings, awaited;
} fl_bell;

typedef struct fl_seat {
    _Alignas(FL_ALIGNMENT) _Atomic uint32_t state;
    _Atomic int32_t pid;
    _Atomic uint32_t starved; /* Its trainer's own loop is waiting for a record. */
    _Atomic uint32_t
        beats; /* Counts on for as long as its trainer's process runs, whatever it is busy with. */
    _Atomic uint64_t read;
} fl_seat;

/* A batch, as cache/row_format.h has it; an epoch's end; or a failure, with its message for bytes. */
typedef struct fl_stream_record {
    uint64_t offset, size;
    int64_t status; /* An fl_status. */
    int64_t samples, bad_rows;
} fl_stream_record;

typedef struct fl_stream_table {
    /* Written by the producer. */
    _Atomic uint32_t phase;
    uint32_t seat_count;
    int64_t patience;           /* In seconds. */
    uint64_t description_bytes; /* At the start of the ring, where no record goes. */
    char farewell[2048];
    _Alignas(FL_ALIGNMENT) _Atomic uint64_t written;
    _Atomic uint64_t batches, epochs;
    fl_bell news;

    _Alignas(FL_ALIGNMENT) fl_bell room; /* Rung by trainers. */
    fl_seat seats[FL_MAX_SEATS];
    fl_stream_record records[FL_STREAM_RECORDS];
} fl_stream_table;

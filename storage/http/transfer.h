/* One attempt at a request: libcurl's handle, and what has arrived so far. */
#pragma once

#include <semaphore.h>

#include "storage/http/libraries.h"
#include "storage/http/message.h"

typedef struct fl_received {
    char *bytes;
    size_t size, capacity;
} fl_received;

typedef struct fl_transfer {
    /* The caller sets these, and zeroes the rest. */
    const fl_http_request *request;
    char *destination; /* For the request's `read`. */
    sem_t *finished;
    bool needs_new_connection;
    bool reads_through; /* If the range is ignored, all that comes before it is dropped as it arrives. */

    CURL *easy;
    struct curl_slist *headers;
    size_t sent;

    /* By fl_now(). Any thread may watch these. */
    int64_t began;
    _Atomic int64_t answered, progressed;
    _Atomic size_t got;
    atomic_bool is_done;

    /* The rest belongs to its loop until it is done. */
    fl_http_reply reply;
    fl_received head, body;
    uint64_t position; /* In the object, of the next byte. */
    bool was_range_ignored, has_enough;
    const char *fault; /* Why it was broken off from this side. */
    CURLcode result;
    char cause[CURL_ERROR_SIZE];
} fl_transfer;

FL_NODISCARD fl_status fl_transfer_prepare(fl_transfer *transfer, fl_error *err);

/* Of one that is done, and whose result is CURLE_OK. */
FL_NODISCARD fl_status fl_transfer_reply(fl_transfer *transfer, fl_arena *arena, fl_http_reply *reply,
                                         fl_error *err);

/* It must be in no loop. Leaves it zeroed. */
void fl_transfer_free(fl_transfer *transfer);

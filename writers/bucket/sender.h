/*
 * A thread that sends whole drafts and their entries while the job goes on. It takes all that is queued as
 * one batch, which shares a record and whose small files go out together. The journal is the thread's until
 * all has been sent. A failure drops the queue, and is given once, by the next call.
 */
#pragma once

#include <pthread.h>

#include "writers/bucket/journal.h"

/* An entry, an object, or both. */
typedef struct fl_parcel {
    bool has_change;
    fl_change change;
    const char *url; /* Or NULL. It is copied. */
    int fd;          /* Holds the object, unless it is -1. */
    void *bytes;     /* Otherwise this does, from malloc(). */
    uint64_t size;
} fl_parcel;

typedef struct fl_sender {
    fl_journal *journal;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_t thread;
    bool has_thread, is_sending, is_awaited, is_closing;
    fl_buffer queue; /* Of fl_parcel. */
    int64_t due;     /* When the queue is sent, however short it is. */
    uint64_t queued_bytes;

    /* What is on the local disk: whole files that wait, and drafts that have grown since the last of those.
     */
    int files;
    uint64_t file_bytes, draft_bytes, largest_file;

    fl_status status;
    fl_error error;
} fl_sender;

void fl_sender_init(fl_sender *sender, fl_journal *journal);

/* It takes the descriptor and the bytes, even if it fails. */
FL_NODISCARD fl_status fl_sender_add(fl_sender *sender, fl_parcel parcel, fl_error *err);

/* As the methods of a site. */
FL_NODISCARD fl_status fl_sender_wait(fl_sender *sender, fl_backlog until, int64_t milliseconds,
                                      fl_error *err);
FL_NODISCARD fl_status fl_sender_make_room(fl_sender *sender, size_t size, fl_error *err);

/* What is still queued is dropped. */
void fl_sender_free(fl_sender *sender);

#include "writers/bucket/sender.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/threads.h"
#include "storage/changes.h"
#include "writers/bucket/claims.h"
#include "writers/bucket/transfer.h"

enum {
    /* Small files wait for company until there are so many, since each batch costs round trips and a record.
     */
    BATCH_PARCELS = 512,
    BATCH_BYTES = 8 << 20,
    MOST_PARCELS = 2048,
    MOST_BYTES = 32 << 20,
    MOST_FILES = 32,
    /* The local disk holds as much as the largest file so far, or this. */
    LEAST_DISK_BYTES = 32 << 20
};

#define LONGEST_LINGERING FL_SECOND

/* A row that has begun may overstep the limits by this part, so that the waiting is done between rows. */
#define LEEWAY(limit, has_begun) ((limit) + ((has_begun) ? FL_MIN((limit) / 4, 8 << 20) : 0))

typedef struct batch {
    fl_sender *sender;
    fl_parcel *parcels;
    size_t count;
} batch;

static size_t queued(const fl_sender *sender)
{
    return sender->queue.size / sizeof(fl_parcel);
}

static void give_back(fl_sender *sender, uint64_t bytes, int files)
{
    pthread_mutex_lock(&sender->lock);
    sender->file_bytes -= bytes;
    sender->files -= files;
    pthread_cond_broadcast(&sender->changed);
    pthread_mutex_unlock(&sender->lock);
}

static void empty(fl_parcel *parcel)
{
    if (parcel->fd >= 0)
        close(parcel->fd);
    free(parcel->bytes);
    free((void *)parcel->url);
    *parcel = (fl_parcel){ .fd = -1 };
}

typedef struct progress {
    fl_sender *sender;
    _Atomic uint64_t left;
} progress;

static void note_sent(void *argument, uint64_t bytes)
{
    progress *self = argument;
    self->left -= bytes;
    give_back(self->sender, bytes, 0);
}

static fl_upload upload_of(const fl_sender *sender, const fl_parcel *parcel)
{
    return (fl_upload){ { sender->journal->ledger->environment, parcel->url }, parcel->fd, parcel->size };
}

static fl_status send_file(fl_sender *sender, fl_parcel *parcel, fl_error *err)
{
    progress sent = { sender, parcel->size };
    fl_upload upload = upload_of(sender, parcel);
    upload.on_sent = note_sent;
    upload.argument = &sent;
    fl_status status = fl_transfer(sender->journal, &upload, err);
    empty(parcel);
    give_back(sender, sent.left, 1);
    return status;
}

static fl_status send_if_small(void *argument, int64_t index, fl_error *err)
{
    const batch *self = argument;
    fl_parcel *parcel = &self->parcels[index];
    const fl_upload upload = upload_of(self->sender, parcel);
    if (parcel->fd >= 0)
        return fl_upload_has_pieces(&upload) ? FL_OK : send_file(self->sender, parcel, err);
    return parcel->url ? fl_object_put(upload.path.environment, parcel->url,
                                       parcel->bytes ? parcel->bytes : "", parcel->size, err)
                       : FL_OK;
}

static fl_status record_batch(const batch *self, fl_error *err)
{
    fl_journal *journal = self->sender->journal;
    fl_change *changes = malloc(self->count * sizeof *changes);
    if (!changes)
        return fl_fail_memory(err);
    size_t count = 0;
    for (size_t i = 0; i < self->count; i++)
        if (self->parcels[i].has_change)
            changes[count++] = self->parcels[i].change;
    /* The claim comes first too, or a run that has been replaced would record its sizes over the new run's.
     */
    fl_status status = count > 0 ? fl_claim_check(journal, err) : FL_OK;
    if (status == FL_OK)
        status = fl_journal_add(journal, changes, count, err);
    free(changes);
    return status;
}

static fl_status send_batch(batch *self, fl_error *err)
{
    const fl_journal *journal = self->sender->journal;
    fl_status status = journal->ledger->has_joined ? record_batch(self, err) : FL_OK;
    if (status == FL_OK && !journal->is_overtaken)
        status = fl_parallel_try(FL_REQUESTS_AT_ONCE, (int64_t)self->count, send_if_small, self, err);
    for (size_t i = 0; i < self->count && status == FL_OK && !journal->is_overtaken; i++)
        if (self->parcels[i].fd >= 0)
            status = send_file(self->sender, &self->parcels[i], err);
    return status;
}

/* These and the next two run under the lock. */
static batch take_queue(fl_sender *sender)
{
    batch taken = { sender, (fl_parcel *)sender->queue.bytes, queued(sender) };
    sender->queue = (fl_buffer){ 0 };
    sender->queued_bytes = 0;
    return taken;
}

static void drop(batch taken)
{
    for (size_t i = 0; i < taken.count; i++) {
        if (taken.parcels[i].fd >= 0) {
            taken.sender->file_bytes -= taken.parcels[i].size;
            taken.sender->files--;
        }
        empty(&taken.parcels[i]);
    }
    free(taken.parcels);
}

/* False once the deadline has passed. FL_ENDLESS is none. */
static bool await_change(fl_sender *sender, int64_t deadline)
{
    const struct timespec time = fl_timespec(deadline);
    return (deadline == FL_ENDLESS ? pthread_cond_wait(&sender->changed, &sender->lock)
                                   : pthread_cond_timedwait(&sender->changed, &sender->lock, &time)) == 0;
}

static bool has_batch(const fl_sender *sender)
{
    return queued(sender) > 0 &&
           (sender->is_awaited || sender->files > 0 || queued(sender) >= BATCH_PARCELS ||
            sender->queued_bytes >= BATCH_BYTES || fl_now() >= sender->due);
}

static void *run(void *argument)
{
    fl_sender *sender = argument;
    pthread_mutex_lock(&sender->lock);
    while (!sender->is_closing) {
        if (!has_batch(sender)) {
            await_change(sender, queued(sender) > 0 ? sender->due : FL_ENDLESS);
            continue;
        }
        batch taken = take_queue(sender);
        sender->is_sending = true;
        pthread_cond_broadcast(&sender->changed);
        pthread_mutex_unlock(&sender->lock);
        fl_error error;
        fl_status status = send_batch(&taken, &error);
        pthread_mutex_lock(&sender->lock);
        drop(taken);
        if (status != FL_OK) {
            sender->status = fl_fail_with(&sender->error, status, &error);
            drop(take_queue(sender));
        }
        sender->is_sending = false;
        pthread_cond_broadcast(&sender->changed);
    }
    pthread_mutex_unlock(&sender->lock);
    return NULL;
}

void fl_sender_init(fl_sender *sender, fl_journal *journal)
{
    *sender = (fl_sender){ journal, PTHREAD_MUTEX_INITIALIZER };
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&sender->changed, &attributes);
    pthread_condattr_destroy(&attributes);
}

static bool has_room(const fl_sender *sender, bool has_begun)
{
    uint64_t disk = FL_MAX(sender->largest_file, LEAST_DISK_BYTES);
    return queued(sender) < LEEWAY(MOST_PARCELS, has_begun) &&
           sender->queued_bytes < LEEWAY(MOST_BYTES, has_begun) &&
           sender->files < LEEWAY(MOST_FILES, has_begun) &&
           (sender->files == 0 || sender->file_bytes + sender->draft_bytes <= LEEWAY(disk, has_begun));
}

static fl_status take_failure(fl_sender *sender, fl_error *err)
{
    fl_status status = sender->status;
    sender->status = FL_OK;
    return status == FL_OK ? FL_OK : fl_fail_with(err, status, &sender->error);
}

fl_status fl_sender_wait(fl_sender *sender, fl_backlog until, int64_t milliseconds, fl_error *err)
{
    pthread_mutex_lock(&sender->lock);
    sender->is_awaited = until == FL_ALL_SENT;
    if (sender->is_awaited)
        pthread_cond_broadcast(&sender->changed);
    int64_t deadline = milliseconds < 0
                           ? FL_ENDLESS
                           : fl_count_add(fl_now(), fl_count_multiply(milliseconds, FL_MILLISECOND));
    bool is_ready;
    while (!(is_ready =
                 sender->is_awaited ? queued(sender) == 0 && !sender->is_sending : has_room(sender, false)) &&
           await_change(sender, deadline))
        continue;
    sender->is_awaited &= !is_ready;
    fl_status status = is_ready ? take_failure(sender, err) : FL_TIMEOUT;
    pthread_mutex_unlock(&sender->lock);
    return status;
}

fl_status fl_sender_make_room(fl_sender *sender, size_t size, fl_error *err)
{
    pthread_mutex_lock(&sender->lock);
    sender->draft_bytes += size;
    while (!has_room(sender, true))
        await_change(sender, FL_ENDLESS);
    fl_status status = take_failure(sender, err);
    pthread_mutex_unlock(&sender->lock);
    return status;
}

static fl_status enqueue(fl_sender *sender, const fl_parcel *parcel, fl_error *err)
{
    fl_status status = take_failure(sender, err);
    if (status == FL_OK && !sender->has_thread)
        sender->has_thread = (status = fl_thread_start(&sender->thread, run, sender, err)) == FL_OK;
    if (status != FL_OK)
        return status;
    uint8_t *slot = fl_buffer_extend(&sender->queue, sizeof *parcel);
    if (!slot)
        return fl_fail_memory(err);
    memcpy(slot, parcel, sizeof *parcel);
    if (parcel->fd >= 0) {
        sender->files++;
        sender->file_bytes += parcel->size;
        sender->largest_file = FL_MAX(sender->largest_file, parcel->size);
    } else {
        sender->queued_bytes += parcel->size;
    }
    if (queued(sender) == 1)
        sender->due = fl_now() + LONGEST_LINGERING;
    if (queued(sender) == 1 || has_batch(sender))
        pthread_cond_broadcast(&sender->changed);
    return FL_OK;
}

fl_status fl_sender_add(fl_sender *sender, fl_parcel parcel, fl_error *err)
{
    fl_status status = !parcel.url || (parcel.url = strdup(parcel.url)) ? FL_OK : fl_fail_memory(err);
    pthread_mutex_lock(&sender->lock);
    sender->draft_bytes = 0;
    while (!has_room(sender, true))
        await_change(sender, FL_ENDLESS);
    if (status == FL_OK)
        status = enqueue(sender, &parcel, err);
    pthread_mutex_unlock(&sender->lock);
    if (status != FL_OK)
        empty(&parcel);
    return status;
}

void fl_sender_free(fl_sender *sender)
{
    pthread_mutex_lock(&sender->lock);
    sender->is_closing = true;
    pthread_cond_broadcast(&sender->changed);
    pthread_mutex_unlock(&sender->lock);
    if (sender->has_thread)
        pthread_join(sender->thread, NULL);
    drop(take_queue(sender));
    pthread_cond_destroy(&sender->changed);
    pthread_mutex_destroy(&sender->lock);
}

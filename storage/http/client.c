#include "storage/http/client.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "storage/http/hosts.h"
#include "storage/http/loops.h"

#define TICK (50 * FL_MILLISECOND)
#define LONGEST_SILENCE (20 * FL_SECOND)
/* Joining an upload's parts takes a server a while. */
#define LONGEST_SILENCE_OF_A_WRITE (60 * FL_SECOND)

typedef struct runner {
    fl_transfer transfer;
    fl_loop *loop; /* NULL unless it is running. */
} runner;

typedef struct race {
    const fl_http_request *request;
    fl_host *host;
    sem_t finished;
    runner first, rival;
    char *rivals_bytes; /* The two may be given different versions, so they cannot share the caller's. */
    int rivals;
} race;

static fl_status start(race *self, runner *who, char *destination, fl_error *err)
{
    fl_transfer *transfer = &who->transfer;
    transfer->request = self->request;
    transfer->destination = destination;
    transfer->finished = &self->finished;
    transfer->needs_new_connection = who == &self->rival;
    transfer->reads_through = fl_host_lacks_ranges(self->host);
    fl_status status = fl_transfer_prepare(transfer, err);
    if (status == FL_OK)
        status = fl_loop_add(transfer, &who->loop, err);
    if (status == FL_OK && self->request->environment)
        self->request->environment->storage.requests++;
    return status;
}

static void stop(runner *who)
{
    if (who->loop)
        fl_loop_remove(who->loop, &who->transfer);
    who->loop = NULL;
}

static void drop_rival(race *self)
{
    stop(&self->rival);
    fl_transfer_free(&self->rival.transfer);
}

/* A rival that stalls too is replaced. If it fails or cannot start, the first goes on alone. */
static void consider_a_rival(race *self)
{
    const fl_http_request *request = self->request;
    if (!fl_host_should_race(self->host, self->rival.loop ? &self->rival.transfer : &self->first.transfer,
                             self->rivals))
        return;
    drop_rival(self);
    self->rivals++;
    if (request->read && !self->rivals_bytes && !(self->rivals_bytes = malloc(request->read->size + 1)))
        return;
    if (start(self, &self->rival, self->rivals_bytes, NULL) == FL_OK && request->environment)
        request->environment->storage.retries++;
}

static fl_status await_winner(race *self, fl_transfer **winner, fl_error *err)
{
    const fl_http_request *request = self->request;
    bool only_reads = !request->method || strcmp(request->method, "HEAD") == 0;
    int64_t longest = only_reads ? LONGEST_SILENCE : LONGEST_SILENCE_OF_A_WRITE;
    for (fl_transfer *first = &self->first.transfer, *rival = &self->rival.transfer;;) {
        struct timespec deadline = fl_timespec(fl_now() + TICK);
        sem_clockwait(&self->finished, CLOCK_MONOTONIC, &deadline);
        if (rival->is_done &&
            (rival->result != CURLE_OK || rival->reply.code == 429 || rival->reply.code >= 500))
            drop_rival(self);
        if ((*winner = first->is_done ? first : rival->is_done ? rival : NULL))
            return FL_OK;
        if (request->environment && request->environment->cancelled)
            return fl_fail(err, FL_ERR_CANCELLED, "cancelled");
        int64_t now = fl_now();
        if (now - first->progressed > longest && (!rival->answered || now - rival->progressed > longest))
            return fl_fail(err, FL_PASSING, "%s has been silent for %d s", self->host->origin,
                           (int)(longest / FL_SECOND));
        if (only_reads)
            consider_a_rival(self);
    }
}

static fl_status explain_failure(const race *self, const fl_transfer *failed, fl_error *err)
{
    const fl_environment *environment = self->request->environment;
    const char *origin = self->host->origin;
    const char *cause = failed->fault    ? failed->fault
                        : *failed->cause ? failed->cause
                                         : fl_lib->curl_easy_strerror(failed->result);
    switch (failed->result) {
    case CURLE_OUT_OF_MEMORY:
        return fl_fail_memory(err);
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
        return fl_fail(err, FL_ERR_IO,
                       "the certificate of %s is not trusted: %s; name its authority's file in SSL_CERT_FILE",
                       origin, cause);
    case CURLE_URL_MALFORMAT:
        return fl_fail(err, FL_ERR_IO, "it is no valid URL");
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_OPERATION_TIMEDOUT:
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_UNSUPPORTED_PROTOCOL:
        if (fl_host_is_absent(self->host) && !(environment && environment->storage.bytes > 0))
            return fl_fail(err, FL_ERR_IO, "cannot reach %s: %s; check the address and the network", origin,
                           cause);
        return fl_fail(err, FL_PASSING, "cannot reach %s: %s", origin, cause);
    default:
        return fl_fail(err, FL_PASSING, "the reply of %s broke off: %s", origin, cause);
    }
}

static void warn_of_no_ranges(const race *self)
{
    fl_environment *environment = self->request->environment;
    const char *origin = self->host->origin;
    if (environment && !fl_store_note_find(environment, origin) &&
        fl_store_note_add(environment, origin, "", 1))
        fl_warn(environment,
                "%s ignores ranges, so each read downloads its file from the start; use a server that has "
                "them, or copy the files",
                origin);
}

static fl_status take_result(race *self, fl_transfer *winner, fl_arena *arena, fl_http_reply *reply,
                             fl_error *err)
{
    fl_read *read = self->request->read;
    fl_host_learn(self->host, winner);
    if (winner->result != CURLE_OK)
        return explain_failure(self, winner, err);
    if (winner->was_range_ignored && winner->reads_through)
        warn_of_no_ranges(self);
    if (read)
        read->got = winner->got;
    if (read && read->got > 0 && winner->destination != read->bytes)
        memcpy(read->bytes, winner->destination, read->got);
    return fl_transfer_reply(winner, arena, reply, err);
}

fl_status fl_http_send(const fl_http_request *request, fl_arena *arena, fl_http_reply *reply, fl_error *err)
{
    *reply = (fl_http_reply){ .body = "" };
    fl_status status = fl_http_load(err);
    if (status != FL_OK)
        return status;
    race self = { request, fl_host_of(request->url) };
    if (!self.host)
        return fl_fail_memory(err);
    sem_init(&self.finished, 0, 0);
    fl_transfer *winner = NULL;
    status = start(&self, &self.first, request->read ? request->read->bytes : NULL, err);
    if (status == FL_OK)
        status = await_winner(&self, &winner, err);
    stop(&self.first);
    stop(&self.rival);
    if (status == FL_OK)
        status = take_result(&self, winner, arena, reply, err);
    fl_transfer_free(&self.first.transfer);
    fl_transfer_free(&self.rival.transfer);
    free(self.rivals_bytes);
    sem_destroy(&self.finished);
    return status;
}

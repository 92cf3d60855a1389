#include "cache/link.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "cache/launch.h"

#define CARRYING_ON "carrying on without the cache"

/* Finding no server costs microseconds, and finding one that does not answer costs a worker seconds. */
#define RETRY_AFTER_ABSENCE (10 * FL_MILLISECOND)
#define RETRY_AFTER_NO_ROOM (5 * FL_SECOND)
#define RETRY_AFTER_FAILURE (30 * FL_SECOND)

/* A file of each row's stamp, or -1: the cache then starts empty. */
static int gather_evidence(const fl_cache_link *link, fl_evidence_wanted wanted, fl_evidence *evidence)
{
    size_t size = (size_t)link->request.rows * sizeof(uint64_t);
    struct rlimit file_size = { RLIM_INFINITY, RLIM_INFINITY };
    getrlimit(RLIMIT_FSIZE, &file_size);
    evidence->is_given = true;
    int file = size <= file_size.rlim_cur ? memfd_create("feedline-stamps", MFD_CLOEXEC) : -1;
    if (file < 0)
        return -1;
    void *stamps = ftruncate(file, (off_t)size) == 0
                       ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                       : MAP_FAILED;
    if (stamps == MAP_FAILED) {
        close(file);
        return -1;
    }
    link->give_evidence(link->giver, wanted, evidence, stamps);
    munmap(stamps, size);
    return file;
}

/* On a new connection, since gathering may take longer than the server lets one be silent. */
static fl_status ask_with_evidence(const fl_cache_link *link, fl_open_request *request, int *socket,
                                   fl_reply *reply, fl_error *err)
{
    fl_evidence_wanted wanted = *(const fl_evidence_wanted *)reply->body;
    fl_reply_free(reply);
    close(*socket);
    *socket = -1;
    fl_runtime_files files;
    fl_status status = fl_runtime_files_find(link->port, &files, err);
    if (status != FL_OK)
        return status;
    int file = gather_evidence(link, wanted, &request->evidence);
    /* The server has a microsecond for each row that it looks up. */
    fl_deadline deadline =
        fl_deadline_in(FL_CALL_TIMEOUT + request->rows * FL_MICROSECOND, &link->environment->cancelled);
    int number = fl_connect(&files, deadline, socket);
    if (number == 0)
        number = fl_send_with_file(*socket, FL_REQUEST_OPEN, request, sizeof *request, file);
    if (file >= 0)
        close(file);
    if (number == 0)
        number = fl_receive(*socket, deadline, reply);
    if (number == ECANCELED)
        return fl_fail(err, FL_ERR_CANCELLED, "cancelled");
    if (number == ECONNREFUSED || number == ECONNRESET)
        return FL_TIMEOUT;
    return number == 0 ? FL_OK
                       : fl_fail(err, FL_ERR_CACHE, "cannot reach the cache server on port %d: %s; see '%s'",
                                 link->port, fl_strerror(number), files.log.text);
}

/* FL_TIMEOUT means that no server runs. */
static fl_status connect_client(fl_cache_link *link, bool may_start, bool *lacks_room, fl_error *err)
{
    fl_open_request request = link->request;
    request.has_run = *link->openings > 0;
    fl_first_call call = { link->port, FL_REQUEST_OPEN, &request, sizeof request, may_start };
    fl_reply reply = { 0 };
    int socket = -1;
    fl_status status = fl_contact_server(&call, link->environment, &socket, &reply, err);
    if (status == FL_OK && reply.kind == FL_REPLY_WANTS_EVIDENCE && reply.size == sizeof(fl_evidence_wanted))
        status = ask_with_evidence(link, &request, &socket, &reply, err);
    *lacks_room = status == FL_OK && reply.kind == FL_REPLY_NO_ROOM;
    if (status == FL_OK && reply.kind != FL_REPLY_DONE)
        status = fl_fail(err, FL_ERR_CACHE, "%s", (const char *)reply.body);
    fl_cache_client *client = NULL;
    if (status == FL_OK)
        status =
            fl_cache_client_create(link->port, socket, &request, &reply, link->environment, &client, err);
    else if (socket >= 0)
        close(socket);
    fl_reply_free(&reply);
    if (client) {
        if (client->grant.near_miss[0])
            fl_warn(link->environment, "%s", client->grant.near_miss);
        client->earlier = link->client;
        link->opening = ++*link->openings;
        link->client = client;
    }
    link->next_attempt = client ? 0
                                : fl_now() + (status == FL_TIMEOUT ? RETRY_AFTER_ABSENCE
                                              : *lacks_room        ? RETRY_AFTER_NO_ROOM
                                                                   : RETRY_AFTER_FAILURE);
    return status;
}

static void close_link(void *object)
{
    for (fl_cache_client *client = ((fl_cache_link *)object)->client, *earlier; client; client = earlier) {
        earlier = client->earlier;
        fl_cache_client_free(client);
    }
}

fl_status fl_cache_link_open(fl_cache_link *link, fl_error *err)
{
    const fl_open_request *request = &link->request;
    if (!link->openings || !link->told) {
        link->openings = &link->own_words[0];
        link->told = &link->own_words[1];
    }
    fl_status status = fl_arena_on_free(&link->environment->arena, close_link, link, err);
    if (status != FL_OK)
        return status;
    /* A job that names a session or a spill relies on a server that somebody has set up. */
    bool needs_no_setup = request->session == FL_DEFAULT_SESSION && !request->spilling, lacks_room;
    bool has_run = *link->openings > 0;
    fl_error cause;
    status = connect_client(link, needs_no_setup, &lacks_room, &cause);
    if (status == FL_OK)
        return FL_OK;
    if (status == FL_TIMEOUT)
        status = fl_fail(&cause, FL_ERR_CACHE,
                         "no cache server runs on port %d; start one with `cache_admin --start -p %d%s`%s",
                         link->port, link->port, request->spilling ? " --spilldir DIR" : "",
                         request->session && !has_run ? " and make a session with `cache_admin -g`" : "");
    if (status == FL_ERR_CANCELLED || !(needs_no_setup || lacks_room || has_run))
        return fl_fail(err, status, "%s", cause.message);
    link->opening = *link->openings;
    if (has_run)
        link->untold = cause;
    else
        fl_warn(link->environment, "%s; " CARRYING_ON, cause.message);
    return FL_OK;
}

fl_cache_client *fl_cache_link_mend(fl_cache_link *link)
{
    static const char *const events[] = { [FL_LOSS_GONE] = "has gone",
                                          [FL_LOSS_SILENT] = "does not answer",
                                          [FL_LOSS_STOPPED] = "was stopped",
                                          [FL_LOSS_SESSION] = "dropped this job's session",
                                          [FL_LOSS_CACHE] = "dropped this job's cache",
                                          [FL_LOSS_CANCELLED] = NULL };
    /* Whoever sets the time to this has the turn. */
    int64_t due = link->next_turn, now = fl_now();
    if (due > now || !atomic_compare_exchange_strong(&link->next_turn, &due, INT64_MAX))
        return NULL;
    fl_cache_client *client = link->client;
    fl_loss loss = client ? client->loss : FL_LOSS_GONE;
    if (client && loss != FL_NO_LOSS && fl_cache_is_news(client, FL_TROUBLE_LOSS)) {
        fl_cache_client_end(client);
        if (events[loss])
            fl_error_set(&link->untold, "the cache server on port %d %s", link->port, events[loss]);
    }
    if (link->untold.message[0])
        fl_warn_once(link->environment, (fl_news){ link->told, link->opening, *link->openings },
                     "%s; " CARRYING_ON, link->untold.message);
    link->untold.message[0] = '\0';
    if (loss >= FL_LOSS_SESSION)
        return NULL;
    bool has_cache =
        loss == FL_NO_LOSS || (link->next_attempt <= now &&
                               connect_client(link, false, &(bool){ false }, &(fl_error){ 0 }) == FL_OK);
    link->next_turn = link->next_attempt;
    return has_cache ? link->client : NULL;
}

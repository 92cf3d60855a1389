#include "cache_server/listener.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include <unistd.h>

#include <event2/event.h>
#include <event2/listener.h>

#include "cache/connection.h"
#include "cache_server/log.h"
#include "cache_server/port_lock.h"
#include "cache_server/requests.h"

/* The time allowed to send a request, to read a reply, or to idle with no cache or stream open. */
static const struct timeval patience = { .tv_sec = 5 };

static void expel(connection *peer, const char *offence)
{
    log_write(LOG_WARNING, "dropping the connection of process %d, which %s", peer->pid, offence);
    connection_close(peer);
}

/* Returns their number. */
static size_t list_descriptors(const connection *peer, int descriptors[FL_MAX_DESCRIPTORS])
{
    if (peer->stream) {
        descriptors[0] = peer->stream->table_fd;
        descriptors[1] = peer->stream->ring_fd;
        return 2;
    }
    descriptors[0] = peer->attached->index_fd;
    descriptors[1] = peer->desks_fd;
    memcpy(descriptors + 2, peer->attached->shelf->volumes, FL_VOLUMES * sizeof(int));
    return 2 + FL_SLABS + peer->has_spill_file;
}

static ssize_t send_some(connection *peer)
{
    struct iovec rest = { peer->reply + peer->sent, peer->reply_size - peer->sent };
    struct msghdr message = { .msg_iov = &rest, .msg_iovlen = 1 };
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(FL_MAX_DESCRIPTORS * sizeof(int))] = { 0 };
    if (peer->sends_descriptors) {
        int descriptors[FL_MAX_DESCRIPTORS];
        fl_attach_descriptors(&message, control, descriptors, list_descriptors(peer, descriptors));
    }
    return sendmsg(peer->fd, &message, MSG_NOSIGNAL);
}

static void await_request(connection *peer)
{
    free(peer->reply);
    peer->reply = NULL;
    peer->received = 0;
    connection_close_files(peer);
    event_add(peer->readable, NULL);
    if (peer->detach)
        event_del(peer->overdue);
    else
        event_add(peer->overdue, &patience);
}

static void on_writable(evutil_socket_t fd, short what, void *argument)
{
    connection *peer = argument;
    ssize_t count = send_some(peer);
    if (count > 0) {
        peer->sent += (size_t)count;
        peer->sends_descriptors = false;
    }
    bool finished = peer->sent == peer->reply_size;
    if ((count < 0 && errno != EAGAIN && errno != EINTR) || (finished && peer->close_after_reply)) {
        connection_close(peer);
    } else if (finished) {
        await_request(peer);
    } else {
        event_del(peer->readable);
        event_add(peer->writable, NULL);
        event_add(peer->overdue, &patience);
    }
}

static void refuse_version(connection *peer)
{
    peer->close_after_reply = true;
    connection_refuse(
        peer, FL_REPLY_REFUSED,
        "the cache server on port %d is from feedline %s and speaks protocol %d, not %d; restart it, "
        "beginning with `cache_admin --stop`",
        peer->server->options.port, FL_VERSION, FL_PROTOCOL_VERSION, peer->header.version);
}

/* There is room for one descriptor. The kernel closes any others. */
static ssize_t receive_some(connection *peer, void *bytes, size_t size)
{
    _Alignas(struct cmsghdr) char control[CMSG_LEN(sizeof(int))];
    struct msghdr message = { .msg_iov = &(struct iovec){ bytes, size },
                              .msg_iovlen = 1,
                              .msg_control = control,
                              .msg_controllen = peer->file < 0 ? sizeof control : 0 };
    ssize_t count = recvmsg(peer->fd, &message, MSG_CMSG_CLOEXEC);
    const struct cmsghdr *rights = count > 0 ? CMSG_FIRSTHDR(&message) : NULL;
    if (rights && rights->cmsg_type == SCM_RIGHTS && rights->cmsg_len == sizeof control)
        memcpy(&peer->file, CMSG_DATA(rights), sizeof peer->file);
    return count;
}

/* False if the rest has yet to come, or the connection is gone. */
static bool receive_part(connection *peer, void *part, size_t start, size_t size)
{
    if (peer->received >= start + size)
        return true;
    size_t done = peer->received - start;
    ssize_t count = receive_some(peer, (char *)part + done, size - done);
    if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR)) {
        connection_close(peer);
        return false;
    }
    peer->received += (size_t)FL_MAX(count, 0);
    if (peer->received < start + size && !event_pending(peer->overdue, EV_TIMEOUT, NULL))
        event_add(peer->overdue, &patience);
    return peer->received == start + size;
}

static void on_readable(evutil_socket_t fd, short what, void *argument)
{
    connection *peer = argument;
    const fl_message_header *header = &peer->header;
    if (!receive_part(peer, &peer->header, 0, sizeof *header))
        return;
    bool is_ours = header->magic == FL_PROTOCOL_MAGIC;
    if (is_ours && header->version != FL_PROTOCOL_VERSION && header->kind != FL_REQUEST_STOP) {
        refuse_version(peer);
    } else if (!is_ours || !request_is_well_formed(header)) {
        expel(peer, "sent a malformed or oversized message");
        return;
    } else if (receive_part(peer, &peer->body, sizeof *header, header->size)) {
        request_handle(peer);
    } else {
        return;
    }
    if (peer->reply)
        on_writable(fd, EV_WRITE, peer);
    else
        expel(peer, "made a request that cannot be answered");
}

static void on_overdue(evutil_socket_t fd, short what, void *argument)
{
    connection *peer = argument;
    /* After the server itself was held up, timers and waiting requests come due together. */
    if (!peer->reply && recv(peer->fd, &(char){ 0 }, 1, MSG_PEEK) > 0)
        event_add(peer->overdue, &patience);
    else
        expel(peer, peer->reply ? "stopped reading" : "fell silent");
}

static void on_accept(struct evconnlistener *listener, evutil_socket_t fd, struct sockaddr *address,
                      int address_size, void *argument)
{
    server *self = argument;
    struct ucred caller = { .uid = (uid_t)-1 };
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &caller, &(socklen_t){ sizeof caller });
    if (caller.uid != geteuid())
        log_write(LOG_WARNING, "refusing process %d of user %u", caller.pid, caller.uid);
    connection *peer = caller.uid == geteuid() ? malloc(sizeof *peer) : NULL;
    if (!peer) {
        close(fd);
        return;
    }
    *peer = (connection){
        .server = self,
        .next = self->connections,
        .fd = fd,
        .pid = caller.pid,
        .file = -1,
        .desks_fd = -1,
        .readable = event_new(self->events, fd, EV_READ | EV_PERSIST, on_readable, peer),
        .writable = event_new(self->events, fd, EV_WRITE, on_writable, peer),
        .overdue = evtimer_new(self->events, on_overdue, peer),
    };
    if (peer->next)
        peer->next->previous = peer;
    self->connections = peer;
    if (peer->readable && peer->writable && peer->overdue)
        await_request(peer);
    else
        connection_close(peer);
}

static void resume_listener(evutil_socket_t fd, short what, void *listener)
{
    evconnlistener_enable(listener);
}

void listener_pause(struct evconnlistener *listener, void *unused)
{
    log_write(LOG_WARNING, "cannot accept a connection: %s", fl_strerror(errno));
    if (event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, resume_listener, listener,
                        &(struct timeval){ .tv_usec = 200000 }) == 0)
        evconnlistener_disable(listener);
}

fl_status listener_open(server *self, fl_error *err)
{
    const struct sockaddr_un *address = &self->files.socket;
    /* This server holds the lock, so a socket that is there already is a dead server's. */
    unlink(address->sun_path);
    self->listener =
        evconnlistener_new_bind(self->events, on_accept, self, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC,
                                SOMAXCONN, (const struct sockaddr *)address, sizeof *address);
    if (!self->listener)
        return fl_fail(err, FL_ERR_IO, "cannot listen on '%s': %s", address->sun_path, fl_strerror(errno));
    port_lock_watch_socket(self);
    evconnlistener_set_error_cb(self->listener, listener_pause);
    return FL_OK;
}

void listener_close(server *self)
{
    if (self->listener) {
        port_lock_remove_socket(self);
        evconnlistener_free(self->listener);
    }
    for (size_t i = 0; i < self->cache_count; i++)
        if (self->caches[i]->index)
            self->caches[i]->index->retirement = FL_RETIRED_STOPPED;
    for (connection *peer = self->connections, *next; peer; peer = next) {
        next = peer->next;
        connection_close(peer);
    }
}

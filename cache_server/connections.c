#include "cache_server/connections.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <event2/event.h>

#include "cache_server/log.h"
#include "cache_server/timers.h"

void connection_become_client(connection *peer, void (*detach)(connection *peer))
{
    peer->detach = detach;
    peer->sends_descriptors = true;
    peer->server->clients++;
    timers_update(peer->server);
}

void connection_close_files(connection *peer)
{
    if (peer->file >= 0)
        close(peer->file);
    if (peer->desks_fd >= 0)
        close(peer->desks_fd);
    peer->file = peer->desks_fd = -1;
}

void connection_close(connection *peer)
{
    if (peer->detach) {
        peer->detach(peer);
        peer->server->clients--;
        timers_update(peer->server);
    }
    *(peer->previous ? &peer->previous->next : &peer->server->connections) = peer->next;
    if (peer->next)
        peer->next->previous = peer->previous;
    struct event *events[] = { peer->readable, peer->writable, peer->overdue };
    for (size_t i = 0; i < FL_COUNT_OF(events); i++)
        if (events[i])
            event_free(events[i]);
    connection_close_files(peer);
    close(peer->fd);
    free(peer->reply);
    free(peer);
}

void connection_reply(connection *peer, fl_reply_kind kind, const void *body, size_t size)
{
    fl_message_header header = { FL_PROTOCOL_MAGIC, FL_PROTOCOL_VERSION, kind, (uint32_t)size };
    peer->sent = 0;
    peer->reply_size = sizeof header + size;
    peer->reply = malloc(peer->reply_size);
    if (peer->reply)
        memcpy(mempcpy(peer->reply, &header, sizeof header), size ? body : "", size);
}

void connection_refuse(connection *peer, fl_reply_kind kind, const char *format, ...)
{
    fl_error text;
    va_list arguments;
    va_start(arguments, format);
    fl_error_vset(&text, format, arguments);
    va_end(arguments);
    log_write(LOG_DEBUG, "refusing process %d: %s", peer->pid, text.message);
    connection_reply(peer, kind, text.message, strlen(text.message));
}

void connections_retire(server *self, cache *item, fl_retirement reason)
{
    if (item->index)
        item->index->retirement = reason;
    for (connection *peer = self->connections, *next; peer; peer = next) {
        next = peer->next;
        if (peer->attached == item)
            connection_close(peer);
    }
}

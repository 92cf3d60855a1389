/* One process's connection: what it has open, and the reply that it is owed. */
#pragma once

#include "cache_server/server.h"

typedef union request_body {
    fl_open_request open;
    fl_reserve_request reserve;
    fl_ring_request ring;
    uint32_t session, cache_id;
    char name[FL_LABEL_BYTES];
} request_body;

typedef struct connection {
    server *server;
    struct connection *previous, *next;
    int fd, pid;
    struct event *readable, *writable, *overdue;

    fl_message_header header;
    request_body body;
    size_t received;
    int file; /* One that came with the request, or -1. */

    char *reply; /* While one is waiting to be sent, no request is read. */
    size_t reply_size, sent;
    bool close_after_reply;

    stream *stream; /* A connection has a stream or a cache, or neither. */
    cache *attached;
    desks *desks;
    int desks_fd;        /* Until it has been sent; otherwise -1. */
    bool has_spill_file; /* The reply to its open request carried one. */
    bool sends_descriptors;
    void (*detach)(struct connection *peer); /* Lets go of the stream or cache. */
} connection;

/* It has opened a cache or a stream, whose descriptors go with the reply. Closing calls `detach`. */
void connection_become_client(connection *peer, void (*detach)(connection *peer));

/* Close the descriptors that were only for the last request and its reply. */
void connection_close_files(connection *peer);

void connection_close(connection *peer);

/* Set the reply to the request being handled. */
void connection_reply(connection *peer, fl_reply_kind kind, const void *body, size_t size);

void connection_refuse(connection *peer, fl_reply_kind kind, const char *format, ...) FL_PRINTF(3);

/* Close the connections to one cache, telling its clients why. */
void connections_retire(server *self, cache *item, fl_retirement reason);

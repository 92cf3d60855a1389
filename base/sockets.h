/* Unix sockets by which the processes of one machine meet, and pass each other a descriptor. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>
#include <sys/un.h>

/* An abstract name dies with its socket. Returns the address's size. */
socklen_t fl_abstract_address(const char *name, struct sockaddr_un *address);

/* Such a name has no permissions, so each side must ask this. */
bool fl_peer_is_same_user(int connection);

/* With a `descriptor`, unless that is -1. It never waits. */
void fl_send_byte(int connection, char byte, int descriptor);

/* False at the connection's end. `descriptor` is -1 if none came. */
bool fl_receive_byte(int connection, char *byte, int *descriptor);

/* End it for a child that was forked meanwhile too, and set it to -1. It may be -1 already. */
void fl_hang_up(int *socket);

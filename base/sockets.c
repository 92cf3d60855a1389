#include "base/sockets.h"

#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef union descriptor_space {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
} descriptor_space;

socklen_t fl_abstract_address(const char *name, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){ .sun_family = AF_UNIX };
    snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "%s", name);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(address->sun_path + 1));
}

bool fl_peer_is_same_user(int connection)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

void fl_send_byte(int connection, char byte, int descriptor)
{
    descriptor_space control = { { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS } };
    struct msghdr message = { .msg_iov = &(struct iovec){ &byte, 1 }, .msg_iovlen = 1 };
    if (descriptor >= 0) {
        memcpy(CMSG_DATA(&control.header), &descriptor, sizeof descriptor);
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    sendmsg(connection, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

bool fl_receive_byte(int connection, char *byte, int *descriptor)
{
    char got;
    descriptor_space control;
    struct msghdr message = { .msg_iov = &(struct iovec){ &got, 1 },
                              .msg_iovlen = 1,
                              .msg_control = &control,
                              .msg_controllen = sizeof control };
    *descriptor = -1;
    if (recvmsg(connection, &message, MSG_CMSG_CLOEXEC) != 1)
        return false;
    *byte = got;
    const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    if (header && header->cmsg_type == SCM_RIGHTS)
        memcpy(descriptor, CMSG_DATA(header), sizeof *descriptor);
    return true;
}

void fl_hang_up(int *socket)
{
    if (*socket >= 0) {
        shutdown(*socket, SHUT_RDWR);
        close(*socket);
    }
    *socket = -1;
}

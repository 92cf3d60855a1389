#include "cache/connection.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define CANCEL_CHECK_MILLISECONDS 50

static int expiry(fl_deadline deadline)
{
    if (deadline.cancelled && *deadline.cancelled)
        return ECANCELED;
    return fl_now() > deadline.time ? ETIMEDOUT : 0;
}

int fl_await(int fd, short events, fl_deadline deadline)
{
    for (;;) {
        /* Judged before the poll, so that a process that was suspended still sees what came meanwhile. */
        int expired = expiry(deadline);
        struct pollfd watched = { .fd = fd, .events = events };
        int ready = poll(&watched, 1, expired ? 0 : CANCEL_CHECK_MILLISECONDS);
        if (ready > 0)
            return 0;
        if (ready < 0 && errno != EINTR)
            return errno;
        if (expired)
            return expired;
    }
}

int fl_pause(fl_deadline deadline)
{
    poll(NULL, 0, 10);
    return expiry(deadline);
}

static int connect_to_own_server(int fd, const struct sockaddr_un *address, fl_deadline deadline)
{
    while (connect(fd, (const struct sockaddr *)address, sizeof *address) != 0) {
        int number = errno == EAGAIN || errno == EINTR ? fl_pause(deadline) : errno;
        if (number != 0)
            return number == ENOENT ? ECONNREFUSED : number;
    }
    struct ucred peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer }) != 0)
        return errno;
    return peer.uid == geteuid() ? 0 : EACCES;
}

int fl_connect(const fl_runtime_files *files, fl_deadline deadline, int *fd)
{
    *fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (*fd < 0)
        return errno;
    int number = connect_to_own_server(*fd, &files->socket, deadline);
    if (number != 0) {
        close(*fd);
        *fd = -1;
    }
    return number;
}

void fl_attach_descriptors(struct msghdr *message, void *control, const int *descriptors, size_t count)
{
    size_t size = count * sizeof *descriptors;
    struct cmsghdr *rights = message->msg_control = control;
    message->msg_controllen = CMSG_SPACE(size);
    *rights =
        (struct cmsghdr){ .cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS };
    memcpy(CMSG_DATA(rights), descriptors, size);
}

/* Requests are small and go one at a time, so the socket always takes one whole. */
int fl_send_with_file(int fd, fl_request_kind kind, const void *body, size_t size, int file)
{
    fl_message_header header = { FL_PROTOCOL_MAGIC, FL_PROTOCOL_VERSION, kind, (uint32_t)size };
    struct iovec parts[] = { { &header, sizeof header }, { (void *)body, size } };
    struct msghdr message = { .msg_iov = parts, .msg_iovlen = FL_COUNT_OF(parts) };
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof file)] = { 0 };
    if (file >= 0)
        fl_attach_descriptors(&message, control, &file, 1);
    ssize_t sent = TEMP_FAILURE_RETRY(sendmsg(fd, &message, MSG_NOSIGNAL));
    if (sent < 0)
        return errno == EPIPE ? ECONNRESET : errno;
    return (size_t)sent == sizeof header + size ? 0 : EIO;
}

int fl_send(int fd, fl_request_kind kind, const void *body, size_t size)
{
    return fl_send_with_file(fd, kind, body, size, -1);
}

static void keep_descriptors(const struct msghdr *message, fl_reply *reply)
{
    const struct cmsghdr *control = CMSG_FIRSTHDR(message);
    if (!control || control->cmsg_level != SOL_SOCKET || control->cmsg_type != SCM_RIGHTS)
        return;
    size_t size = control->cmsg_len - CMSG_LEN(0);
    memcpy(reply->descriptors, CMSG_DATA(control), size);
    reply->descriptor_count = (int)(size / sizeof(int));
}

static int receive(int fd, void *buffer, size_t size, fl_deadline deadline, fl_reply *reply)
{
    for (size_t done = 0; done < size;) {
        int number = fl_await(fd, POLLIN, deadline);
        if (number != 0)
            return number;
        _Alignas(struct cmsghdr) char control[CMSG_LEN(sizeof reply->descriptors)];
        struct iovec rest = { (char *)buffer + done, size - done };
        struct msghdr message = {
            .msg_iov = &rest,
            .msg_iovlen = 1,
            .msg_control = control,
            .msg_controllen = reply->descriptor_count ? 0 : sizeof control,
        };
        ssize_t count = recvmsg(fd, &message, MSG_CMSG_CLOEXEC);
        if (count < 0 && (errno == EINTR || errno == EAGAIN))
            continue;
        if (count <= 0)
            return count < 0 ? errno : ECONNRESET;
        keep_descriptors(&message, reply);
        if (message.msg_flags & MSG_CTRUNC)
            return EMFILE;
        done += (size_t)count;
    }
    return 0;
}

int fl_receive(int fd, fl_deadline deadline, fl_reply *reply)
{
    *reply = (fl_reply){ 0 };
    fl_message_header header = { 0 };
    int number = receive(fd, &header, sizeof header, deadline, reply);
    if (number != 0)
        return number;
    if (header.magic != FL_PROTOCOL_MAGIC || header.size > FL_MAX_REPLY_BYTES)
        return EPROTO;
    reply->kind = (fl_reply_kind)header.kind;
    reply->size = header.size;
    reply->body = calloc(1, reply->size + 1);
    return reply->body ? receive(fd, reply->body, reply->size, deadline, reply) : ENOMEM;
}

int fl_call_server(int fd, fl_request_kind kind, const void *body, size_t size, fl_deadline deadline,
                   fl_reply *reply)
{
    *reply = (fl_reply){ 0 };
    int number = fl_send(fd, kind, body, size);
    return number != 0 ? number : fl_receive(fd, deadline, reply);
}

void fl_reply_free(fl_reply *reply)
{
    for (int i = 0; i < reply->descriptor_count; i++)
        close(reply->descriptors[i]);
    free(reply->body);
    *reply = (fl_reply){ 0 };
}

fl_report *fl_reply_take_report(fl_reply *reply)
{
    fl_report *report = reply->body;
    if (reply->kind != FL_REPLY_DONE || reply->size < sizeof *report ||
        report->stream_count > FL_MAX_STREAMS ||
        (reply->size - sizeof *report) / sizeof report->caches[0] != report->count)
        return NULL;
    reply->body = NULL;
    return report;
}

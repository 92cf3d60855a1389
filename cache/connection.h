/* Calls to the server. They have deadlines and raise no signal. Each returns 0 or an errno value. */
#pragma once

#include <sys/socket.h>

#include "base/clock.h"
#include "cache/protocol.h"
#include "cache/runtime_files.h"

#define FL_CALL_TIMEOUT (10 * FL_SECOND)

typedef struct fl_deadline {
    int64_t time;                 /* By fl_now(). Past it, a wait gives ETIMEDOUT. */
    const atomic_bool *cancelled; /* Optional. Once set, a wait gives ECANCELED. */
} fl_deadline;

static inline fl_deadline fl_deadline_in(int64_t nanoseconds, const atomic_bool *cancelled)
{
    return (fl_deadline){ fl_now() + nanoseconds, cancelled };
}

/* Wait for poll() events. */
int fl_await(int fd, short events, fl_deadline deadline);

/* Sleep a moment before trying something again. */
int fl_pause(fl_deadline deadline);

/* ECONNREFUSED if no server runs, and EACCES if it is another user's. */
int fl_connect(const fl_runtime_files *files, fl_deadline deadline, int *fd);

typedef struct fl_reply {
    fl_reply_kind kind;
    void *body; /* Followed by a zero. */
    size_t size;
    int descriptors[FL_MAX_DESCRIPTORS];
    int descriptor_count;
} fl_reply;

/* Free the reply whatever the result. After a failure the connection is of no further use. */
int fl_call_server(int fd, fl_request_kind kind, const void *body, size_t size, fl_deadline deadline,
                   fl_reply *reply);

/* The two halves of a call, for a caller that has other work meanwhile. */
int fl_send(int fd, fl_request_kind kind, const void *body, size_t size);
int fl_send_with_file(int fd, fl_request_kind kind, const void *body, size_t size, int file);
int fl_receive(int fd, fl_deadline deadline, fl_reply *reply);

/* `control` is aligned, and has CMSG_SPACE() for them. */
void fl_attach_descriptors(struct msghdr *message, void *control, const int *descriptors, size_t count);

/* Closes the descriptors that it still counts. */
void fl_reply_free(fl_reply *reply);

/* The body of a reply to FL_REQUEST_REPORT, to be released with free(). NULL if it is no report. */
fl_report *fl_reply_take_report(fl_reply *reply);

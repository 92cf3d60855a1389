/* What the stores that speak HTTP share: versions, and an open object that is read by ranges. */
#pragma once

#include <pthread.h>

#include "storage/http/message.h"

/* For how many seconds they wait for a server. */
#define FL_HTTP_PATIENCE 900

/* `version` is an ETag, quoted or not, or any other text. Without one, the stamp proves nothing. */
fl_stamp fl_http_stamp(const char *version, int64_t size);
fl_stamp fl_http_stamp_of(const fl_http_reply *reply);

typedef struct fl_http_object fl_http_object;

/* One request for the range. It sets the read's `got` and `stamp`, unless the reply's code is 416. */
typedef fl_status (*fl_http_fetch)(fl_http_object *object, fl_read *read, fl_arena *arena,
                                   fl_http_reply *reply, fl_error *err);

/* Where a redirect has led. */
typedef struct fl_http_target {
    struct fl_http_target *older;
    fl_stamp stamp; /* As it was then. */
    char url[];     /* Empty if there was no redirect. */
} fl_http_target;

struct fl_http_object {
    fl_address address;
    fl_http_fetch fetch;
    _Atomic int64_t version;        /* Of its first read, or 0. */
    fl_http_target *_Atomic target; /* Each is from malloc(), and is freed with the object. */
    pthread_mutex_t resolving;      /* One thread follows the redirects for all. */
    /* A listing's cursor is one of these too, since a store has one close(). Its state is in the arena. */
    const void *listing;
    fl_arena arena;
    char text[];
};

static inline fl_http_object *fl_http_object_of(fl_handle handle)
{
    return (fl_http_object *)handle; /* NOLINT(performance-no-int-to-ptr) */
}

/* These three fit a store's. */
FL_NODISCARD fl_status fl_http_object_open(fl_address address, fl_http_fetch fetch, fl_handle *handle,
                                           fl_error *err);
FL_NODISCARD fl_status fl_http_object_read(fl_handle handle, fl_read *read, fl_error *err);
void fl_http_object_close(fl_handle handle);

/* An HTTP request and its reply. */
#pragma once

#include "model/environment.h"
#include "storage/store.h"

typedef struct fl_http_request {
    fl_environment *environment; /* Optional. */
    const char *method;          /* NULL is GET. */
    const char *url;             /* Encoded, and sent as it is. */
    const char *const *headers;  /* Optional: names and values in turn, and then NULL. */
    const struct iovec *body;
    size_t body_count;
    /* Optional: the range to ask for, where a good reply goes. With a size of 0, only the headers are read.
     */
    fl_read *read;
} fl_http_request;

/* Its texts are in the caller's arena. */
typedef struct fl_http_reply {
    int code;            /* 0 if there was none. */
    const char *headers; /* Names and values in turn, each with its zero, up to an empty name. */
    const char *body;    /* With a zero after it. Empty if it went to `read`. */
    size_t size;
    int64_t object_size;  /* All of it, whatever the range. -1 if the server did not say. */
    const char *location; /* Of a redirect, made absolute. Or NULL. */
} fl_http_reply;

/* NULL if it is not there. */
const char *fl_http_header(const fl_http_reply *reply, const char *name);

/* The whole number at the start of `text`. -1 if there is none, or `text` is NULL. */
int64_t fl_http_number(const char *text);

static inline bool fl_http_is_ok(const fl_http_reply *reply)
{
    return reply->code >= 200 && reply->code < 300;
}

/* Whether the same request may well succeed later. If so, any pause that the server asks for is noted. */
bool fl_http_will_pass(const fl_http_reply *reply);

/* A header that a variable or file has given may hold anything. */
bool fl_http_is_header_value(const char *text);

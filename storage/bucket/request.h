/* Requests to S3, and to Google Cloud Storage, whose XML API is the same but for its tokens. */
#pragma once

#include "storage/accounts/account.h"
#include "storage/http/message.h"

typedef struct fl_bucket_request {
    fl_address address;         /* s3://BUCKET/KEY or gs://BUCKET/KEY. With no key, it is about the bucket. */
    const char *method;         /* NULL is GET. */
    const char *const *query;   /* Optional: names and plain values in turn, in any order, and then NULL. */
    const char *const *headers; /* Likewise. */
    const struct iovec *body;
    size_t body_count;
    fl_read *read; /* As in fl_http_request. */
} fl_bucket_request;

/*
 * One attempt, to be repeated with FL_RETRY(). FL_OK for a 2xx that holds no <Error>, FL_ERR_DATA if the key
 * or upload is missing, and otherwise as storage/store.h says. `reply` is set either way.
 */
FL_NODISCARD fl_status fl_bucket_send(const fl_bucket_request *request, fl_arena *arena, fl_http_reply *reply,
                                      fl_error *err);

/* The <Code> of a reply that is an <Error>, and otherwise "". */
const char *fl_bucket_error_code(const fl_http_reply *reply, fl_arena *arena);

const fl_service *fl_bucket_service(const char *url);

/* What follows the bucket's name and its slash. */
const char *fl_bucket_key(const char *url);

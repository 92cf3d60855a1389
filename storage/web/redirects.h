/* Following redirects, and remembering where a file's have led. */
#pragma once

#include "storage/http/object.h"

#define FL_MOST_REDIRECTS 10

typedef struct fl_web_request {
    fl_environment *environment;
    const char *method; /* NULL is GET. */
    const char *url;
    /* The Authorization header, or NULL. It goes only to the scheme, host and port of `home`. */
    const char *authorization, *home;
    fl_read *read;
    bool stays_home; /* A redirect to another host is the last reply. */
} fl_web_request;

typedef struct fl_web_trail {
    int count; /* Of redirects. */
    fl_http_reply redirects[FL_MOST_REDIRECTS], last;
    const char *url; /* That gave the last reply. */
} fl_web_trail;

/* As fl_http_send(), but a code that will pass is FL_PASSING. */
FL_NODISCARD fl_status fl_web_send(const fl_web_request *request, fl_arena *arena, fl_web_trail *trail,
                                   fl_error *err);

/* The first that any reply on the way has, or NULL. */
const char *fl_web_header(const fl_web_trail *trail, const char *name);

/* What tells a store's files apart from other web addresses. */
typedef struct fl_web_site {
    /* Set the request's `url`, `authorization` and `home`. */
    fl_status (*locate)(fl_address address, fl_arena *arena, fl_web_request *request, fl_error *err);
    /* Ask for a located file. FL_OK only for a 2xx, with its stamp. */
    fl_status (*ask)(fl_address address, const fl_web_request *request, fl_arena *arena, fl_web_trail *trail,
                     fl_stamp *stamp, fl_error *err);
    bool names_content; /* What a redirect leads to never changes, and the redirect tells its version. */
} fl_web_site;

/* For an fl_http_fetch. After the first read it goes straight to where that ended, until that is refused. */
FL_NODISCARD fl_status fl_web_fetch(const fl_web_site *site, fl_http_object *object, fl_read *read,
                                    fl_arena *arena, fl_http_reply *reply, fl_error *err);

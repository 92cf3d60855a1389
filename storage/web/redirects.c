#include "storage/web/redirects.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/url.h"
#include "storage/http/client.h"

static bool is_secure(const char *url)
{
    return strncasecmp(url, "https", strlen("https")) == 0;
}

static fl_status check_redirect(const fl_web_trail *trail, fl_error *err)
{
    const char *to = trail->last.location;
    if (trail->count == FL_MOST_REDIRECTS)
        return fl_fail(err, FL_ERR_IO, "the server redirects more than %d times", FL_MOST_REDIRECTS);
    if (!fl_url_is_web(to) || fl_url_login_length(to) > 0)
        return fl_fail(err, FL_ERR_IO, "the server redirects to something that is no plain web address");
    if (is_secure(trail->url) && !is_secure(to))
        return fl_fail(err, FL_ERR_IO, "the server redirects from https to http, which anyone could forge");
    return FL_OK;
}

fl_status fl_web_send(const fl_web_request *request, fl_arena *arena, fl_web_trail *trail, fl_error *err)
{
    fl_http_reply *last = &trail->last;
    for (trail->count = 0, trail->url = request->url;; trail->url = last->location) {
        bool is_home = fl_url_same_origin(trail->url, request->home);
        const char *const headers[] = { "Accept-Encoding", "identity",
                                        is_home && request->authorization ? "Authorization" : NULL,
                                        request->authorization, NULL };
        const fl_http_request hop = { request->environment, request->method, trail->url, headers,
                                      .read = request->read };
        fl_status status = fl_http_send(&hop, arena, last, err);
        if (status == FL_OK && fl_http_will_pass(last))
            return fl_fail(err, FL_PASSING, "the server answers %d", last->code);
        if (status != FL_OK || !last->location ||
            (request->stays_home && !fl_url_same_origin(last->location, request->home)))
            return status;
        if ((status = check_redirect(trail, err)) != FL_OK)
            return status;
        trail->redirects[trail->count++] = *last;
    }
}

const char *fl_web_header(const fl_web_trail *trail, const char *name)
{
    const char *value = NULL;
    for (int i = 0; !value && i <= trail->count; i++)
        value = fl_http_header(i < trail->count ? &trail->redirects[i] : &trail->last, name);
    return value;
}

/* Without the memory, the next read is only redirected again. */
static void remember(fl_http_object *object, const fl_web_trail *trail, fl_stamp stamp)
{
    const char *url = trail->count > 0 ? trail->url : "";
    fl_http_target *target = malloc(sizeof *target + strlen(url) + 1);
    if (!target)
        return;
    *target = (fl_http_target){ object->target, stamp };
    memcpy(target->url, url, strlen(url) + 1);
    object->target = target;
}

fl_status fl_web_fetch(const fl_web_site *site, fl_http_object *object, fl_read *read, fl_arena *arena,
                       fl_http_reply *reply, fl_error *err)
{
    fl_web_request request = { object->address.environment, .read = read };
    fl_web_trail trail = { 0 };
    fl_status status = site->locate(object->address, arena, &request, err);
    for (const fl_http_target *refused = NULL; status == FL_OK;) {
        pthread_mutex_lock(&object->resolving);
        const fl_http_target *target = object->target;
        if (target == refused &&
            (status = site->ask(object->address, &request, arena, &trail, &read->stamp, err)) == FL_OK)
            remember(object, &trail, read->stamp);
        pthread_mutex_unlock(&object->resolving);
        if (target == refused)
            break;
        if (!*target->url) {
            status = site->ask(object->address, &request, arena, &trail, &read->stamp, err);
            break;
        }
        fl_web_request direct = request;
        direct.url = target->url;
        status = fl_web_send(&direct, arena, &trail, err);
        read->stamp = site->names_content ? target->stamp : fl_http_stamp_of(&trail.last);
        if (fl_http_is_ok(&trail.last) || trail.last.code == 416)
            break;
        refused = target; /* Its signature has expired, most likely. */
    }
    *reply = trail.last;
    return status;
}

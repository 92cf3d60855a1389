/* http:// and https://. A version is the hash of an ETag, or else of the time of the last change. */
#include <string.h>

#include "base/url.h"
#include "model/url_secrets.h"
#include "storage/http/crypto.h"
#include "storage/http/escapes.h"
#include "storage/http/libraries.h"
#include "storage/web/redirects.h"

/* People leave spaces and other scripts unescaped, as a browser shows them. */
#define RESERVED "%/:@!$&'()*+,;=[]"

static fl_status authorize(const char *login, fl_arena *arena, fl_web_request *request, fl_error *err)
{
    fl_status status = fl_http_load(err);
    if (status != FL_OK)
        return status;
    char *plain = fl_arena_printf(arena, "%s%s", login, strchr(login, ':') ? "" : ":");
    const char *encoded = plain && fl_url_decode(plain, false) ? fl_base64(plain, strlen(plain), arena) : "";
    request->authorization = encoded ? fl_arena_printf(arena, "Basic %s", encoded) : NULL;
    return FL_OK;
}

static fl_status locate_with(const fl_revealed_url *whole, const char *query, fl_arena *arena,
                             fl_web_request *request, fl_error *err)
{
    int origin = (int)fl_url_origin_length(whole->url);
    const char *path = fl_url_encode(arena, whole->url + origin, RESERVED);
    query = fl_url_encode(arena, query, RESERVED "?");
    request->home = whole->url;
    request->url = path ? fl_arena_printf(arena, "%.*s%s%s%s", origin, whole->url, path, query ? "?" : "",
                                          query ? query : "")
                        : NULL;
    fl_status status = whole->login ? authorize(whole->login, arena, request, err) : FL_OK;
    return !request->url || arena->failed ? fl_fail_memory(err) : status;
}

static fl_status locate(fl_address address, fl_arena *arena, fl_web_request *request, fl_error *err)
{
    fl_revealed_url whole;
    fl_status status = fl_url_reveal(address.text, arena, &whole, err);
    return status == FL_OK ? locate_with(&whole, whole.query, arena, request, err) : status;
}

static bool is_refused(const fl_http_reply *reply)
{
    return reply->code == 400 || reply->code == 401 || reply->code == 403;
}

static fl_status ask(fl_address address, const fl_web_request *request, fl_arena *arena, fl_web_trail *trail,
                     fl_stamp *stamp, fl_error *err)
{
    const fl_http_reply *last = &trail->last;
    fl_revealed_url whole = { 0 };
    fl_status status = fl_web_send(request, arena, trail, err);
    if (status == FL_OK && is_refused(last))
        status = fl_url_reveal(address.text, arena, &whole, err);
    /* The file may be public, and only its neighbour's signature wrong for it. */
    fl_web_request unsigned_request = *request;
    if (status == FL_OK && whole.is_borrowed &&
        (status = locate_with(&whole, NULL, arena, &unsigned_request, err)) == FL_OK)
        status = fl_web_send(&unsigned_request, arena, trail, err);
    *stamp = fl_http_stamp_of(last);
    if (status != FL_OK || fl_http_is_ok(last))
        return status;
    if (last->code == 404 || last->code == 410)
        return fl_fail(err, FL_ERR_DATA, "the server has no such file (%d)", last->code);
    if (is_refused(last) && whole.query && !whole.is_borrowed)
        return fl_fail(err, FL_ERR_IO, "access is denied (%d); its signature is wrong or has expired",
                       last->code);
    if (is_refused(last))
        return fl_fail(err, FL_ERR_IO, "access is denied (%d); give a signed URL, or the right password",
                       last->code);
    return fl_fail(err, FL_ERR_IO, "the server answers %d", last->code);
}

static const fl_web_site site = { locate, ask };

/*
 * A signature is only for GET, and many servers answer HEAD badly. One that is not to be listed refuses a
 * missing file as it does a forbidden one.
 */
static fl_status web_stat(fl_address address, fl_object_info *info, fl_error *err)
{
    fl_arena arena = { 0 };
    fl_web_request request = { address.environment, "HEAD" };
    fl_web_trail trail = { 0 };
    fl_stamp stamp = { -1 };
    fl_status status = locate(address, &arena, &request, err);
    bool is_located = status == FL_OK, is_signed = is_located && strchr(request.url, '?');
    if (is_located && !is_signed)
        status = ask(address, &request, &arena, &trail, &stamp, err);
    request.method = NULL;
    request.read = &(fl_read){ &(char){ 0 }, 0, 1 };
    if (is_signed || (status == FL_OK && stamp.size < 0) || (status == FL_ERR_IO && trail.last.code != 0))
        status = ask(address, &request, &arena, &trail, &stamp, err);
    request.read->size = 0;
    if (trail.last.code == 416)
        status = ask(address, &request, &arena, &trail, &stamp, err);
    /* A folder's name leads to its index page. */
    const char *type = fl_http_header(&trail.last, "content-type");
    if (status == FL_OK && type && strncmp(type, "text/html", strlen("text/html")) == 0 &&
        trail.url[strcspn(trail.url, "?") - 1] == '/')
        info->kind = FL_OBJECT_FOLDER;
    else if (status == FL_OK)
        *info = (fl_object_info){ FL_OBJECT_FILE, stamp };
    else if (status == FL_ERR_DATA || is_refused(&trail.last))
        info->kind = FL_OBJECT_MISSING;
    fl_arena_free(&arena);
    return status;
}

static fl_status fetch(fl_http_object *object, fl_read *read, fl_arena *arena, fl_http_reply *reply,
                       fl_error *err)
{
    return fl_web_fetch(&site, object, read, arena, reply, err);
}

static fl_status web_open(fl_address address, fl_handle *handle, fl_error *err)
{
    return fl_http_object_open(address, fetch, handle, err);
}

#define WEB_STORE(name)                                                                                      \
    {                                                                                                        \
        .scheme = (name), .patience = FL_HTTP_PATIENCE, .stat = web_stat, .open = web_open,                  \
        .read_at = fl_http_object_read, .close = fl_http_object_close, .is_remote = true,                    \
    }

const fl_store fl_store_http = WEB_STORE("http"), fl_store_https = WEB_STORE("https");

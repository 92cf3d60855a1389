#include "storage/http/transfer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/text.h"
#include "storage/http/certificates.h"

enum {
    LARGEST_HEAD = 256 << 10,
    LARGEST_BODY = 64 << 20, /* Of a reply that is no object. */
    CHEAPER_THAN_A_RETRY = 256 << 10,
    LARGE_READ = 1 << 20,
    CONNECT_SECONDS = 10,
    IDLE_SECONDS = 15, /* S3 closes a connection after 20. */
    ADDRESS_SECONDS = 10
};

/* There is always room for a zero after it. */
static bool append(fl_received *to, const char *bytes, size_t size, size_t limit)
{
    if (to->size + size > limit)
        return false;
    if (to->size + size >= to->capacity) {
        size_t capacity = 2 * (to->size + size) + 1024;
        char *grown = realloc(to->bytes, capacity);
        if (!grown)
            return false;
        *to = (fl_received){ grown, to->size, capacity };
    }
    *(char *)mempcpy(to->bytes + to->size, bytes, size) = '\0';
    to->size += size;
    return true;
}

/* The result is what a callback returns to end the transfer. */
static size_t break_off(fl_transfer *self, const char *fault)
{
    self->fault = fault;
    return 0;
}

/* Once the headers are in: where in the object the body starts. Gives a fault, or NULL. */
static const char *place_body(fl_transfer *self)
{
    fl_http_reply *reply = &self->reply;
    const fl_read *read = self->request->read;
    reply->headers = self->head.bytes;
    reply->object_size = fl_http_number(fl_http_header(reply, "content-length"));
    if (!read || !fl_http_is_ok(reply))
        return NULL;
    if (reply->code != 206) {
        self->was_range_ignored = read->offset > 0;
        bool is_too_far = read->offset > CHEAPER_THAN_A_RETRY && !self->reads_through;
        return is_too_far ? "the server ignores the range that is asked for" : NULL;
    }
    const char *range = fl_http_header(reply, "content-range"), *total = range ? strchr(range, '/') : NULL;
    int64_t start = total ? fl_http_number(range + strcspn(range, "0123456789")) : -1;
    reply->object_size = total ? fl_http_number(total + 1) : -1;
    self->position = (uint64_t)start;
    return start < 0 || self->position > read->offset || reply->object_size < 0
               ? "the server sent another range than was asked for"
               : NULL;
}

static bool add_header(fl_transfer *self, const char *line, const char *colon, const char *end)
{
    const char *value = colon + 1;
    while (value < end && (*value == ' ' || *value == '\t'))
        value++;
    while (end > value && (unsigned char)end[-1] <= ' ')
        end--;
    return append(&self->head, line, (size_t)(colon - line), LARGEST_HEAD) &&
           append(&self->head, "", 1, LARGEST_HEAD) &&
           append(&self->head, value, (size_t)(end - value), LARGEST_HEAD) &&
           append(&self->head, "", 1, LARGEST_HEAD);
}

static size_t on_header(char *line, size_t one, size_t size, void *transfer)
{
    fl_transfer *self = transfer;
    const char *colon = memchr(line, ':', size);
    /* What follows the body is of no use. */
    if (self->answered)
        return size;
    if (size > 2 && colon && colon != line && !memchr(line, '\0', size))
        return add_header(self, line, colon, line + size) ? size
                                                          : break_off(self, "the headers are too long");
    long code = 0;
    fl_lib->curl_easy_getinfo(self->easy, CURLINFO_RESPONSE_CODE, &code);
    if (size > 2 || code < 200)
        return size;
    self->reply.code = (int)code;
    self->answered = self->progressed = fl_now();
    const char *fault = place_body(self);
    return fault ? break_off(self, fault) : size;
}

static size_t on_body(char *bytes, size_t one, size_t size, void *transfer)
{
    fl_transfer *self = transfer;
    const fl_read *read = self->request->read;
    self->progressed = fl_now();
    if (self->request->environment)
        self->request->environment->storage.bytes += (int64_t)size;
    if (!read || !fl_http_is_ok(&self->reply))
        return append(&self->body, bytes, size, LARGEST_BODY) ? size
                                                              : break_off(self, "the reply is too long");
    uint64_t wanted = read->offset + self->got, end = self->position + size;
    if (wanted < end && self->got < read->size) {
        size_t count = FL_MIN(end - wanted, read->size - self->got);
        memcpy(self->destination + self->got, bytes + (wanted - self->position), count);
        self->got += count;
    }
    self->position = end;
    /* A server that gives no size has to be read to the end. */
    self->has_enough = end > read->offset + read->size && (int64_t)end < self->reply.object_size;
    return self->has_enough ? 0 : size;
}

static size_t give_body(char *out, size_t one, size_t capacity, void *transfer)
{
    fl_transfer *self = transfer;
    const struct iovec *part = self->request->body, *end = part + self->request->body_count;
    size_t offset = self->sent;
    for (; part < end && offset >= part->iov_len; part++)
        offset -= part->iov_len;
    size_t count = part < end ? FL_MIN(capacity, part->iov_len - offset) : 0;
    if (count > 0)
        memcpy(out, (const char *)part->iov_base + offset, count);
    self->sent += count;
    self->progressed = fl_now();
    return count;
}

/* libcurl starts again by itself if a kept connection turns out to be closed. */
static int rewind_body(void *transfer, curl_off_t offset, int origin)
{
    ((fl_transfer *)transfer)->sent = (size_t)offset;
    return CURL_SEEKFUNC_OK;
}

static curl_socket_t open_socket(void *unused, curlsocktype purpose, struct curl_sockaddr *address)
{
    return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

/* Without shutdown(), a child forked meanwhile would keep the connection alive. */
static int close_socket(void *unused, curl_socket_t fd)
{
    shutdown(fd, SHUT_RDWR);
    return close(fd);
}

static bool send_header(fl_transfer *self, const char *name, const char *value)
{
    char *line;
    if (asprintf(&line, "%s: %s", name, value) < 0)
        return false;
    struct curl_slist *longer = fl_lib->curl_slist_append(self->headers, line);
    free(line);
    self->headers = longer ? longer : self->headers;
    return longer;
}

static fl_status list_headers(fl_transfer *self, fl_error *err)
{
    const fl_read *read = self->request->read;
    bool is_listed = true;
    for (const char *const *pair = self->request->headers; pair && *pair; pair += 2) {
        if (!fl_http_is_header_value(pair[1]))
            return fl_fail(err, FL_ERR_IO,
                           "a key or token has a character that cannot be sent; copy it again");
        is_listed &= send_header(self, pair[0], pair[1]);
    }
    if (read && read->size > 0)
        is_listed &= send_header(
            self, "Range",
            fl_phrase_of("bytes=%" PRIu64 "-%" PRIu64, read->offset, read->offset + read->size - 1).text);
    /* An empty one keeps libcurl from waiting a round trip for leave to send a body. */
    is_listed &= self->request->body_count == 0 || send_header(self, "Expect", "");
    return is_listed ? FL_OK : fl_fail_memory(err);
}

#define SET(option, value)                                                                                   \
    (is_set &= fl_lib->curl_easy_setopt(self->easy, CURLOPT_##option, value) == CURLE_OK)

static bool set_method(fl_transfer *self)
{
    const fl_http_request *request = self->request;
    bool is_set = true;
    if (!request->method)
        return true;
    if (strcmp(request->method, "HEAD") == 0)
        return SET(NOBODY, 1L);
    SET(CUSTOMREQUEST, request->method);
    if (request->method[0] != 'P')
        return is_set;
    curl_off_t size = 0;
    for (size_t i = 0; i < request->body_count; i++)
        size += (curl_off_t)request->body[i].iov_len;
    SET(UPLOAD, 1L);
    SET(INFILESIZE_LARGE, size);
    SET(READFUNCTION, give_body);
    SET(READDATA, self);
    SET(SEEKFUNCTION, rewind_body);
    return SET(SEEKDATA, self);
}

static bool set_connection(fl_transfer *self)
{
    const fl_read *read = self->request->read;
    bool is_set = true;
    SET(NOSIGNAL, 1L);
    /* HTTP/2 would put all requests on one connection, which a store serves at one connection's speed. */
    SET(HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    SET(FRESH_CONNECT, (long)self->needs_new_connection);
    SET(CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    SET(MAXAGE_CONN, (long)IDLE_SECONDS);
    SET(DNS_CACHE_TIMEOUT, (long)ADDRESS_SECONDS);
    SET(DNS_SHUFFLE_ADDRESSES, 1L);
    SET(BUFFERSIZE, read && read->size >= LARGE_READ ? 256L << 10 : 64L << 10);
    SET(OPENSOCKETFUNCTION, open_socket);
    SET(CLOSESOCKETFUNCTION, close_socket);
    SET(SUPPRESS_CONNECT_HEADERS, 1L);
    if (strncasecmp(self->request->url, "https", strlen("https")) == 0) {
        fl_certificates trusted = fl_certificates_find(self->request->environment);
        SET(CAINFO, trusted.file);
        SET(CAPATH, trusted.folder);
    }
    return is_set;
}

fl_status fl_transfer_prepare(fl_transfer *self, fl_error *err)
{
    self->progressed = self->began = fl_now();
    fl_status status = list_headers(self, err);
    if (status != FL_OK)
        return status;
    bool is_set = (self->easy = fl_lib->curl_easy_init()) && set_method(self) && set_connection(self);
    SET(URL, self->request->url);
    SET(PATH_AS_IS, 1L);
    SET(USERAGENT, "feedline/" FL_VERSION);
    SET(HTTPHEADER, self->headers);
    SET(HEADERFUNCTION, on_header);
    SET(HEADERDATA, self);
    SET(WRITEFUNCTION, on_body);
    SET(WRITEDATA, self);
    SET(ERRORBUFFER, self->cause);
    SET(PRIVATE, self);
    return is_set ? FL_OK : fl_fail(err, FL_ERR_IO, "libcurl cannot make the request");
}

fl_status fl_transfer_reply(fl_transfer *self, fl_arena *arena, fl_http_reply *reply, fl_error *err)
{
    const char *location = NULL;
    fl_lib->curl_easy_getinfo(self->easy, CURLINFO_REDIRECT_URL, &location);
    *reply = self->reply;
    reply->headers = fl_arena_text(arena, self->head.bytes ? self->head.bytes : "", self->head.size);
    reply->body = fl_arena_text(arena, self->body.bytes ? self->body.bytes : "", self->body.size);
    reply->size = self->body.size;
    reply->location = location ? fl_arena_text(arena, location, strlen(location)) : NULL;
    if (self->request->read && reply->object_size < 0)
        reply->object_size = (int64_t)self->position;
    return arena->failed ? fl_fail_memory(err) : FL_OK;
}

void fl_transfer_free(fl_transfer *transfer)
{
    if (transfer->easy) {
        fl_hold_forks();
        fl_lib->curl_easy_cleanup(transfer->easy);
        fl_allow_forks();
    }
    fl_lib->curl_slist_free_all(transfer->headers);
    free(transfer->head.bytes);
    free(transfer->body.bytes);
    memset(transfer, 0, sizeof *transfer);
}

#include "storage/bucket/writing.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "storage/bucket/request.h"
#include "storage/http/escapes.h"
#include "storage/http/xml.h"

#define PAIRS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* For a request of which only success matters, and whose object or upload may well be gone. */
static fl_status send_removal(fl_address address, const char *const *query, fl_error *err)
{
    fl_arena arena = { 0 };
    fl_status status =
        fl_bucket_send(&(fl_bucket_request){ address, "DELETE", query }, &arena, &(fl_http_reply){ 0 }, err);
    fl_arena_free(&arena);
    return status == FL_ERR_DATA ? FL_OK : status;
}

fl_status fl_bucket_remove(fl_address address, fl_error *err)
{
    return send_removal(address, NULL, err);
}

/* Google has headers of its own, but takes S3's with S3's signatures, and refuses a mixture. */
static fl_status speaks_google(fl_address address, bool *out, fl_error *err)
{
    fl_account *account;
    const fl_keys *keys;
    *out = false;
    if (fl_bucket_service(address.text) != &fl_service_google)
        return FL_OK;
    fl_status status = fl_account_find(&fl_service_google, address.environment, &account, err);
    if (status == FL_OK && (status = fl_account_keys(account, address.environment, &keys, err)) == FL_OK)
        *out = !keys->id;
    return status;
}

/* So servers say that they lack a feature, or that an object is too large for it. */
static bool is_unsupported(const fl_http_reply *reply, fl_status status)
{
    return reply->code == 501 || (reply->code == 400 && status != FL_PASSING);
}

/* The header that makes a write depend on the object as it is now. Its value is NULL if that is not as
 * expected. */
static fl_status find_condition(fl_address address, struct iovec expected, fl_arena *arena,
                                const char *header[2], fl_error *err)
{
    bool is_google;
    fl_status status = speaks_google(address, &is_google, err);
    /* Google heeds S3's conditions only when reading. */
    if (!is_google && fl_bucket_service(address.text) == &fl_service_google)
        return status;
    header[0] = is_google ? "x-goog-if-generation-match" : expected.iov_base ? "If-Match" : "If-None-Match";
    header[1] = expected.iov_base ? NULL : is_google ? "0" : "*";
    if (status != FL_OK || !expected.iov_base)
        return status;
    fl_http_reply reply;
    fl_read read = { fl_arena_alloc(arena, expected.iov_len + 1), .size = expected.iov_len + 1 };
    status = read.bytes ? fl_bucket_send(&(fl_bucket_request){ address, .read = &read }, arena, &reply, err)
                        : fl_fail_memory(err);
    if (status == FL_OK && read.got == expected.iov_len &&
        memcmp(read.bytes, expected.iov_base, read.got) == 0)
        header[1] = fl_http_header(&reply, is_google ? "x-goog-generation" : "etag");
    return status == FL_ERR_DATA ? FL_OK : status;
}

fl_status fl_bucket_put_if(fl_address address, struct iovec expected, struct iovec wanted, bool *is_put,
                           fl_error *err)
{
    fl_arena arena = { 0 };
    const char *header[3] = { 0 };
    fl_status status = find_condition(address, expected, &arena, header, err);
    if (status == FL_OK && header[1]) {
        fl_http_reply reply;
        status = fl_bucket_send(&(fl_bucket_request){ address, "PUT", NULL, header, &wanted, 1 }, &arena,
                                &reply, err);
        *is_put = status == FL_OK;
        if (reply.code == 412 || status == FL_ERR_DATA || is_unsupported(&reply, status))
            status = FL_OK;
    }
    fl_arena_free(&arena);
    return status;
}

fl_status fl_bucket_copy(fl_address from, const char *to, bool *is_copied, fl_error *err)
{
    fl_arena arena = { 0 };
    fl_http_reply reply = { 0 };
    bool is_google;
    const char *source = fl_url_encode(&arena, strstr(from.text, "://") + strlen(":/"), "/");
    fl_status status = source ? speaks_google(from, &is_google, err) : fl_fail_memory(err);
    from.text = to;
    if (status == FL_OK)
        status = fl_bucket_send(
            &(fl_bucket_request){ from, "PUT", NULL,
                                  PAIRS(is_google ? "x-goog-copy-source" : "x-amz-copy-source", source) },
            &arena, &reply, err);
    /* A server that ignores the header has made an empty object. */
    *is_copied = status == FL_OK && strstr(reply.body, "<CopyObjectResult");
    if (is_unsupported(&reply, status))
        status = FL_OK;
    fl_arena_free(&arena);
    return status;
}

static fl_status ask(const fl_bucket_request *request, fl_arena *arena, const fl_xml **root, fl_error *err)
{
    fl_http_reply reply;
    fl_status status = fl_bucket_send(request, arena, &reply, err);
    return status == FL_OK ? fl_xml_parse(reply.body, reply.size, arena, root, err) : status;
}

static fl_status begin_upload(fl_address address, fl_arena *arena, const char **id, fl_error *err)
{
    const fl_xml *root;
    fl_status status = ask(&(fl_bucket_request){ address, "POST", PAIRS("uploads", "") }, arena, &root, err);
    if (status == FL_OK && !(*id = fl_xml_text(root, "UploadId")))
        return fl_fail(err, FL_ERR_IO, "the server does not take uploads in pieces");
    return status;
}

static fl_status put_piece(fl_address address, const char *id, int number, struct iovec bytes,
                           fl_piece_tag *tag, fl_error *err)
{
    fl_arena arena = { 0 };
    fl_http_reply reply;
    const fl_phrase digits = fl_phrase_of("%d", number);
    fl_status status =
        fl_bucket_send(&(fl_bucket_request){ address, "PUT", PAIRS("partNumber", digits.text, "uploadId", id),
                                             NULL, &bytes, 1 },
                       &arena, &reply, err);
    const char *etag = status == FL_OK ? fl_http_header(&reply, "etag") : "";
    /* It goes into XML as it is. */
    if (!etag || strlen(etag) >= sizeof tag->text || strpbrk(etag, "<>&"))
        status = fl_fail(err, FL_ERR_IO, "the server gives a piece no usable ETag");
    else
        snprintf(tag->text, sizeof tag->text, "%s", etag);
    fl_arena_free(&arena);
    return status;
}

static fl_status complete_upload(fl_address address, const char *id, const fl_piece_tag *tags, int count,
                                 fl_error *err)
{
    fl_arena arena = { 0 };
    size_t capacity = ((size_t)count + 1) * (sizeof *tags + 64);
    char *text = fl_arena_alloc(&arena, capacity), *end = text;
    if (!text)
        return fl_fail_memory(err);
    end = stpcpy(end, "<CompleteMultipartUpload>");
    for (int i = 0; i < count; i++)
        end += snprintf(end, capacity - (size_t)(end - text),
                        "<Part><PartNumber>%d</PartNumber><ETag>%s</ETag></Part>", i + 1, tags[i].text);
    end = stpcpy(end, "</CompleteMultipartUpload>");
    /* The reply begins with 200 before the outcome is known, so only its whole text shows success. */
    const fl_xml *root;
    fl_status status = ask(&(fl_bucket_request){ address, "POST", PAIRS("uploadId", id),
                                                 PAIRS("Content-Type", "application/xml"),
                                                 &(struct iovec){ text, (size_t)(end - text) }, 1 },
                           &arena, &root, err);
    fl_arena_free(&arena);
    return status;
}

/* The name itself sorts before all that only start with it, so one page is enough. */
static fl_status abandon_all(fl_address address, fl_error *err)
{
    fl_arena arena = { 0 };
    const char *key = fl_bucket_key(address.text);
    fl_address bucket = address;
    const fl_xml *root;
    bucket.text = fl_arena_text(&arena, address.text, (size_t)(key - address.text));
    fl_status status = bucket.text
                           ? ask(&(fl_bucket_request){ bucket, .query = PAIRS("prefix", key, "uploads", "") },
                                 &arena, &root, err)
                           : fl_fail_memory(err);
    for (const fl_xml *upload = status == FL_OK ? root->first : NULL; upload && status == FL_OK;
         upload = upload->next) {
        const char *name = fl_xml_text(upload, "Key"), *id = fl_xml_text(upload, "UploadId");
        if (name && id && strcmp(name, key) == 0)
            status = send_removal(address, PAIRS("uploadId", id), err);
    }
    fl_arena_free(&arena);
    return status;
}

static fl_status abandon_upload(fl_address address, const char *id, fl_error *err)
{
    return id ? send_removal(address, PAIRS("uploadId", id), err) : abandon_all(address, err);
}

const fl_store_pieces fl_bucket_pieces = { begin_upload, put_piece, complete_upload, abandon_upload };

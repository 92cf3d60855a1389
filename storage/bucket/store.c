/* s3:// and gs://. A version is the hash of an ETag. */
#include <string.h>

#include "storage/bucket/listing.h"
#include "storage/bucket/request.h"
#include "storage/bucket/writing.h"
#include "storage/http/object.h"

/*
 * A HEAD's failure has no body, so a listing tells what is wrong, and whether the name is a folder. Without
 * the right to list, a server refuses a missing key as it does a forbidden one.
 */
static fl_status look_for_folder(fl_address address, int code, const fl_error *refusal, fl_object_info *info,
                                 fl_error *err)
{
    bool has_folder, is_denied;
    fl_status status = fl_bucket_has_folder(address, &has_folder, &is_denied, err);
    if (has_folder) {
        info->kind = FL_OBJECT_FOLDER;
        return FL_OK;
    }
    if (status != FL_OK && !is_denied)
        return status;
    bool is_absent = code == 404 || (code == 0 && !is_denied);
    info->kind = is_absent || is_denied ? FL_OBJECT_MISSING : FL_OBJECT_UNKNOWN;
    return is_absent   ? fl_fail(err, FL_ERR_DATA, "there is no such object")
           : is_denied ? status
                       : fl_fail_with(err, FL_ERR_IO, refusal);
}

static fl_status head(fl_address address, fl_object_info *info, int *code, fl_error *err)
{
    fl_arena arena = { 0 };
    fl_http_reply reply;
    fl_status status = fl_bucket_send(&(fl_bucket_request){ address, "HEAD" }, &arena, &reply, err);
    /* Only a reply with a body tells that the keys want renewing. */
    if (reply.code == 400 || (reply.code == 403 && status == FL_ERR_IO) ||
        (status == FL_OK && reply.object_size < 0))
        status =
            fl_bucket_send(&(fl_bucket_request){ address, .read = &(fl_read){ 0 } }, &arena, &reply, err);
    if (status == FL_OK)
        *info = (fl_object_info){ FL_OBJECT_FILE, fl_http_stamp_of(&reply) };
    *code = reply.code;
    fl_arena_free(&arena);
    return status;
}

static fl_status bucket_stat(fl_address address, fl_object_info *info, fl_error *err)
{
    const char *key = fl_bucket_key(address.text);
    fl_error refusal = { "" };
    int code = 0;
    if (*key && key[strlen(key) - 1] != '/') {
        fl_status status = head(address, info, &code, &refusal);
        if (status == FL_OK || status == FL_PASSING || code == 0)
            return status == FL_OK ? FL_OK : fl_fail_with(err, status, &refusal);
    }
    return look_for_folder(address, code, &refusal, info, err);
}

static fl_status fetch(fl_http_object *object, fl_read *read, fl_arena *arena, fl_http_reply *reply,
                       fl_error *err)
{
    fl_status status =
        fl_bucket_send(&(fl_bucket_request){ object->address, .read = read }, arena, reply, err);
    if (status == FL_OK)
        read->stamp = fl_http_stamp_of(reply);
    /* A gateway whose server is away may say 404 to everything, and skipping those rows would hide that. */
    if (status == FL_ERR_DATA && !*fl_bucket_error_code(reply, arena) && reply->size > 0)
        return fl_fail(err, FL_PASSING, "something other than the store answers 404");
    return status;
}

static fl_status bucket_open(fl_address address, fl_handle *handle, fl_error *err)
{
    return fl_http_object_open(address, fetch, handle, err);
}

static fl_status bucket_put(fl_address address, const struct iovec *parts, size_t count, fl_error *err)
{
    if (!*fl_bucket_key(address.text))
        return fl_fail(err, FL_ERR_IO, "it is a bucket; name an object in it");
    fl_arena arena = { 0 };
    fl_status status =
        fl_bucket_send(&(fl_bucket_request){ address, "PUT", .body = parts, .body_count = count }, &arena,
                       &(fl_http_reply){ 0 }, err);
    fl_arena_free(&arena);
    return status;
}

static fl_status bucket_identify(fl_address address, fl_hash *hash, fl_error *err)
{
    return fl_account_identify(fl_bucket_service(address.text), address.environment, hash, err);
}

#define BUCKET_STORE(name)                                                                                   \
    {                                                                                                        \
        .scheme = (name), .patience = FL_HTTP_PATIENCE, .list = fl_bucket_list, .stat = bucket_stat,         \
        .open = bucket_open, .read_at = fl_http_object_read, .close = fl_http_object_close,                  \
        .put = bucket_put, .is_remote = true, .identify = bucket_identify, .remove = fl_bucket_remove,       \
        .put_if = fl_bucket_put_if, .copy = fl_bucket_copy, .pieces = &fl_bucket_pieces,                     \
    }

const fl_store fl_store_s3 = BUCKET_STORE("s3"), fl_store_gs = BUCKET_STORE("gs");

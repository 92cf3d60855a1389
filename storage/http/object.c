#include "storage/http/object.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/numbers.h"

/* Nothing that another process has stored under it is taken for this object's. */
static int64_t version_of_this_process(void)
{
    static _Atomic int64_t version;
    atomic_compare_exchange_strong(&version, &(int64_t){ 0 }, fl_wall_time());
    return version;
}

fl_stamp fl_http_stamp(const char *version, int64_t size)
{
    if (!version || !*version)
        return (fl_stamp){ size, { version_of_this_process(), FL_NO_VERSION } };
    version += strncmp(version, "W/", 2) == 0 ? 2 : 0;
    version += *version == '"';
    fl_hash hash = { 0 };
    fl_hash_bytes(&hash, version, strcspn(version, "\""));
    return (fl_stamp){ size, { (int64_t)(hash.low | 1) } };
}

fl_stamp fl_http_stamp_of(const fl_http_reply *reply)
{
    const char *tag = fl_http_header(reply, "etag");
    return fl_http_stamp(tag ? tag : fl_http_header(reply, "last-modified"), reply->object_size);
}

fl_status fl_http_object_open(fl_address address, fl_http_fetch fetch, fl_handle *handle, fl_error *err)
{
    size_t size = strlen(address.text) + 1;
    fl_http_object *object = malloc(sizeof *object + size);
    if (!object)
        return fl_fail_memory(err);
    *object = (fl_http_object){ address, fetch, .resolving = PTHREAD_MUTEX_INITIALIZER };
    object->address.text = memcpy(object->text, address.text, size);
    *handle = (fl_handle)object;
    return FL_OK;
}

/* Each reply names the version of its bytes, so a listing need keep no ETags for If-Match. */
static fl_status check_version(fl_http_object *object, const fl_stamp *listed, fl_stamp found, fl_error *err)
{
    int64_t first = 0;
    bool is_other = listed && (listed->version.content != found.version.content ||
                               (listed->size != found.size && found.version.status == FL_NO_VERSION));
    if (is_other || (!atomic_compare_exchange_strong(&object->version, &first, found.version.content) &&
                     first != found.version.content))
        return fl_fail(err, FL_ERR_DATA, FL_HAS_CHANGED);
    return FL_OK;
}

static fl_status read_some(fl_http_object *object, fl_read *part, fl_arena *arena, fl_error *err)
{
    fl_http_reply reply = { 0 };
    fl_status status = object->fetch(object, part, arena, &reply, err);
    /* The range starts past the end, and such a reply does not tell the version. */
    if (reply.code == 416) {
        fl_read headers = { 0 };
        status = object->fetch(object, &headers, arena, &reply, err);
        part->stamp = headers.stamp;
        part->got = 0;
    }
    return status;
}

fl_status fl_http_object_read(fl_handle handle, fl_read *read, fl_error *err)
{
    fl_http_object *object = fl_http_object_of(handle);
    fl_arena arena = { 0 };
    fl_status status;
    read->got = 0;
    /* A server may give less than a range at a time. */
    for (bool is_short = true; is_short;) {
        fl_read part = { read->size ? (char *)read->bytes + read->got : NULL,
                         read->size ? read->offset + read->got : 0, read->size - read->got };
        status = read_some(object, &part, &arena, err);
        /* A body that ends with its connection looks whole, and would pass for a file that has shrunk. */
        const fl_stamp *listed = read->listed;
        if (status == FL_OK && listed && listed->size > part.stamp.size &&
            listed->version.status != FL_NO_VERSION && listed->version.content == part.stamp.version.content)
            status = fl_fail(err, FL_PASSING, "the server sent less than the whole file");
        if (status == FL_OK)
            status = check_version(object, listed, part.stamp, err);
        read->stamp = part.stamp;
        read->got += status == FL_OK ? part.got : 0;
        is_short =
            status == FL_OK && read->got < read->size && read->offset + read->got < (uint64_t)part.stamp.size;
        if (is_short && part.got == 0) {
            status = fl_fail(err, FL_PASSING, "the server sent less than was asked for");
            break;
        }
    }
    fl_arena_free(&arena);
    return status;
}

void fl_http_object_close(fl_handle handle)
{
    fl_http_object *object = fl_http_object_of(handle);
    for (fl_http_target *target = object->target, *older; target; target = older) {
        older = target->older;
        free(target);
    }
    fl_arena_free(&object->arena);
    free(object);
}

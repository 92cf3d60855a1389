/*
 * A store is a place where bytes live: the local disk, or whatever a URL's scheme names. This is what a store
 * implements. Everything else reaches one through storage/access.h, which picks the store and retries.
 */
#pragma once

#include "base/arena.h"
#include "base/files.h"
#include "base/hash.h"

/* A store's answer to a throttled request, a reset or a timeout. No reader sees it. */
#define FL_PASSING ((fl_status)15)

/* The store's own token for an open object or a listing in progress: a descriptor, or a pointer. */
typedef intptr_t fl_handle;
#define FL_NO_HANDLE ((fl_handle)-1)

typedef struct fl_address {
    const char *text; /* The whole URL. */
    int folder_fd;    /* Only for the local store: where a relative path starts. */
    /* Optional: it counts the requests, and can cancel them. It outlives any handle. */
    struct fl_environment *environment;
} fl_address;

typedef enum fl_object_kind {
    FL_OBJECT_UNKNOWN,
    FL_OBJECT_MISSING,
    FL_OBJECT_FILE,
    FL_OBJECT_FOLDER, /* In a bucket, a prefix that some keys have before a slash. */
    FL_OBJECT_SPECIAL /* A pipe, socket or device. */
} fl_object_kind;

/* As a version's `status`: the server tells no version, so the stamp proves nothing. */
#define FL_NO_VERSION (-1)

typedef struct fl_object_info {
    fl_object_kind kind;
    fl_stamp stamp; /* A folder need have none. */
    bool is_link;   /* Told only for a folder, or for a link that leads nowhere. */
    uint32_t inode; /* An fl_inode_tag(); 0 in any store but the local one. */
} fl_object_info;

typedef struct fl_folder_entry {
    struct fl_folder_entry *next;
    const char *name;
    fl_object_info info;
    /* The local store lists names without stamps, and at times without kinds, since each costs a call. */
    bool needs_stat;
} fl_folder_entry;

/* Some of a folder's entries, in no order. */
typedef struct fl_page {
    fl_arena *arena;
    fl_folder_entry *entries;
    bool is_last;
    uint64_t folder_id[2]; /* In the first page of a store with links, to recognize a loop by. */
} fl_page;

/* `name` is borrowed, so it belongs in the page's arena. NULL when memory runs out, or `name` is NULL. */
fl_folder_entry *fl_page_add(fl_page *page, const char *name, fl_object_info info);

typedef struct fl_read {
    void *bytes;
    uint64_t offset;
    size_t size; /* It may be 0. */
    bool wants_stamp;

    size_t got;     /* Less than `size` only at the object's end. */
    fl_stamp stamp; /* If wanted: one that is no older than any of these bytes. */

    /* Optional. A remote store fails with FL_HAS_CHANGED sooner than give the bytes of another version. */
    const fl_stamp *listed;
    bool takes_any_version; /* It is of the whole object, so fl_object_read() does not set `listed`. */
} fl_read;

#define FL_HAS_CHANGED "the file has changed since the job started, so start it again"

/* What a store answers to a piece, and wants back in the end. */
typedef struct fl_piece_tag {
    char text[128];
} fl_piece_tag;

/* An upload in pieces, which are numbered from 1. An upload that is gone is FL_ERR_DATA. */
typedef struct fl_store_pieces {
    fl_status (*begin)(fl_address address, fl_arena *arena, const char **id, fl_error *err);
    fl_status (*put)(fl_address address, const char *id, int number, struct iovec bytes, fl_piece_tag *tag,
                     fl_error *err);
    fl_status (*complete)(fl_address address, const char *id, const fl_piece_tag *tags, int count,
                          fl_error *err);
    /* With no `id`, all the uploads to this address. One that is gone is no failure here. */
    fl_status (*abandon)(fl_address address, const char *id, fl_error *err);
} fl_store_pieces;

/*
 * Any thread may call any of these, and several may read from one handle. A failure's message gives only the
 * cause, since the caller knows the name. Its status says who is to blame:
 *
 *   FL_ERR_DATA  this object, which is missing or unreadable. Its rows are bad, and `on_error` decides.
 *   FL_PASSING   nobody. The same call is made again after a pause.
 *   any other    the store or this process, as with a wrong key. The job ends.
 */
typedef struct fl_store {
    const char *scheme; /* "s3" for s3://bucket/key. */
    int patience;       /* For how many seconds a passing failure is retried. */

    /*
     * The next page of a folder, whose address ends in a slash. `cursor` starts as FL_NO_HANDLE, and if the
     * store sets it, it is passed to close() in the end. A failed call must not advance it. A store that
     * has no folders leaves this out.
     */
    fl_status (*list)(fl_address folder, fl_handle *cursor, fl_page *page, fl_error *err);

    /* `info` starts zeroed. If there is no such object, set its kind to say so, and fail. */
    fl_status (*stat)(fl_address address, fl_object_info *info, fl_error *err);

    fl_status (*open)(fl_address address, fl_handle *handle, fl_error *err);
    fl_status (*read_at)(fl_handle handle, fl_read *read, fl_error *err);
    void (*close)(fl_handle handle);

    /* Optional: write an object that appears, or replaces the old one, only when it is whole. */
    fl_status (*put)(fl_address address, const struct iovec *parts, size_t count, fl_error *err);

    /* Each call takes a round trip, but open(), which takes none. A handle never reads from two versions. */
    bool is_remote;

    /* Optional: add what else decides the objects that a URL names. Processes that agree share a listing. */
    fl_status (*identify)(fl_address address, fl_hash *hash, fl_error *err);

    /* With both, it can hold outputs. Removing what is not there succeeds. */
    fl_status (*remove)(fl_address address, fl_error *err);
    bool has_empty_folders; /* remove() then takes one, with its slash, and leaves any other alone. */

    /* Optional; see storage/changes.h. Where the store or its server cannot, the flag stays false. */
    fl_status (*put_if)(fl_address address, struct iovec expected, struct iovec wanted, bool *is_put,
                        fl_error *err);
    fl_status (*copy)(fl_address from, const char *to, bool *is_copied, fl_error *err);
    const fl_store_pieces *pieces;
} fl_store;

extern const fl_store fl_store_local;

/* The failure that an errno value stands for; FL_OK for 0. */
fl_status fl_store_status(int number, fl_error *err);

/*
 * Files that were listed at planning, and that rows are read from by any worker.
 *
 * One rule covers a file that has changed since. Its bytes are used only if they can be trusted without its
 * stamp, because they are the whole file or carry checksums, and then no cache keeps their row. Any other
 * read is a bad row, unless only the file's attributes have changed. In a remote store, checksums are
 * not enough.
 */
#pragma once

#include "model/source.h"
#include "storage/access.h"

/* See fl_objects_keep_open(). */
typedef struct fl_kept_handles {
    const fl_store *store;
    unsigned stripes;
    int allowance;
    _Atomic fl_handle handles[];
} fl_kept_handles;

typedef struct fl_object {
    const char *path;      /* As the job spells it: for sorting and for messages. */
    const char *real_path; /* For opening, since the program may change its directory. */
    fl_stamp stamp;        /* Zero if the file could not be examined. */
    const fl_root *root;   /* Optional: where both paths start, unless they are absolute. */
    fl_kept_handles *kept; /* Optional. */
    uint32_t inode;        /* An fl_inode_tag(), or 0. */
} fl_object;

/* The compact form, for a listing with one file for each row. */
typedef struct fl_listed_file {
    const char *path;
    fl_stamp stamp;
    uint32_t inode;
} fl_listed_file;

static inline fl_object fl_listed_object(const fl_root *root, fl_listed_file file)
{
    return (fl_object){ file.path, file.path, file.stamp, root, .inode = file.inode };
}

/* What goes before its path in a message. */
static inline const char *fl_object_prefix(const fl_object *object)
{
    return !object->root || fl_is_absolute(object->path) ? "" : object->root->prefix;
}

/* Fill in objects of which only `path` is set, on all workers. FL_ERR_IO unless each is a plain file. */
FL_NODISCARD fl_status fl_objects_find(fl_object *objects, int count, fl_environment *environment,
                                       fl_error *err);

/* Give listed files their stamps, on all workers. One that is no plain file keeps a zero stamp. */
FL_NODISCARD fl_status fl_listed_files_stamp(fl_listed_file *files, int64_t count, const fl_root *root,
                                             fl_environment *environment, fl_error *err);

/* Whether it is the same file and still has its stamp, or still cannot be examined. */
bool fl_object_is_unchanged(const fl_object *object, fl_environment *environment);

/* Its name and its stamp, or for a listing only its size. If the stamp `is_old`, it may be taken anew. */
void fl_object_hash(const fl_object *object, bool is_old, fl_identity kind, fl_hash *hash);

/* As fl_enclosure_check_input(). A stamp that `is_old` proves nothing. */
FL_NODISCARD fl_status fl_object_check_input(const fl_object *object, bool is_old, fl_enclosure *enclosure,
                                             fl_error *err);

/*
 * The pool of descriptors. These objects stay open once they are read, until the process has used its
 * allowance; beyond that each user holds one more at a time. Nothing is evicted, so nothing is locked, and
 * under a shuffle no policy does better. Threads that share a descriptor contend for it in the kernel, so
 * each object gets up to `stripes` of them if there is room. They are closed with the environment's arena.
 */
FL_NODISCARD fl_status fl_objects_keep_open(fl_object *objects, int count, int stripes,
                                            fl_environment *environment, fl_error *err);

/* One thread's access to objects. Start with { ENVIRONMENT }. */
typedef struct fl_object_user {
    fl_environment *environment;
    unsigned stripe; /* 0 until it has one. */
    const char *own_path;
    fl_file own_file;
    int untimed_reads, slowness; /* For storage/read_ahead.h. */
    uint64_t lead;               /* Set to read through a remote object: how far ahead it is fetched. */
} fl_object_user;

/* Close what only this user holds. It may go on afterwards. */
void fl_object_user_rest(fl_object_user *user);

static inline fl_handle fl_kept_handle(const fl_object_user *user, const fl_object *object)
{
    return object->kept && user->stripe ? object->kept->handles[user->stripe % object->kept->stripes]
                                        : FL_NO_HANDLE;
}

/* The part of fl_object_read() that opens and retries. */
FL_NODISCARD fl_status fl_object_open_and_read(fl_object_user *user, const fl_object *object, fl_read *read,
                                               fl_error *err);

/*
 * A failure's message gives only the cause. If the caller `checks` the bytes itself, a changed file is no
 * failure, and is noticed only by a read that `wants_stamp`. Readers call fl_read_ahead_get() instead.
 * Inline, since a short row costs little more than this.
 */
FL_NODISCARD static inline fl_status fl_object_read(fl_object_user *user, const fl_object *object,
                                                    fl_read *read, bool checks, fl_error *err)
{
    read->wants_stamp |= !checks;
    read->listed = read->takes_any_version ? NULL : &object->stamp;
    fl_handle handle = fl_kept_handle(user, object);
    fl_status status = handle != FL_NO_HANDLE ? object->kept->store->read_at(handle, read, err) : FL_PASSING;
    if (status == FL_PASSING)
        status = fl_object_open_and_read(user, object, read, err);
    if (status == FL_OK && !checks &&
        (read->stamp.size != object->stamp.size ||
         read->stamp.version.content != object->stamp.version.content))
        return fl_fail(err, FL_ERR_DATA, FL_HAS_CHANGED);
    return status;
}

/* Whether the read found the object to differ from its listing. */
static inline bool fl_read_saw_change(const fl_read *read, const fl_object *object)
{
    return read->wants_stamp && !fl_stamp_equal(read->stamp, object->stamp);
}

/*
 * What is known about objects, such as their indexes, kept in the user's cache directory. An object's new
 * version takes the place of its old one. These may fail freely: what is lost is only worked out again.
 */
#pragma once

#include "storage/object.h"

typedef struct fl_user_cache {
    const char *folder; /* NULL if the user has no cache directory. */
    fl_environment *environment;
} fl_user_cache;

/* The folder NAME-VERSION. Since the version is in its name, releases do not disturb each other. */
fl_user_cache fl_user_cache_find(const char *name, int version, fl_environment *environment);

bool fl_user_cache_read(const fl_user_cache *cache, const fl_object *object, const char *extension,
                        fl_read *read);

/* The file appears only when it is whole. */
void fl_user_cache_put(const fl_user_cache *cache, const fl_object *object, const char *extension,
                       const void *bytes, size_t size);

void fl_user_cache_remove(const fl_user_cache *cache, const fl_object *object, const char *extension);

/* In place, so a reader may find the bytes torn. */
bool fl_user_cache_write_at(const fl_user_cache *cache, const fl_object *object, const char *extension,
                            const void *bytes, size_t size, uint64_t offset);

/* Finding the TFRecord files among others. Their names tell nothing, so their first bytes decide. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct record_files {
    char **paths;
    size_t count;
    int64_t bytes;
    const char *compression; /* "none", "GZIP", "ZLIB" or "mixed". */
} record_files;

bool looks_like_records(const char *path);

/* Candidates. A folder gives what lies in it or, if `is_deep`, anywhere under it. */
void records_add_file(record_files *files, const char *path);
void records_add_folder(record_files *files, const char *path, bool is_deep);
void records_add_matches(record_files *files, const char *pattern);

/* The files that an output with this `path` writes. False if there are none. */
bool records_add_shards(record_files *files, const char *start);

void records_sort(record_files *files);

/* Drop the schemas, notes and indexes that lie beside shards, but no shard that is only damaged. */
void records_choose(record_files *files);

/* The value for the source's `files`, to be freed: one pattern if that names just these, or else a list. If
 * they are `is_whole` sets, it also covers any shard that is missing. */
char *records_as_yaml(const record_files *files, bool is_whole);

void records_free(record_files *files);

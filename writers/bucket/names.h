/* A set of names, by their hashes. It tells which are taken without a request for each. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A zeroed set is empty. */
typedef struct fl_name_set {
    uint64_t *slots;
    size_t count, capacity;
} fl_name_set;

/* A path, and the first folder in it. False when memory runs out. */
bool fl_name_set_add(fl_name_set *set, const char *path);

bool fl_name_set_has(const fl_name_set *set, const char *name);

void fl_name_set_empty(fl_name_set *set);

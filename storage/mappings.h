/* The large files that this process has mapped for reading, whose stamps can stand for that memory. */
#pragma once

#include "base/arena.h"
#include "base/hash.h"

typedef struct fl_mapping {
    uintptr_t start, end;
    uint64_t offset; /* In the file. */
    fl_hash file;
} fl_mapping;

typedef struct fl_mappings {
    int count;
    fl_mapping *items; /* By address. */
} fl_mappings;

/* It leaves out what it cannot be sure of, and so never fails. */
fl_mappings fl_mappings_find(fl_arena *arena);

/* Add where the bytes lie in their file, or else the bytes themselves. */
void fl_mappings_hash(const fl_mappings *mappings, const void *bytes, size_t size, fl_hash *hash);

/* Finds a feature's number by its name. Writers need not keep features in one order, so this hashes. */
#pragma once

#include <string.h>

#include "base/arena.h"
#include "formats/protobuf.h"

typedef struct fl_name {
    const char *text; /* NULL in a free place. Padded with zeros to whole words. */
    size_t size;
    int number;
} fl_name;

typedef struct fl_names {
    fl_name *places;
    int shift; /* Takes a hash to a place. */
    size_t mask;
} fl_names;

/* With room for `most` names. False when memory runs out. */
bool fl_names_init(fl_names *names, int most, fl_arena *arena);

/* Add a name that is not there yet. Gives its copy in the arena, or NULL when memory runs out. */
const char *fl_names_add(fl_names *names, const void *text, size_t size, int number, fl_arena *arena);

static inline uint64_t fl_name_word(const void *text, size_t size, size_t offset)
{
    uint64_t word;
    memcpy(&word, (const char *)text + offset, sizeof word);
    return size - offset >= sizeof word ? word : word & ~(UINT64_MAX << 8 * (size - offset));
}

/* Where the name is, or where it would go. A word after it must be readable. */
static inline fl_name *fl_names_place(const fl_names *names, const void *text, size_t size)
{
    uint64_t hash = size;
    for (size_t offset = 0; offset < size; offset += sizeof hash)
        hash = (hash ^ hash >> 32 ^ fl_name_word(text, size, offset)) * 0x9e3779b97f4a7c15;
    for (size_t place = hash >> names->shift;; place = (place + 1) & names->mask) {
        fl_name *name = &names->places[place];
        if (!name->text)
            return name;
        bool is_same = name->size == size;
        for (size_t offset = 0; is_same && offset < size; offset += sizeof hash)
            is_same = fl_name_word(name->text, SIZE_MAX, offset) == fl_name_word(text, size, offset);
        if (is_same)
            return name;
    }
}

/* The number of a name in a record, or -1. */
static inline int fl_names_find(const fl_names *names, fl_span name)
{
    const fl_name *found = fl_names_place(names, name.next, fl_span_size(name));
    return found->text ? found->number : -1;
}

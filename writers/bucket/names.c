#include "writers/bucket/names.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/numbers.h"

enum {
    FEWEST_SLOTS = 64
};

/* Never 0, which marks a free slot. */
static uint64_t hash_of(const char *name, size_t length)
{
    fl_hash hash = { 0 };
    fl_hash_bytes(&hash, name, length);
    return FL_MAX(hash.low, 1);
}

static uint64_t *slot_of(const fl_name_set *set, uint64_t hash)
{
    size_t at = hash % set->capacity;
    while (set->slots[at] != 0 && set->slots[at] != hash)
        at = (at + 1) % set->capacity;
    return &set->slots[at];
}

static void insert(fl_name_set *set, uint64_t hash)
{
    uint64_t *slot = slot_of(set, hash);
    set->count += *slot == 0;
    *slot = hash;
}

bool fl_name_set_add(fl_name_set *set, const char *path)
{
    if (2 * set->count >= set->capacity) {
        size_t capacity = FL_MAX(2 * set->capacity, FEWEST_SLOTS);
        fl_name_set larger = { calloc(capacity, sizeof *larger.slots), 0, capacity };
        if (!larger.slots)
            return false;
        for (size_t i = 0; i < set->capacity; i++)
            if (set->slots[i] != 0)
                insert(&larger, set->slots[i]);
        free(set->slots);
        *set = larger;
    }
    insert(set, hash_of(path, strlen(path)));
    insert(set, hash_of(path, strcspn(path, "/")));
    return true;
}

bool fl_name_set_has(const fl_name_set *set, const char *name)
{
    return set->count > 0 && *slot_of(set, hash_of(name, strlen(name))) != 0;
}

void fl_name_set_empty(fl_name_set *set)
{
    free(set->slots);
    *set = (fl_name_set){ 0 };
}

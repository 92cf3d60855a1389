/* The annotated objects of a detection dataset, packed so that a million of them take little memory. */
#pragma once

#include "base/arena.h"
#include "formats/image.h"

/* An array that grows without leaving its smaller copies behind, as one in an arena would. Zeroed: empty. */
typedef struct fl_pile {
    void *items;
    size_t count, capacity;
} fl_pile;

FL_NODISCARD bool fl_pile_grow(fl_pile *pile, size_t size);

/* Room for one more item of `size` bytes, valid until the next call. NULL when memory runs out. */
static inline void *fl_pile_add(fl_pile *pile, size_t size)
{
    if (pile->count == pile->capacity && !fl_pile_grow(pile, size))
        return NULL;
    return (char *)pile->items + pile->count++ * size;
}

/* Takes an fl_pile, so that it can be an arena's cleanup. */
void fl_pile_free(void *pile);

typedef union fl_word {
    uint32_t count;
    int32_t whole;
    float real;
} fl_word;

/* Lists in a pile of words. Each is its count, and then that many words. */
typedef struct fl_lists {
    uint32_t first, end;
} fl_lists;

#define FL_EACH_LIST(list, words, lists)                                                                     \
    for (const fl_word *(list) = (lists).end ? (words) + (lists).first : NULL;                               \
         (list) && (list) < (words) + (lists).end; (list) += 1 + (list)->count)

typedef enum fl_outline_kind {
    FL_OUTLINE_NONE,
    FL_OUTLINE_POLYGONS,
    FL_OUTLINE_RUNS, /* One list, down the columns, starting with the background. */
    FL_OUTLINE_MALFORMED
} fl_outline_kind;

/* It has no padding and no pointer, so its bytes can be hashed. */
typedef struct fl_instance {
    int64_t id, image_id, label;
    float box[4];
    fl_lists outline;
    fl_lists details; /* One list: keypoints as x, y and visibility, or a caption that ends in a zero. */
    int32_t run_height, run_width;
    uint32_t area, labelled_points;
    uint8_t outline_kind;
    bool has_box, has_image, has_label, has_bad_details;
    bool is_crowd, is_difficult, is_truncated;
} fl_instance;

/*
 * A MindRecord file starts with the length of a JSON text, and that text. Pages of one size follow at
 * `header_size`, and each holds one part of consecutive rows, every row with its length in front.
 */
#pragma once

#include "formats/mindrecord/schema.h"

#define FL_MIND_LENGTH_BYTES 8

#define FL_MIND_LEAST_HEADER (16 << 10)
#define FL_MIND_MOST_HEADER (128 << 20)
#define FL_MIND_LEAST_PAGE (32 << 10)
#define FL_MIND_MOST_PAGE (256 << 20)
#define FL_MIND_MOST_FILES 1000

#define FL_MIND_INDEX_SUFFIX ".db"
#define FL_MIND_ENCRYPTED_END "ENCRYPT"

/* Bytes of one page. */
typedef struct fl_mind_place {
    int64_t page, start, end;
} fl_mind_place;

/* The rows of one blob page. Their raw parts lie together too, in a page that other groups may share. */
typedef struct fl_mind_group {
    int64_t number, rows;
    fl_mind_place parts[FL_MIND_PARTS];
} fl_mind_group;

typedef struct fl_mind_layout {
    int64_t header_size, page_size;
    int64_t group_count;
    fl_mind_group *groups; /* In the order of their rows. */
} fl_mind_layout;

typedef struct fl_mind_header {
    fl_mind_schema schema;
    fl_mind_layout layout;
    bool packs_integers; /* From version 3.0. */
    int64_t saved_bytes; /* By that packing. It is only written. */
    int file_count, file_number;
    const char **names; /* Of the files that were written together. */
} fl_mind_header;

static inline uint64_t fl_mind_offset(const fl_mind_layout *layout, fl_mind_place place)
{
    return (uint64_t)(layout->header_size + place.page * layout->page_size + place.start);
}

/* The length of the text, from a file's first `size` bytes. 0 if they are not a MindRecord file's. */
size_t fl_mind_text_length(const uint8_t *start, size_t size);

/* `start` has the length and the text, and is overwritten. A fault is FL_ERR_DATA. */
FL_NODISCARD fl_status fl_mind_header_parse(uint8_t *start, fl_arena *arena, fl_mind_header *out,
                                            fl_error *err);

/* The text, to be released with free(). Each group's raw page, if it is a new one, precedes its blob page. */
FL_NODISCARD fl_status fl_mind_header_write(const fl_mind_header *header, char **json, fl_error *err);

/* What follows the set's name in that of a file: nothing, or its number in so many digits. */
int fl_mind_number_width(int file_count);

/* The length of the set's name in that of a file that has this header. 0 if it does not end as it should. */
size_t fl_mind_set_length(const char *path, const fl_mind_header *header);

/* Where the names of a set's companions start. NULL when memory runs out. */
const char *fl_mind_stem(const char *set, size_t length, fl_arena *arena);

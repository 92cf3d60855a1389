/* One thread's way to the checked payload of any row that has been reached. */
#pragma once

#include "model/profile.h"
#include "readers/records/index.h"

typedef struct fl_record {
    fl_span payload;      /* The first span. */
    const fl_span *spans; /* Only from an index of spans: all of them, zeroed if unwanted. */
    bool is_in_scratch;   /* Otherwise it lasts only until the next read. */
    bool changed;
    const fl_chunk *chunk;
} fl_record;

/* How often a chunk was jumped into since another took its place in a small table. */
typedef struct fl_chunk_visits {
    const fl_chunk *chunk;
    int count;
} fl_chunk_visits;

/* Bytes of a file that were read with a short span, for the same span of the next records. */
typedef struct fl_span_buffer {
    uint8_t *bytes;
    const fl_record_file *file;
    uint64_t from, to;
    bool changed;
} fl_span_buffer;

/* Start with { INDEX }. */
typedef struct fl_record_reader {
    fl_record_index *index;
    fl_probe *probe; /* Optional. */
    fl_object_user user;
    fl_chunk *chunk; /* Of the last row. */
    int64_t last_row;
    int steps_forward; /* How many rows in a row came shortly after the one before. */

    /* Bytes [buffer_from, buffer_to) of a plain chunk. */
    uint8_t *buffer;
    const fl_chunk *buffered;
    uint32_t buffer_from, buffer_to;
    bool buffer_changed;
    fl_chunk_visits visits[1024];

    uint32_t unwanted_spans; /* A bit for each of the first 32. */
    fl_span_buffer span_buffers[2];

    fl_pin *pin;
    fl_chunk_stream *stream;
} fl_record_reader;

/* The message of FL_ERR_DATA gives only the cause. */
FL_NODISCARD fl_status fl_record_read(fl_record_reader *reader, int64_t row, fl_arena *scratch,
                                      fl_record *record, fl_error *err);

/* That row will soon be read. */
void fl_record_hint(fl_record_index *index, int64_t row);

void fl_record_reader_free(fl_record_reader *reader);

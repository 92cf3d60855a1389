/* The length of the document at any place of a source, without reading it. */
#pragma once

#include "model/source.h"
#include "pipeline/job/job.h"
#include "pipeline/packing/packer.h"

typedef struct fl_lengths {
    fl_source *documents; /* They end, and are the same ones in every epoch. */
    int64_t count;
    int64_t longest; /* A longer document counts as empty. */

    /* If they were measured; otherwise the readers tell. Sorted by reader. */
    struct fl_measured *tables;
    int table_count;
} fl_lengths;

/* A document that the job cannot take is a failure, or with `on_bad_row` is left out. */
typedef struct fl_length_request {
    const fl_packer *packer;
    fl_source *source;
    const fl_listener *on_bad_row;
    fl_environment *environment;
} fl_length_request;

/* Each of the source's readers has `lists`, and has prepared them. */
FL_NODISCARD fl_status fl_lengths_ask(const fl_length_request *request, fl_lengths *out, fl_error *err);

/* Read every document. Those that a filter drops are left out. */
FL_NODISCARD fl_status fl_lengths_measure(const fl_length_request *request, fl_lengths *out, fl_error *err);

/* Of `count` documents, from a place on. */
void fl_lengths_get(const fl_lengths *self, fl_place first, int64_t count, int64_t *out);

static inline int64_t fl_length_at(const fl_lengths *self, fl_place place)
{
    int64_t length;
    fl_lengths_get(self, place, 1, &length);
    return length;
}

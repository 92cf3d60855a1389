/* A source whose rows are the records of containers. A format adds only how a record becomes a row. */
#pragma once

#include "readers/records/reader.h"

typedef struct fl_record_source fl_record_source;

/* Fill the row's columns. The message of a failure gives only the cause. `state` is the worker's own. */
typedef fl_status (*fl_record_filler)(fl_record_source *self, const fl_record *record, void *state,
                                      fl_context *context, fl_row *row);

/* A format that needs more makes this the first member of its own struct. */
struct fl_record_source {
    fl_source source;          /* The format adds the schema. */
    fl_source_methods methods; /* It may replace some of these, and of the reader's. */
    fl_reader reader;
    const struct fl_def *def;
    fl_record_index *index;
    fl_record_filler fill;
    /* Optional, for a request with `wanted`: a bit for each span that need not be read. */
    uint32_t (*unwanted_spans)(const fl_record_source *self, const fl_request *request);
    size_t state_size;     /* Optional. The state starts zeroed. */
    bool depends_on_place; /* Set it if identity() adds a list with something different for each file. */

    /* For a cache. */
    fl_hash settings;
    atomic_int *verdicts; /* By file. */
};

/* Lists the files, and reads no record. `self` and `container` last as long as the environment's arena. */
FL_NODISCARD fl_status fl_record_source_open(fl_record_source *self, const fl_container *container,
                                             fl_texts patterns, fl_record_filler fill,
                                             fl_environment *environment, fl_error *err);

/* The usual identity(), which covers the files. A format's own adds all else that shapes its rows. */
void fl_record_source_identity(const fl_source *source, fl_identity kind, fl_hash *hash);

/* A filler that gives the payload as the first column, a uint8[-1]. */
FL_NODISCARD fl_status fl_record_fill_bytes(fl_record_source *self, const fl_record *record, void *state,
                                            fl_context *context, fl_row *row);

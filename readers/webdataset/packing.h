/* Why samples lack fields, when the cause lies in how their archive was packed. */
#pragma once

#include <pthread.h>

#include "readers/records/listing.h"

typedef struct fl_packing {
    bool is_known;
    bool is_scattered; /* Some key's members are not adjacent. */
    bool has_links;
    char key[96]; /* The start of that key. */
} fl_packing;

/* Each archive is walked at most once, by whichever thread asks first. */
typedef struct fl_packings {
    fl_environment *environment;
    pthread_mutex_t lock;
    fl_packing *of_file;
} fl_packings;

FL_NODISCARD fl_status fl_packings_init(fl_packings *self, int files, fl_environment *environment,
                                        fl_error *err);

/* What cannot be read of the archive is taken to be well packed. Never FL_ERR_DATA. */
FL_NODISCARD fl_status fl_packing_of(fl_packings *self, const fl_record_file *file, fl_packing *out,
                                     fl_error *err);

/* The cause and the way out, or "". */
fl_phrase fl_packing_advice(const fl_packing *packing);

/* How a new cache gets the rows of an earlier one: by their stamps at once, and the rest as spares. */
#pragma once

#include "cache_server/server.h"

/* What would show whether a cache can give rows to that of this request. False if none could. */
bool inheritance_wants(const server *self, const fl_open_request *request, fl_evidence_wanted *wanted);

/* The cache that has most of the request's rows, going by its evidence; NULL if none has any. */
cache *inheritance_choose(const server *self, const fl_open_request *request);

/* A zeroed one may be freed. */
typedef struct bequest {
    cache *donor; /* Loaded. */
    int64_t rows, spare_count;
    uint64_t *stamps;
    uint32_t *sources; /* For each row, 1 + the donor's card that has its stamp; or 0. */
    struct spare {
        uint64_t content;
        int64_t source;
    } * spares;
} bequest;

/* `file` has each row's stamp. False if it cannot be read, or memory runs out. */
bool bequest_plan(bequest *plan, cache *donor, int64_t rows, int file);

/* The heir is on the donor's shelf, has just been loaded with room for the spares, and has no clients. */
void bequest_carry_out(const bequest *plan, cache *heir);

void bequest_free(bequest *plan);

/* Pass on what the donor's jobs have stored since. Both are loaded, and may be in use. */
void inheritance_top_up(cache *donor, cache *heir);

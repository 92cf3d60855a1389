#include "pipeline/sink/assignment.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define HASH "%016" PRIx64 "%016" PRIx64

/* The first number is the version. */
#define FORMAT                                                                                               \
    "feedline part 1: %" PRId64 " to %" PRId64 ", run %016" PRIx64 ", staged %d, plan " HASH ", job " HASH   \
    ", source " HASH

fl_phrase fl_assignment_print(const fl_assignment *assignment)
{
    const fl_ledger_header *header = &assignment->header;
    return fl_phrase_of(FORMAT, assignment->first, assignment->end, assignment->run, assignment->is_staged,
                        assignment->plan.high, assignment->plan.low, header->job.high, header->job.low,
                        header->source.high, header->source.low);
}

fl_status fl_assignment_parse(const char *text, fl_assignment *out, fl_error *err)
{
    *out = (fl_assignment){ .header.version = FL_LEDGER_VERSION };
    fl_ledger_header *header = &out->header;
    int is_staged = 0;
    // NOLINTNEXTLINE(cert-err34-c): a number out of range is not printed as it was read.
    int fields =
        sscanf(text, FORMAT, &out->first, &out->end, &out->run, &is_staged, &out->plan.high, &out->plan.low,
               &header->job.high, &header->job.low, &header->source.high, &header->source.low);
    out->is_staged = is_staged != 0;
    if (fields > 0 && strcmp(fl_assignment_print(out).text, text) == 0 && out->run != 0 && out->first >= 0 &&
        out->first < out->end)
        return FL_OK;
    return fl_fail(
        err, FL_ERR_USAGE,
        "this is no part that this release has listed; install the same feedline on every machine");
}

/*
 * What a listing has learnt from storage, as bytes without pointers. A snapshot takes them to another
 * process, where the same lister reads them back in the same order, and need not ask storage again.
 * In an environment that is no snapshot's, nothing is given and nothing is noted.
 */
#pragma once

#include <sys/uio.h>

#include "model/environment.h"

/* Saved snapshots hold these numbers. */
typedef enum fl_finding_kind {
    FL_FOUND_TREE = 1,
    FL_FOUND_MATCHES = 2,
    FL_FOUND_STAMPS = 3
} fl_finding_kind;

/* Writes a finding to `out`, which is aligned to 8 bytes, unless that is NULL. Returns its size. */
typedef size_t (*fl_finding_printer)(const void *subject, uint8_t *out);

/* A zeroed one is empty. */
typedef struct fl_findings {
    struct iovec given; /* Those of another process that have not been taken yet. */
    struct fl_finding *first, *last;
} fl_findings;

/* The next that was given, if it is of this kind; otherwise no bytes. They last as long as the listing. */
struct iovec fl_findings_take(fl_environment *listers, fl_finding_kind kind);

/* It is printed only if the snapshot is saved, so `subject` must last as long as the listing. */
FL_NODISCARD fl_status fl_findings_note(fl_environment *listers, fl_finding_kind kind,
                                        fl_finding_printer print, const void *subject, fl_error *err);

/* All that were noted, as an fl_finding_printer would. `out` is zeroed. */
size_t fl_findings_print(const fl_findings *findings, uint8_t *out);

/*
 * A claim is an empty object whose name tells a job and a run of entries. A process puts its own before it
 * looks for others, so of two that clash at least one sees the other. That of a killed process stays until
 * the output is whole, and is passed over by the same job if that is repeatable, and by any with `force`.
 */
#pragma once

#include "writers/bucket/journal.h"

/* Claim the request's entries, or refuse. */
FL_NODISCARD fl_status fl_claim_make(const fl_journal *journal, fl_error *err);

FL_NODISCARD fl_status fl_claim_is_held(const fl_journal *journal, bool *is_held, fl_error *err);

/* A failure if another run has taken this one's place, which only a task or one with no twin need fear. */
FL_NODISCARD fl_status fl_claim_check(const fl_journal *journal, fl_error *err);

/* False also if that cannot be told. */
bool fl_claim_is_alone(const fl_journal *journal);

void fl_claim_remove(const fl_journal *journal, fl_environment *environment);

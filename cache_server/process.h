/* Becoming a well-behaved daemon. */
#pragma once

#include "base/error.h"

/* Shed what the starter passed on: descriptors, working directory, signal mask and a low limit on files. */
void process_clean_up_inheritance(void);

/*
 * Fork, and return in the child, in a session of its own. The parent exits with 0 once the child has called
 * process_release_starter(), and with 1 if the child ends before that.
 */
FL_NODISCARD fl_status process_detach(int *starter, fl_error *err);

/* Let go of the starter's standard streams too, so that one who reads them sees their end. */
void process_release_starter(int starter);

/* When memory runs out, losing the cache is better than losing a trainer. */
void process_offer_to_oom_killer(void);

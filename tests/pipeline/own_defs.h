/* Sources and ops of the kinds that the model must carry, defined as a caller would, and ways to run them. */
#pragma once

#include "pipeline/iterator.h"

/*
 * The job knows these beyond the registry:
 *   numbers: {count, first, bad_every}  int64 `x` counts up from `first`, and `y` is 1000 times that.
 *   drop_multiples: N                   a filter.
 *   add_reversed                        after batch: adds each of two columns to itself reversed, as mixup
 * does. count_up                            x becomes [0, ..., x - 1], a shape that planning cannot know.
 *   add_noise                           adds 1000000 times a random number below 1000000.
 *   wait_for_gate                       holds each row until open_gate().
 */
fl_job *job_with_own_defs(const char *text);
void add_def(fl_job *job, const fl_def *def);
void open_gate(void);

fl_iterator *start(const char *text, int workers);

/* The message of a job that must be refused. */
const char *refusal(const char *text);

/* The next item's first column as "5" or "[0 1 2]", an epoch's end as "|", or a failure as "!". */
const char *next_text(fl_iterator *iterator);

/* The rest of the epoch, as next_text() gives it, with blanks between. To be released with free(). */
char *epoch_text(fl_iterator *iterator);

void expect_epoch(fl_iterator *iterator, const char *expected);

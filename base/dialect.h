/*
 * Messages are written for a job file. For a front end in another language, the library's own words are
 * looked up in one table before any user's text is put among them. fl_use_dialect() chooses the language.
 */
#pragma once

#include "feedline/feedline.h"

/* This thread's. A thread from fl_thread_start() begins with that of its creator. */
fl_dialect fl_current_dialect(void);

/*
 * A string literal in this thread's dialect: fl_advice("set `column`").message. An error's format is
 * translated anyway, so this is only for advice that goes in through a %s.
 */
fl_error fl_advice(const char *literal);

/* Percent-encoding. */
#pragma once

#include "base/arena.h"

/* Escape all but letters, digits, "-._~" and the characters in `kept`. NULL when memory runs out. */
const char *fl_url_encode(fl_arena *arena, const char *text, const char *kept);

/* In place. In a form, as in S3's listings, a plus is a space. False if that would give a zero byte. */
bool fl_url_decode(char *text, bool is_form);

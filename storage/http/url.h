/* The parts of a URL. Those that give text give NULL when memory runs out. */
#pragma once

#include "base/arena.h"

/* Escape all but letters, digits, "-._~" and the characters in `kept`. */
const char *fl_url_encode(fl_arena *arena, const char *text, const char *kept);

/* In place. In a form, as in S3's listings, a plus is a space. False if that would give a zero byte. */
bool fl_url_decode(char *text, bool is_form);

/* Of "https://host:port". */
size_t fl_url_origin_length(const char *url);

bool fl_url_same_origin(const char *a, const char *b);

/* Whether its scheme is http or https. */
bool fl_url_is_web(const char *url);

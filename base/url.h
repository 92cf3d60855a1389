/* The parts of a URL. Those that give text give NULL when memory runs out. */
#pragma once

#include "base/arena.h"

bool fl_is_url(const char *name);

/* Escape all but letters, digits, "-._~" and the characters in `kept`. */
const char *fl_url_encode(fl_arena *arena, const char *text, const char *kept);

/* In place. In a form, as in S3's listings, a plus is a space. False if that would give a zero byte. */
bool fl_url_decode(char *text, bool is_form);

/* Of "https://host:port". */
size_t fl_url_origin_length(const char *url);

bool fl_url_same_origin(const char *a, const char *b);

/* Whether its scheme is http or https. */
bool fl_url_is_web(const char *url);

/* Of the "USER:PASSWORD@" after the scheme, or of "TOKEN@" in a web address. 0 if there is none. */
size_t fl_url_login_length(const char *url);

/* Take the password, and the query of a web address, out of each URL in a message. */
void fl_hide_url_secrets(char *text);

/* The parts of a URL. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

bool fl_is_url(const char *name);

/* Of "https://host:port". */
size_t fl_url_origin_length(const char *url);

bool fl_url_same_origin(const char *a, const char *b);

/* Whether its scheme is http or https. */
bool fl_url_is_web(const char *url);

/* Of the "USER:PASSWORD@" after the scheme, or of "TOKEN@" in a web address. 0 if there is none. */
size_t fl_url_login_length(const char *url);

/* Take the password, and the query of a web address, out of each URL in a message. */
void fl_hide_url_secrets(char *text);

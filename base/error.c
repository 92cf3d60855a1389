#include "base/error.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "base/url.h"

void fl_error_vset(fl_error *err, const char *format, va_list arguments)
{
    if (!err)
        return;
    char raw[sizeof err->message];
    vsnprintf(raw, sizeof raw, fl_advice(format).message, arguments);
    fl_hide_url_secrets(raw);
    fl_escape(err->message, sizeof err->message, raw);
    err->token = 0;
}

void fl_error_set(fl_error *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fl_error_vset(err, format, arguments);
    va_end(arguments);
}

void fl_error_prefix(fl_error *err, const char *format, ...)
{
    if (!err)
        return;
    /* At most half, so that a very long path cannot push the cause out. */
    char place[sizeof err->message / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(place, sizeof place, format, arguments);
    va_end(arguments);
    uint64_t token = err->token;
    fl_error_set(err, "%s: %s", place, err->message);
    err->token = token;
}

const char *fl_strerror(int number)
{
    static _Thread_local char buffer[128];
    return strerror_r(number, buffer, sizeof buffer);
}

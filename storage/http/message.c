#include "storage/http/message.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "storage/retry.h"

enum {
    LONGEST_QUOTA_PAUSE = 60,
    /* Some servers ask for minutes after each 503, and are well again at once. */
    LONGEST_OTHER_PAUSE = 1
};

const char *fl_http_header(const fl_http_reply *reply, const char *name)
{
    for (const char *next = reply->headers; next && *next;) {
        const char *value = next + strlen(next) + 1;
        if (strcasecmp(next, name) == 0)
            return value;
        next = value + strlen(value) + 1;
    }
    return NULL;
}

int64_t fl_http_number(const char *text)
{
    errno = 0;
    int64_t number = text && isdigit((unsigned char)*text) ? strtoll(text, NULL, 10) : -1;
    return errno == 0 ? number : -1;
}

bool fl_http_will_pass(const fl_http_reply *reply)
{
    int code = reply->code;
    if (code != 408 && code != 429 && (code < 500 || code == 501 || code == 505))
        return false;
    const char *quota = fl_http_header(reply, "ratelimit"), *reset = quota ? strstr(quota, "t=") : NULL;
    int64_t seconds = fl_http_number(code == 429 && reset ? reset + 2 : fl_http_header(reply, "retry-after"));
    int64_t longest = code == 429 ? LONGEST_QUOTA_PAUSE : LONGEST_OTHER_PAUSE;
    fl_retry_after(FL_MIN(FL_MAX(seconds, 0), longest) * FL_SECOND);
    return true;
}

bool fl_http_is_header_value(const char *text)
{
    while (*text >= ' ' && *text <= '~')
        text++;
    return !*text;
}

#include "base/url.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

/* As in RFC 3986, but only with the two slashes, since a file's name may have a colon. */
bool fl_is_url(const char *name)
{
    const char *colon = strchr(name, ':');
    if (!colon || strncmp(colon, "://", 3) != 0 || !isalpha((unsigned char)*name))
        return false;
    while (isalnum((unsigned char)*name) || strchr("+-.", *name))
        name++;
    return name == colon;
}

size_t fl_url_origin_length(const char *url)
{
    const char *slashes = strstr(url, "://");
    size_t start = slashes ? (size_t)(slashes - url) + strlen("://") : 0;
    return start + strcspn(url + start, "/?#");
}

bool fl_url_same_origin(const char *a, const char *b)
{
    size_t length = fl_url_origin_length(a);
    return length == fl_url_origin_length(b) && strncasecmp(a, b, length) == 0;
}

bool fl_url_is_web(const char *url)
{
    return strncasecmp(url, "http://", strlen("http://")) == 0 ||
           strncasecmp(url, "https://", strlen("https://")) == 0;
}

size_t fl_url_login_length(const char *url)
{
    const char *start = strstr(url, "://") + strlen("://");
    const char *sign = memrchr(start, '@', strcspn(start, "/?# '"));
    bool is_secret = sign && (fl_url_is_web(url) || memchr(start, ':', (size_t)(sign - start)));
    return is_secret ? (size_t)(sign + 1 - start) : 0;
}

static void drop(char *text, size_t length)
{
    memmove(text, text + length, strlen(text + length) + 1);
}

void fl_hide_url_secrets(char *text)
{
    for (char *slashes = text; (slashes = strstr(slashes, "://")); slashes++) {
        char *url = slashes, *host = slashes + strlen("://");
        while (url > text && isalpha((unsigned char)url[-1]))
            url--;
        size_t login = fl_url_login_length(url);
        if (memchr(host, ':', login))
            drop(host, login);
        char *query = host + strcspn(host, "? '\"");
        if (*query == '?' && fl_url_is_web(url))
            drop(query, strcspn(query, " '\""));
    }
}

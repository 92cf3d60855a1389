#include "base/url.h"

#include <ctype.h>
#include <stdlib.h>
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

const char *fl_url_encode(fl_arena *arena, const char *text, const char *kept)
{
    char *encoded = text ? fl_arena_new(arena, 3 * strlen(text) + 1, 1) : NULL;
    for (char *out = encoded; out && *text; text++) {
        unsigned char byte = (unsigned char)*text;
        if ((byte < 0x80 && isalnum(byte)) || strchr("-._~", byte) || strchr(kept, byte)) {
            *out++ = *text;
        } else {
            *out++ = '%';
            *out++ = "0123456789ABCDEF"[byte >> 4];
            *out++ = "0123456789ABCDEF"[byte & 15];
        }
    }
    return encoded;
}

bool fl_url_decode(char *text, bool is_form)
{
    char *out = text;
    for (; *text; text++, out++) {
        *out = is_form && *text == '+' ? ' ' : *text;
        if (*text == '%' && isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2])) {
            if (!(*out = (char)strtol((char[]){ text[1], text[2], '\0' }, NULL, 16)))
                return false;
            text += 2;
        }
    }
    *out = '\0';
    return true;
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

#include "storage/http/escapes.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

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

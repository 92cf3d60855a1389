#include "base/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"

/* mbrlen() would follow the host program's locale. */
size_t fl_utf8_length(const char *text, size_t available)
{
    const unsigned char *s = (const unsigned char *)text;
    if (s[0] < 0x80)
        return 1;
    size_t length = s[0] < 0xc2 ? 0 : s[0] < 0xe0 ? 2 : s[0] < 0xf0 ? 3 : s[0] < 0xf5 ? 4 : 0;
    uint32_t code = s[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if (i >= available || (s[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (s[i] & 0x3fU);
    }
    static const uint32_t lowest[] = { 0, 0, 0x80, 0x800, 0x10000 };
    return code >= lowest[length] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff) ? length : 0;
}

static size_t printable_length(const unsigned char *s)
{
    bool is_control = s[0] < 0x20 || s[0] == 0x7f || (s[0] == 0xc2 && s[1] < 0xa0);
    return is_control ? 0 : fl_utf8_length((const char *)s, SIZE_MAX);
}

void fl_escape(char *out, size_t capacity, const char *text)
{
    size_t used = 0;
    const unsigned char *next = (const unsigned char *)text;
    while (*next) {
        size_t length = printable_length(next);
        if (used + (length ? length : 4) >= capacity)
            break;
        if (length)
            memcpy(out + used, next, length);
        else
            snprintf(out + used, 5, "\\x%02x", *next);
        used += length ? length : 4;
        next += length ? length : 1;
    }
    out[used] = '\0';
}

fl_phrase fl_phrase_of(const char *format, ...)
{
    fl_phrase phrase;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(phrase.text, sizeof phrase.text, format, arguments);
    va_end(arguments);
    return phrase;
}

fl_phrase fl_size_text(uint64_t bytes)
{
    static const char *const units[] = { "bytes", "KiB", "MiB", "GiB", "TiB", "PiB" };
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 1024 && unit + 1 < FL_COUNT_OF(units); unit++)
        amount /= 1024;
    return fl_phrase_of("%.*f %s", unit ? 1 : 0, amount, bytes == 1 ? "byte" : units[unit]);
}

enum {
    LONGEST_COMPARED = 63
};

static size_t edit_distance(const char *a, const char *b)
{
    size_t a_length = strnlen(a, LONGEST_COMPARED), b_length = strnlen(b, LONGEST_COMPARED);
    size_t row[LONGEST_COMPARED + 1];
    for (size_t j = 0; j <= b_length; j++)
        row[j] = j;
    for (size_t i = 0; i < a_length; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < b_length; j++) {
            size_t replaced = diagonal + (tolower((unsigned char)a[i]) != tolower((unsigned char)b[j]));
            diagonal = row[j + 1];
            row[j + 1] = FL_MIN(replaced, FL_MIN(row[j], row[j + 1]) + 1);
        }
    }
    return row[b_length];
}

fl_phrase fl_number_text(double number, int digits)
{
    fl_phrase phrase = fl_phrase_of("%.*g", digits, number);
    char *comma = strchr(phrase.text, ',');
    if (comma)
        *comma = '.';
    return phrase;
}

void fl_suggestion_offer(fl_suggestion *suggestion, const char *name)
{
    size_t distance = edit_distance(suggestion->typed, name);
    /* "batch" for "batch_size" is a near miss, however many letters are missing. */
    if (strlen(suggestion->typed) >= 3 && strstr(name, suggestion->typed))
        distance = FL_MIN(distance, 2);
    if (!suggestion->best || distance < suggestion->distance) {
        suggestion->best = name;
        suggestion->distance = distance;
    }
    char *known = suggestion->known.text;
    size_t used = strlen(known), room = sizeof suggestion->known.text - 32;
    if (used >= 3 && strcmp(known + used - 3, "...") == 0)
        return;
    snprintf(known + used, sizeof suggestion->known.text - used, "%s%s", used ? ", " : "",
             used + strlen(name) < room ? name : "...");
}

bool fl_suggestion_is_close(const fl_suggestion *suggestion)
{
    return suggestion->best && suggestion->distance <= (strlen(suggestion->typed) < 9 ? 2 : 3);
}

fl_phrase fl_suggestion_text(const fl_suggestion *suggestion)
{
    if (fl_suggestion_is_close(suggestion))
        return fl_phrase_of("did you mean '%.200s'?", suggestion->best);
    return suggestion->best ? fl_phrase_of("choose from: %s", suggestion->known.text)
                            : (fl_phrase){ "there is nothing to choose from" };
}

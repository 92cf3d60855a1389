#include "cli/text.h"

#include <inttypes.h>

/* The bytes of the character at `s`, or 0 if it is malformed. */
static int read_character(const unsigned char *s, uint32_t *code)
{
    static const uint32_t lowest[] = { 0, 0, 0x80, 0x800, 0x10000 };
    int length = s[0] < 0x80 ? 1 : s[0] < 0xc2 ? 0 : s[0] < 0xe0 ? 2 : s[0] < 0xf0 ? 3 : s[0] < 0xf5 ? 4 : 0;
    *code = length == 1 ? s[0] : s[0] & (0x7fU >> length);
    for (int i = 1; i < length; i++) {
        if ((s[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (s[i] & 0x3fU);
    }
    return *code >= lowest[length] && *code <= 0x10ffff && (*code < 0xd800 || *code > 0xdfff) ? length : 0;
}

static bool is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0);
}

int put_escaped(FILE *out, const char *text)
{
    int width = 0;
    for (const unsigned char *next = (const unsigned char *)text; *next;) {
        uint32_t code;
        int length = read_character(next, &code);
        bool is_plain = length > 0 && !is_control(code);
        if (out && is_plain)
            fwrite(next, 1, (size_t)length, out);
        else if (out)
            fprintf(out, "\\x%02x", *next);
        width += is_plain ? 1 : 4;
        next += is_plain ? length : 1;
    }
    return width;
}

int escaped_width(const char *text)
{
    return put_escaped(NULL, text);
}

void put_quoted(FILE *out, const char *text)
{
    fputc('"', out);
    for (const unsigned char *next = (const unsigned char *)text; *next;) {
        uint32_t code;
        int length = read_character(next, &code);
        if (length == 0)
            fprintf(out, "\\\\x%02x", *next);
        else if (is_control(code))
            fprintf(out, "\\u%04" PRIx32, code);
        else
            fprintf(out, "%s%.*s", code == '"' || code == '\\' ? "\\" : "", length, (const char *)next);
        next += length ? length : 1;
    }
    fputc('"', out);
}

bool is_utf8(const char *text)
{
    uint32_t code;
    for (int length; *text; text += length) {
        length = read_character((const unsigned char *)text, &code);
        if (length == 0)
            return false;
    }
    return true;
}

void put_size(FILE *out, int64_t bytes)
{
    const char *unit = "KMGTP";
    double size = (double)bytes / 1024;
    for (; size >= 1024 && unit[1]; unit++)
        size /= 1024;
    if (bytes < 1024)
        fprintf(out, "%" PRId64 " byte%s", bytes, plural(bytes));
    else
        fprintf(out, "%.1f %ciB", size, *unit);
}

const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

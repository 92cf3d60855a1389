#include "formats/python_literal.h"

#include <stdlib.h>
#include <string.h>

#include <utf8proc.h>

#define BLANKS " \t\r\n"

typedef struct parser {
    const char *next;
    bool is_utf8;
    fl_arena *arena;
} parser;

static bool take(parser *self, char wanted)
{
    self->next += strspn(self->next, BLANKS);
    bool is_there = *self->next == wanted;
    self->next += is_there;
    return is_there;
}

/* The character that follows a backslash at `*at`, which is left on its last byte. 0 if it is malformed. */
static int32_t read_escape(const char **at)
{
    char letter = *++*at, digits[9] = "";
    size_t count = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    if (count == 0)
        return letter == 'n' ? '\n' : letter == 't' ? '\t' : letter == 'r' ? '\r' : (unsigned char)letter;
    if (strspn(*at + 1, "0123456789abcdefABCDEF") < count)
        return 0;
    memcpy(digits, *at + 1, count);
    *at += count;
    return (int32_t)strtoul(digits, NULL, 16);
}

static const char *read_text(parser *self)
{
    const char *at = self->next + 1, *end = at;
    while (*end && *end != *self->next)
        end += 1 + (end[0] == '\\' && end[1]);
    /* A byte of Latin-1 becomes two. */
    uint8_t *text = *end ? fl_arena_new(self->arena, (size_t)(end - at) + 1, 2) : NULL;
    for (uint8_t *out = text; out && at < end; at++) {
        if (self->is_utf8 && *at != '\\') {
            *out++ = (uint8_t)*at;
            continue;
        }
        int32_t code = *at == '\\' ? read_escape(&at) : (unsigned char)*at;
        if (code == 0 || !utf8proc_codepoint_valid(code))
            return NULL;
        out += utf8proc_encode_char(code, out);
    }
    self->next = end + (text != NULL);
    return (const char *)text;
}

static const fl_value *read_value(parser *self, fl_value *parent, const char *key, int depth);

static bool read_items(parser *self, fl_value *value, char closer, int depth)
{
    while (!take(self, closer)) {
        const fl_value *key = closer == '}' ? read_value(self, NULL, NULL, depth) : NULL;
        if (closer == '}' && !(key && key->kind == FL_VALUE_QUOTED && take(self, ':')))
            return false;
        if (!read_value(self, value, key ? key->text : NULL, depth))
            return false;
        if (!take(self, ','))
            return take(self, closer);
    }
    return true;
}

static const fl_value *read_value(parser *self, fl_value *parent, const char *key, int depth)
{
    const char *closer = take(self, '{') ? "}" : take(self, '[') ? "]" : take(self, '(') ? ")" : NULL;
    fl_value *value =
        depth < FL_MAX_DOCUMENT_DEPTH ? fl_value_add(self->arena, parent, key, FL_VALUE_PLAIN) : NULL;
    if (value && closer) {
        value->kind = *closer == '}' ? FL_VALUE_MAP : FL_VALUE_LIST;
        value->text = closer;
        return read_items(self, value, *closer, depth + 1) ? value : NULL;
    }
    if (!value)
        return NULL;
    /* Python 2 wrote a u before text, and an L after a long integer. */
    self->next += self->next[0] == 'u' && (self->next[1] == '\'' || self->next[1] == '"');
    size_t length = strcspn(self->next, BLANKS ",:)]}");
    if (*self->next == '\'' || *self->next == '"') {
        value->kind = FL_VALUE_QUOTED;
        value->text = read_text(self);
    } else if (length > 0) {
        value->text = fl_arena_text(self->arena, self->next, length - (self->next[length - 1] == 'L'));
        self->next += length;
    }
    return value->text ? value : NULL;
}

const fl_value *fl_python_literal(const char *text, bool is_utf8, fl_arena *arena)
{
    parser self = { text, is_utf8, arena };
    const fl_value *value = read_value(&self, NULL, NULL, 0);
    return value && take(&self, '\0') ? value : NULL;
}

#include "formats/json.h"

#include <locale.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "formats/json_memory.h"

typedef struct parser {
    fl_json_memory memory;
    yajl_handle yajl;
    fl_span text;          /* What YAJL reads. */
    const uint8_t *origin; /* What the tree points into: the same, but for NaN and Infinity. */
    const char *fault;
    fl_span key;
    size_t values;
    int depth;
    fl_json *open[FL_JSON_MOST_DEPTH + 1], **next[FL_JSON_MOST_DEPTH + 1];
    fl_json *root;
} parser;

/* YAJL points into its input where it can, and otherwise into a buffer that it uses again. */
static fl_span kept(parser *self, const void *bytes, size_t size)
{
    uintptr_t offset = (uintptr_t)bytes - (uintptr_t)self->text.next;
    const uint8_t *start =
        offset < fl_span_size(self->text)
            ? self->origin + offset
            : fl_json_checked(&self->memory, fl_arena_text(self->memory.arena, bytes, size));
    return (fl_span){ start, start + size };
}

static fl_json *add(parser *self, fl_json_kind kind, fl_span text)
{
    if (++self->values > FL_JSON_MOST_VALUES) {
        self->fault = "it has more than 4,000,000 values";
        return NULL;
    }
    fl_json *value = fl_json_checked(&self->memory, fl_arena_new(self->memory.arena, 1, sizeof *value));
    *value = (fl_json){ kind, .key = self->key, .text = text };
    *self->next[self->depth] = value;
    self->next[self->depth] = &value->next;
    if (self->depth > 0)
        self->open[self->depth]->count++;
    return value;
}

static fl_span literal(const char *text)
{
    return (fl_span){ (const uint8_t *)text, (const uint8_t *)text + strlen(text) };
}

static int on_null(void *self)
{
    return add(self, FL_JSON_NULL, literal("null")) != NULL;
}

static int on_bool(void *self, int truth)
{
    return add(self, FL_JSON_BOOL, literal(truth ? "true" : "false")) != NULL;
}

static int on_number(void *self, const char *text, size_t size)
{
    bool is_whole = true;
    for (size_t i = 0; i < size; i++)
        is_whole &= text[i] != '.' && (text[i] | 0x20) != 'e';
    return add(self, is_whole ? FL_JSON_INTEGER : FL_JSON_FLOAT, kept(self, text, size)) != NULL;
}

static int on_string(void *self, const unsigned char *text, size_t size)
{
    return add(self, FL_JSON_STRING, kept(self, text, size)) != NULL;
}

static int on_key(void *self, const unsigned char *text, size_t size)
{
    ((parser *)self)->key = kept(self, text, size);
    return true;
}

static const uint8_t *position(const parser *self)
{
    return self->origin + yajl_get_bytes_consumed(self->yajl);
}

static int begin(parser *self, fl_json_kind kind)
{
    if (self->depth == FL_JSON_MOST_DEPTH) {
        self->fault = "it is nested more than 64 levels deep";
        return false;
    }
    fl_json *value = add(self, kind, (fl_span){ position(self) - 1, position(self) });
    if (value) {
        self->open[++self->depth] = value;
        self->next[self->depth] = &value->first;
    }
    return value != NULL;
}

static int on_object(void *self)
{
    return begin(self, FL_JSON_OBJECT);
}

static int on_list(void *self)
{
    return begin(self, FL_JSON_LIST);
}

static int on_end(void *context)
{
    parser *self = context;
    self->open[self->depth--]->text.end = position(self);
    return true;
}

static fl_status run(parser *self, fl_error *err)
{
    static const yajl_callbacks callbacks = { on_null,   on_bool, NULL,   NULL,    on_number, on_string,
                                              on_object, on_key,  on_end, on_list, on_end };
    if (setjmp(self->memory.exhausted))
        return fl_fail_memory(err);
    self->fault = NULL;
    self->key = (fl_span){ 0 };
    self->values = 0;
    self->depth = 0;
    self->next[0] = &self->root;
    self->yajl = fl_json_parser(&self->memory, &callbacks, self);
    yajl_status result = yajl_parse(self->yajl, self->text.next, fl_span_size(self->text));
    size_t offset = yajl_get_bytes_consumed(self->yajl);
    if (result == yajl_status_ok && yajl_complete_parse(self->yajl) == yajl_status_ok)
        return FL_OK;
    if (self->fault)
        return fl_fail(err, FL_ERR_DATA, "the JSON is beyond a limit: %s", self->fault);
    return fl_json_fail(self->yajl, offset, err);
}

/* Put numbers of the same length in the place of NaN and Infinity. False if there is neither. */
static bool disguise_constants(uint8_t *text, size_t size)
{
    static const char *const spellings[][2] = { { "NaN", "0e0" }, { "Infinity", "0e000000" } };
    bool is_in_string = false, has_any = false;
    for (size_t at = 0; at < size; at++) {
        if (is_in_string && text[at] == '\\')
            at++;
        else if (text[at] == '"')
            is_in_string = !is_in_string;
        for (size_t i = 0; !is_in_string && at > 0 && i < FL_COUNT_OF(spellings); i++) {
            size_t length = strlen(spellings[i][0]);
            bool stands_alone = at + length < size && memcmp(text + at, spellings[i][0], length) == 0 &&
                                strchr(" \t\r\n:,[-", text[at - 1]) &&
                                strchr(" \t\r\n,]}", text[at + length]);
            if (stands_alone)
                memcpy(text + at, spellings[i][1], length);
            has_any |= stands_alone;
        }
    }
    return has_any;
}

fl_span fl_without_bom(fl_span text)
{
    if (fl_span_size(text) >= 3 && memcmp(text.next, "\xef\xbb\xbf", 3) == 0)
        text.next += 3;
    return text;
}

fl_status fl_json_parse(fl_span text, fl_arena *arena, const fl_json **out, fl_error *err)
{
    parser self;
    self.memory.arena = arena;
    self.text = text = fl_without_bom(text);
    self.origin = text.next;
    self.root = NULL;
    size_t size = fl_span_size(text);
    fl_status status = run(&self, err);
    if (status == FL_ERR_DATA && !self.fault) {
        uint8_t *copy = (uint8_t *)fl_arena_text(arena, (const char *)text.next, size);
        if (!copy)
            return fl_fail_memory(err);
        self.text = (fl_span){ copy, copy + size };
        status = disguise_constants(copy, size) ? run(&self, err) : status;
    }
    *out = self.root;
    return status;
}

const fl_json *fl_json_find(const fl_json *object, const char *path)
{
    const fl_json *found = NULL;
    size_t length = strlen(path);
    for (const fl_json *value = object && object->kind == FL_JSON_OBJECT ? object->first : NULL; value;
         value = value->next) {
        size_t size = fl_span_size(value->key);
        if (size > length || (size < length && path[size] != '.') || memcmp(value->key.next, path, size) != 0)
            continue;
        const fl_json *inner = size == length ? value : fl_json_find(value, path + size + 1);
        found = inner ? inner : found;
    }
    return found;
}

bool fl_json_integer(fl_span text, bool *is_negative, uint64_t *magnitude)
{
    *is_negative = text.next < text.end && *text.next == '-';
    text.next += *is_negative;
    bool fits = text.next < text.end;
    for (*magnitude = 0; fits && text.next < text.end; text.next++)
        fits = *text.next >= '0' && *text.next <= '9' && !__builtin_mul_overflow(*magnitude, 10, magnitude) &&
               !__builtin_add_overflow(*magnitude, *text.next - '0', magnitude);
    return fits;
}

/* Up to 15 digits and their power of ten are both exact, so one division rounds as strtod() would. */
static bool read_short_decimal(fl_span text, double *out)
{
    static const double powers[] = { 1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6, 1e7,
                                     1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14 };
    if (fl_span_size(text) == 0 || fl_span_size(text) > FL_COUNT_OF(powers))
        return false;
    bool is_negative = *text.next == '-';
    const uint8_t *point = NULL;
    int64_t digits = 0;
    for (const uint8_t *at = text.next + is_negative; at < text.end; at++) {
        if (*at >= '0' && *at <= '9')
            digits = digits * 10 + (*at - '0');
        else if (*at == '.' && !point)
            point = at;
        else
            return false;
    }
    double magnitude = (double)digits / powers[point ? text.end - point - 1 : 0];
    *out = is_negative ? -magnitude : magnitude;
    return true;
}

bool fl_json_float(const fl_json *number, fl_arena *scratch, double *out)
{
    if (read_short_decimal(number->text, out))
        return true;
    /* The host program may have chosen a locale with a decimal comma. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    const char *text = fl_arena_text(scratch, (const char *)number->text.next, fl_span_size(number->text));
    if (plain && text)
        *out = strtod_l(text, NULL, plain);
    if (plain)
        freelocale(plain);
    return plain && text;
}

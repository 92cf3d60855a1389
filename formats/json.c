#include "formats/json.h"

#include <locale.h>
#include <setjmp.h>
#include <stdlib.h>

#include <yajl/yajl_parse.h>

#include "base/numbers.h"

typedef struct parser {
    fl_arena *arena;
    yajl_handle yajl;
    fl_span text;          /* What YAJL reads. */
    const uint8_t *origin; /* What the tree points into: the same, but for NaN and Infinity. */
    const char *fault;
    fl_span key;
    size_t values;
    int depth;
    fl_json *open[FL_JSON_MOST_DEPTH + 1], **next[FL_JSON_MOST_DEPTH + 1];
    fl_json *root;
    jmp_buf out_of_memory;
} parser;

/* YAJL does not check its allocations. All that it holds is in the arena, so it can be left at any point. */
static void *checked(parser *self, void *block)
{
    if (!block)
        longjmp(self->out_of_memory, 1);
    return block;
}

static void *allocate(void *context, size_t size)
{
    parser *self = context;
    size_t *block = checked(self, fl_arena_alloc(self->arena, 2 * sizeof size + size));
    block[1] = size;
    return block + 2;
}

static void *reallocate(void *context, void *old, size_t size)
{
    void *block = allocate(context, size);
    return old ? memcpy(block, old, FL_MIN(((size_t *)old)[-1], size)) : block;
}

static void release(void *context, void *block)
{
}

/* YAJL points into its input where it can, and otherwise into a buffer that it uses again. */
static fl_span kept(parser *self, const void *bytes, size_t size)
{
    uintptr_t offset = (uintptr_t)bytes - (uintptr_t)self->text.next;
    const uint8_t *start = offset < fl_span_size(self->text)
                               ? self->origin + offset
                               : checked(self, fl_arena_text(self->arena, bytes, size));
    return (fl_span){ start, start + size };
}

static fl_json *add(parser *self, fl_json_kind kind, fl_span text)
{
    if (++self->values > FL_JSON_MOST_VALUES) {
        self->fault = "it has more than 4,000,000 values";
        return NULL;
    }
    fl_json *value = checked(self, fl_arena_new(self->arena, 1, sizeof *value));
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
    if (setjmp(self->out_of_memory))
        return fl_fail_memory(err);
    self->fault = NULL;
    self->key = (fl_span){ 0 };
    self->values = 0;
    self->depth = 0;
    self->next[0] = &self->root;
    self->yajl = yajl_alloc(&callbacks, &(yajl_alloc_funcs){ allocate, reallocate, release, self }, self);
    yajl_status result = yajl_parse(self->yajl, self->text.next, fl_span_size(self->text));
    size_t offset = yajl_get_bytes_consumed(self->yajl);
    if (result == yajl_status_ok && yajl_complete_parse(self->yajl) == yajl_status_ok)
        return FL_OK;
    if (self->fault)
        return fl_fail(err, FL_ERR_DATA, "the JSON is beyond a limit: %s", self->fault);
    const char *cause = (const char *)yajl_get_error(self->yajl, false, NULL, 0);
    return fl_fail(err, FL_ERR_DATA, "it is not JSON in UTF-8, near byte %zu (%.*s)", offset,
                   (int)strcspn(cause, "\n"), cause);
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
    self.arena = arena;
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

bool fl_json_float(const fl_json *number, fl_arena *scratch, double *out)
{
    /* The host program may have chosen a locale with a decimal comma. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    const char *text = fl_arena_text(scratch, (const char *)number->text.next, fl_span_size(number->text));
    if (plain && text)
        *out = strtod_l(text, NULL, plain);
    if (plain)
        freelocale(plain);
    return plain && text;
}

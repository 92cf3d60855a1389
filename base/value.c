#include "base/value.h"

#include <errno.h>
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

fl_value *fl_value_get(const fl_value *map, const char *key)
{
    if (!map || map->kind != FL_VALUE_MAP)
        return NULL;
    fl_value *child = map->first;
    while (child && strcmp(child->key, key) != 0)
        child = child->next;
    return child;
}

static bool is_plain(const fl_value *value)
{
    return value && value->kind == FL_VALUE_PLAIN;
}

bool fl_value_as_int(const fl_value *value, int64_t *out)
{
    if (!is_plain(value))
        return false;
    char *end;
    errno = 0;
    *out = strtoll(value->text, &end, 10);
    return errno == 0 && end != value->text && *end == '\0';
}

bool fl_value_as_float(const fl_value *value, double *out)
{
    if (!is_plain(value))
        return false;
    /* The host program may have chosen a locale with a decimal comma. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return false;
    char *end;
    *out = strtod_l(value->text, &end, plain);
    freelocale(plain);
    return end != value->text && *end == '\0' && isfinite(*out);
}

bool fl_value_as_bool(const fl_value *value, bool *out)
{
    static const char *const words[] = { "false", "true", "no", "yes", "off", "on" };
    for (size_t i = 0; is_plain(value) && i < sizeof words / sizeof *words; i++) {
        if (strcasecmp(value->text, words[i]) == 0) {
            *out = i % 2;
            return true;
        }
    }
    return false;
}

fl_phrase fl_value_summary(const fl_value *value)
{
    if (fl_value_is_scalar(value))
        return fl_phrase_of("%s'%.200s'", is_plain(value) ? "" : "the quoted text ", value->text);
    if (value->kind == FL_VALUE_LIST)
        return fl_phrase_of("a list of %d", value->count);
    return fl_phrase_of(value->kind == FL_VALUE_MAP ? "a mapping" : "nothing");
}

fl_value *fl_value_add(fl_arena *arena, fl_value *parent, const char *key, fl_value_kind kind)
{
    fl_value *value = fl_arena_new(arena, 1, sizeof *value);
    if (!value)
        return NULL;
    *value = (fl_value){ .kind = kind, .key = key };
    if (parent) {
        *(parent->last ? &parent->last->next : &parent->first) = value;
        parent->last = value;
        parent->count++;
    }
    return value;
}

static fl_value *add_scalar(fl_arena *arena, fl_value *parent, const char *key, fl_value_kind kind,
                            const char *text)
{
    fl_value *value = text ? fl_value_add(arena, parent, key, kind) : NULL;
    if (value)
        value->text = text;
    return value;
}

fl_value *fl_value_add_text(fl_arena *arena, fl_value *parent, const char *key, const char *text)
{
    if (!text)
        return fl_value_add(arena, parent, key, FL_VALUE_NULL);
    return add_scalar(arena, parent, key, FL_VALUE_QUOTED, fl_arena_text(arena, text, strlen(text)));
}

fl_value *fl_value_add_int(fl_arena *arena, fl_value *parent, const char *key, int64_t number)
{
    return add_scalar(arena, parent, key, FL_VALUE_PLAIN, fl_arena_printf(arena, "%" PRId64, number));
}

fl_value *fl_value_add_bool(fl_arena *arena, fl_value *parent, const char *key, bool truth)
{
    return add_scalar(arena, parent, key, FL_VALUE_PLAIN, truth ? "true" : "false");
}

fl_value *fl_value_add_float(fl_arena *arena, fl_value *parent, const char *key, double number, int digits)
{
    if (!isfinite(number))
        return fl_value_add(arena, parent, key, FL_VALUE_NULL);
    return add_scalar(arena, parent, key, FL_VALUE_PLAIN,
                      fl_arena_printf(arena, "%s", fl_number_text(number, digits).text));
}

fl_value *fl_value_add_copy(fl_arena *arena, fl_value *parent, const char *key, const fl_value *original)
{
    fl_value *copy = fl_value_add(arena, parent, key, original->kind);
    if (!copy)
        return NULL;
    copy->line = original->line;
    if (original->text)
        copy->text = fl_arena_text(arena, original->text, strlen(original->text));
    FL_EACH (child, original)
        fl_value_add_copy(arena, copy,
                          child->key ? fl_arena_text(arena, child->key, strlen(child->key)) : NULL, child);
    return arena->failed ? NULL : copy;
}

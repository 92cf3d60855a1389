/* Jobs and reports as trees of values. When memory runs out the command exits, so nothing here fails. */
#pragma once

#include "base/value.h"

/* It lasts until the process ends. */
extern fl_arena memory;

/* `pointer`, unless a failed allocation has made it NULL. */
void *checked(void *pointer) __attribute__((returns_nonnull));

#define allocate(count, size) checked(fl_arena_new(&memory, count, size))
#define format_text(...) ((const char *)checked(fl_arena_printf(&memory, __VA_ARGS__)))
#define APPEND(array, count, ...)                                                                            \
    ((array) = checked(fl_arena_grow(&memory, array, count, sizeof *(array))),                               \
     (array)[(count)++] = (__VA_ARGS__))

/* As fl_value_add() and its like. */
#define add_map(parent, key) ((fl_value *)checked(fl_value_add(&memory, parent, key, FL_VALUE_MAP)))
#define add_list(parent, key) ((fl_value *)checked(fl_value_add(&memory, parent, key, FL_VALUE_LIST)))
#define add_text(parent, key, text) checked(fl_value_add_text(&memory, parent, key, text))
#define add_int(parent, key, number) checked(fl_value_add_int(&memory, parent, key, (int64_t)(number)))
#define add_float(parent, key, number, digits)                                                               \
    checked(fl_value_add_float(&memory, parent, key, number, digits))
#define add_bool(parent, key, truth) checked(fl_value_add_bool(&memory, parent, key, truth))
#define add_copy(parent, key, value) ((fl_value *)checked(fl_value_add_copy(&memory, parent, key, value)))

#define of_text(text) add_text(NULL, NULL, text)
#define of_int(number) add_int(NULL, NULL, number)
#define of_bool(truth) add_bool(NULL, NULL, truth)

/*
 * Append the entries of a YAML list or map to `parent`, which is returned. Each `$` stands for the next of
 * the values that follow, and is left out if that is NULL: extend(stages, "[{resize: {size: $}}]",
 * of_int(256)).
 */
#define extend(parent, form, ...) extend_with(parent, form, (const fl_value *[]){ NULL, __VA_ARGS__ } + 1)
fl_value *extend_with(fl_value *parent, const char *form, const fl_value *const *values);

/* The same for a new list or map. */
#define value_of(...) extend(NULL, __VA_ARGS__)

/* Releases `json`, which came from the library. */
fl_value *take_json(char *json);
const char *to_json(const fl_value *value);

/* A missing field reads as null: a value with no text and no entries. */
const fl_value *field(const fl_value *map, const char *key);
const fl_value *item(const fl_value *list, int64_t index);

/* For null these give "", -1, 0 and false. */
const char *text_field(const fl_value *map, const char *key);
int64_t int_field(const fl_value *map, const char *key);
double float_field(const fl_value *map, const char *key);
bool bool_field(const fl_value *map, const char *key);

/* A scalar as it is, and a list as its items with `separator` between them. */
void print_joined(const fl_value *value, const char *separator);

/* Users' text, safe to print: see fl_escape(). */
const char *escaped(const char *text);

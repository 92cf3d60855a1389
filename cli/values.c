#include "cli/values.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/messages.h"

static const fl_value null;

fl_arena memory;

/* Workers may be running, so no exit handler may. */
static void require(fl_status status, const fl_error *err)
{
    if (status != FL_OK)
        _exit(report_status(status, err));
}

void *checked(void *pointer)
{
    static const fl_error no_memory = { "out of memory" };
    if (!pointer)
        _exit(report_status(FL_ERR_NO_MEMORY, &no_memory));
    return pointer;
}

static void fill(fl_value *parent, const fl_value *form, const fl_value *const **values)
{
    FL_EACH (entry, form) {
        const fl_value *value = entry->text && strcmp(entry->text, "$") == 0 ? *(*values)++ : entry;
        if (entry->first)
            fill(checked(fl_value_add(&memory, parent, entry->key, entry->kind)), entry, values);
        else if (value)
            add_copy(parent, entry->key, value);
    }
}

fl_value *extend_with(fl_value *parent, const char *form, const fl_value *const *values)
{
    fl_error err;
    fl_value *parsed;
    require(fl_value_parse(&memory, form, form, strlen(form), &parsed, &err), &err);
    parent = parent ? parent : checked(fl_value_add(&memory, NULL, NULL, parsed->kind));
    fill(parent, parsed, &values);
    return parent;
}

fl_value *take_json(char *json)
{
    fl_error err;
    fl_value *root;
    require(fl_value_from_json(&memory, json, &root, &err), &err);
    free(json);
    return root;
}

const char *to_json(const fl_value *value)
{
    fl_error err;
    char *json;
    require(fl_value_to_exact_json(&memory, value, &json, &err), &err);
    require(fl_arena_on_free(&memory, free, json, &err), &err);
    return json;
}

const fl_value *field(const fl_value *map, const char *key)
{
    const fl_value *value = fl_value_get(map, key);
    return value ? value : &null;
}

const fl_value *item(const fl_value *list, int64_t index)
{
    FL_EACH (one, list)
        if (index-- == 0)
            return one;
    return &null;
}

const char *text_field(const fl_value *map, const char *key)
{
    const char *text = field(map, key)->text;
    return text ? text : "";
}

int64_t int_field(const fl_value *map, const char *key)
{
    int64_t number;
    return fl_value_as_int(field(map, key), &number) ? number : -1;
}

double float_field(const fl_value *map, const char *key)
{
    return strtod(text_field(map, key), NULL);
}

bool bool_field(const fl_value *map, const char *key)
{
    return strcmp(text_field(map, key), "true") == 0;
}

void print_joined(const fl_value *value, const char *separator)
{
    fputs(value->text ? value->text : "", stdout);
    FL_EACH (one, value)
        printf("%s%s", one->text ? one->text : "null", one->next ? separator : "");
}

const char *escaped(const char *text)
{
    size_t capacity = strlen("\\xNN") * strlen(text) + 1;
    char *copy = checked(malloc(capacity));
    fl_escape(copy, capacity, text);
    text = strcmp(copy, text) == 0 ? text : format_text("%s", copy);
    free(copy);
    return text;
}

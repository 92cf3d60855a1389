/* Reading the JSON that the library describes things in. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <libfyaml.h>

typedef struct fy_node json;

#define JSON_EACH(item, list)                                                                                \
    for (void *item##_position = NULL, *(item); ((item) = fy_node_sequence_iterate(list, &item##_position));)

/* Parse `text`, call `print` on it and free it. Returns an exit status: that of `print`, if it ran. */
int json_print_with(char *text, int (*print)(json *root, const void *argument), const void *argument);

json *json_get(json *object, const char *key);
const char *json_text(json *object, const char *key);

/* -1 for null. */
int64_t json_count(json *object, const char *key);
bool json_is_true(json *object, const char *key);

/* A scalar as it is, and a list as its items with `separator` between them. */
void json_print_joined(json *value, const char *separator);

/* One line of JSON, to be freed. */
char *json_to_text(json *value);

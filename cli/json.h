/* Reading the JSON that the library describes things in. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <libfyaml.h>

#include "feedline/feedline.h"

typedef struct fy_node json;

#define JSON_EACH(item, list)                                                                                \
    for (void *item##_position = NULL, *(item); ((item) = fy_node_sequence_iterate(list, &item##_position));)

/* Takes over `text`, which came from the library. */
json *json_parse(char *text);
void json_free(json *root);

/* `describe` is fl_job_to_json or fl_job_describe. `*out` is NULL on failure. */
fl_status json_of_job(fl_status (*describe)(const fl_job *, char **, fl_error *), const fl_job *job,
                      json **out, fl_error *err);

json *json_get(json *object, const char *key);
const char *json_text(json *object, const char *key);

/* The NAME of `{NAME: PARAMETERS}`. */
const char *json_first_key(json *object);

/* -1 for null. */
int64_t json_count(json *object, const char *key);
bool json_is_true(json *object, const char *key);

/* A scalar as it is, and a list as its items with `separator` between them. */
void json_print_joined(json *value, const char *separator);

/* One line of JSON, to be freed. */
char *json_to_text(json *value);

#include "cli/json.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/memory.h"

json *json_parse(char *text)
{
    const struct fy_parse_cfg strict = { .flags = FYPCF_JSON_FORCE };
    return fy_document_root(checked(fy_document_build_from_malloc_string(&strict, text, FY_NT)));
}

void json_free(json *root)
{
    if (root)
        fy_document_destroy(fy_node_document(root));
}

fl_status json_of_job(fl_status (*describe)(const fl_job *, char **, fl_error *), const fl_job *job,
                      json **out, fl_error *err)
{
    char *text;
    fl_status status = describe(job, &text, err);
    *out = status == FL_OK ? json_parse(text) : NULL;
    return status;
}

json *json_get(json *object, const char *key)
{
    return fy_node_mapping_lookup_value_by_simple_key(object, key, FY_NT);
}

const char *json_text(json *object, const char *key)
{
    const char *text = fy_node_get_scalar0(json_get(object, key));
    return text ? text : "";
}

const char *json_first_key(json *object)
{
    return fy_node_get_scalar0(fy_node_pair_key(fy_node_mapping_get_by_index(object, 0)));
}

int64_t json_count(json *object, const char *key)
{
    const char *text = json_text(object, key);
    return strcmp(text, "null") == 0 ? -1 : strtoll(text, NULL, 10);
}

bool json_is_true(json *object, const char *key)
{
    return strcmp(json_text(object, key), "true") == 0;
}

void json_print_joined(json *value, const char *separator)
{
    if (fy_node_is_scalar(value)) {
        fputs(fy_node_get_scalar0(value), stdout);
        return;
    }
    const char *before = "";
    JSON_EACH (item, value) {
        printf("%s%s", before, fy_node_get_scalar0(item));
        before = separator;
    }
}

char *json_to_text(json *value)
{
    return checked(fy_emit_node_to_string(value, FYECF_MODE_JSON_ONELINE | FYECF_WIDTH_INF));
}

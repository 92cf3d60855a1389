#include "cli/json.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/memory.h"

int json_print_with(char *text, int (*print)(json *root, const void *argument), const void *argument)
{
    struct fy_document *document =
        fy_document_build_from_string(&(struct fy_parse_cfg){ .flags = FYPCF_JSON_FORCE }, text, FY_NT);
    int status = document ? print(fy_document_root(document), argument) : EXIT_FAILED;
    fy_document_destroy(document);
    free(text);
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

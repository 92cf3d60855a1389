/* Values to JSON text. */
#include <stdlib.h>
#include <string.h>

#include <libfyaml.h>

#include "core/value.h"

/* JSON cannot carry bytes that are not UTF-8, and its readers print what they get. */
static struct fy_node *quoted_node(struct fy_document *document, const char *text)
{
    size_t capacity = 4 * strlen(text) + 1;
    char *escaped = malloc(capacity);
    if (!escaped)
        return NULL;
    fl_escape(escaped, capacity, text);
    struct fy_node *node = fy_node_create_scalar_copy(document, escaped, FY_NT);
    free(escaped);
    /* The tag keeps text such as "12" or "true" from coming out as a number or a truth value. */
    if (node && fy_node_set_tag(node, "!!str", FY_NT) != 0) {
        fy_node_free(node);
        return NULL;
    }
    return node;
}

static struct fy_node *to_node(struct fy_document *document, const fl_value *value)
{
    if (value->kind == FL_VALUE_QUOTED)
        return quoted_node(document, value->text);
    if (value->kind == FL_VALUE_PLAIN || value->kind == FL_VALUE_NULL)
        return fy_node_create_scalar(document, value->text ? value->text : "null", FY_NT);
    bool is_map = value->kind == FL_VALUE_MAP;
    struct fy_node *node = is_map ? fy_node_create_mapping(document) : fy_node_create_sequence(document);
    for (const fl_value *child = value->first; node && child; child = child->next) {
        struct fy_node *item = to_node(document, child);
        struct fy_node *key = is_map ? quoted_node(document, child->key) : NULL;
        if (!item || (is_map ? !key || fy_node_mapping_append(node, key, item)
                             : fy_node_sequence_append(node, item))) {
            fy_node_free(item);
            fy_node_free(key);
            fy_node_free(node);
            return NULL;
        }
    }
    return node;
}

fl_status fl_value_to_json(const fl_arena *arena, const fl_value *value, char **json, fl_error *err)
{
    *json = NULL;
    struct fy_document *document = arena->failed ? NULL : fy_document_create(NULL);
    struct fy_node *root = document ? to_node(document, value) : NULL;
    if (root && fy_document_set_root(document, root) == 0)
        *json = fy_emit_node_to_string(root, FYECF_MODE_JSON_ONELINE | FYECF_WIDTH_INF | FYECF_STRIP_TAGS);
    fy_document_destroy(document);
    return *json ? FL_OK : fl_fail_memory(err);
}

/* Values to JSON text. libfyaml would take text for plain YAML, and drop the blanks around it. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "base/value.h"

/* Without `text`, it only measures. */
typedef struct output {
    char *text;
    size_t length;
    bool keeps_controls;
} output;

static void put(output *out, const char *text)
{
    if (out->text)
        stpcpy(out->text + out->length, text);
    out->length += strlen(text);
}

static void put_quoted(output *out, const char *text)
{
    put(out, "\"");
    for (size_t length; *text; text += length) {
        char character[5] = "", escaped[4 * sizeof character];
        length = FL_MAX(fl_utf8_length(text, SIZE_MAX), 1);
        fl_escape(escaped, sizeof escaped, memcpy(character, text, length));
        bool is_control = strcmp(escaped, character) != 0 && fl_utf8_length(text, SIZE_MAX) > 0;
        if (is_control && out->keeps_controls) {
            /* In UTF-8 the last byte of a control character is its code. */
            snprintf(escaped, sizeof escaped, "\\u%04x", (unsigned char)character[length - 1]);
            put(out, escaped);
            continue;
        }
        for (const char *next = escaped; *next; next++) {
            put(out, *next == '"' || *next == '\\' ? "\\" : "");
            put(out, (char[]){ *next, '\0' });
        }
    }
    put(out, "\"");
}

/* A plain value is a number that feedline printed, a truth value, or a word from a parameter's default. */
static bool is_literal(const char *text)
{
    bool is_number = isdigit((unsigned char)text[*text == '-']) && !text[strspn(text, "0123456789+-.e")];
    return is_number || strcmp(text, "true") == 0 || strcmp(text, "false") == 0;
}

static void put_value(output *out, const fl_value *value)
{
    bool is_map = value->kind == FL_VALUE_MAP;
    if (is_map || value->kind == FL_VALUE_LIST) {
        put(out, is_map ? "{" : "[");
        FL_EACH (child, value) {
            if (is_map) {
                put_quoted(out, child->key);
                put(out, ": ");
            }
            put_value(out, child);
            put(out, child->next ? ", " : "");
        }
        put(out, is_map ? "}" : "]");
    } else if (!value->text) {
        put(out, "null");
    } else if (value->kind == FL_VALUE_PLAIN && is_literal(value->text)) {
        put(out, value->text);
    } else {
        put_quoted(out, value->text);
    }
}

static fl_status to_json(const fl_arena *arena, const fl_value *value, bool keeps_controls, char **json,
                         fl_error *err)
{
    *json = NULL;
    if (arena->failed)
        return fl_fail_memory(err);
    output measured = { .keeps_controls = keeps_controls };
    put_value(&measured, value);
    *json = malloc(measured.length + 1);
    if (!*json)
        return fl_fail_memory(err);
    put_value(&(output){ *json, .keeps_controls = keeps_controls }, value);
    return FL_OK;
}

fl_status fl_value_to_json(const fl_arena *arena, const fl_value *value, char **json, fl_error *err)
{
    return to_json(arena, value, false, json, err);
}

fl_status fl_value_to_exact_json(const fl_arena *arena, const fl_value *value, char **json, fl_error *err)
{
    return to_json(arena, value, true, json, err);
}

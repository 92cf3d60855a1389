/* Values to JSON text. Not through libfyaml, which takes text for plain YAML and drops the blanks around it.
 */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "core/numbers.h"
#include "core/value.h"

/* Without `text`, it only measures. */
typedef struct output {
    char *text;
    size_t length;
} output;

static void put(output *out, const char *text)
{
    if (out->text)
        stpcpy(out->text + out->length, text);
    out->length += strlen(text);
}

/* JSON cannot carry bytes that are not UTF-8, and its readers print what they get. */
static void put_quoted(output *out, const char *text)
{
    put(out, "\"");
    for (size_t length; *text; text += length) {
        char character[5] = "", escaped[4 * sizeof character];
        length = FL_MAX(fl_utf8_length(text, SIZE_MAX), 1);
        fl_escape(escaped, sizeof escaped, memcpy(character, text, length));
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

fl_status fl_value_to_json(const fl_arena *arena, const fl_value *value, char **json, fl_error *err)
{
    *json = NULL;
    if (arena->failed)
        return fl_fail_memory(err);
    output measured = { 0 };
    put_value(&measured, value);
    *json = malloc(measured.length + 1);
    if (!*json)
        return fl_fail_memory(err);
    put_value(&(output){ *json }, value);
    return FL_OK;
}

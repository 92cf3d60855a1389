#include "cli/yaml.h"

#include "cli/cli.h"

enum {
    LONGEST_LINE = 100,
    ANNOTATION_COLUMN = 21
};

/* Keys that are told by their addresses, so that no user's name can be one. */
static const char comment[] = "a comment", annotation[] = "an annotation";

void add_comment(fl_value *parent, const char *text)
{
    add_text(parent, comment, escaped(text));
}

void annotate(fl_value *parent, const char *text)
{
    add_text(parent, annotation, text);
}

static const char *label_of(const fl_value *value)
{
    if (!value->key)
        return "";
    /* Other YAML readers take these words for values. */
    bool is_plain = is_like(value->key, "[a-z]*([a-z0-9_/])") &&
                    !is_like(value->key, "@(y|n|yes|no|on|off|true|false|null)");
    return format_text("%s: ", is_plain ? value->key : to_json(of_text(value->key)));
}

/* NULL if it holds a comment, or is too long. */
static const char *on_one_line(const fl_value *value)
{
    if (!value->first)
        return value->kind == FL_VALUE_PLAIN ? value->text : to_json(value);
    const char *text = value->kind == FL_VALUE_MAP ? "{" : "[";
    FL_EACH (entry, value) {
        const char *own = entry->key == comment || entry->key == annotation ? NULL : on_one_line(entry);
        if (!own || strlen(text) + strlen(own) > LONGEST_LINE)
            return NULL;
        text = format_text("%s%s%s%s", text, label_of(entry), own,
                           entry->next                   ? ", "
                           : value->kind == FL_VALUE_MAP ? "}"
                                                         : "]");
    }
    return text;
}

static void print_entries(FILE *out, const fl_value *parent, int indent)
{
    FL_EACH (entry, parent) {
        if (entry->key == comment)
            fprintf(out, "%*s#%s%s\n", indent, "", *entry->text ? " " : "", entry->text);
        if (entry->key == comment || entry->key == annotation)
            continue;
        bool is_stage = !entry->key && entry->kind == FL_VALUE_MAP && entry->count == 1;
        const fl_value *value = is_stage ? entry->first : entry;
        const char *label = format_text("%*s%s%s", indent, "", entry->key ? "" : "- ", label_of(value));
        const char *line = indent > 0 || !value->first ? on_one_line(value) : NULL;
        if (!line) {
            fprintf(out, "%.*s\n", (int)strlen(label) - 1, label);
            print_entries(out, value, indent + (is_stage ? 4 : 2));
        } else if (entry->next && entry->next->key == annotation) {
            fprintf(out, "%-*s # %s\n", ANNOTATION_COLUMN + indent, format_text("%s%s", label, line),
                    entry->next->text);
        } else {
            fprintf(out, "%s%s\n", label, line);
        }
    }
}

void print_yaml(FILE *out, const fl_value *job)
{
    print_entries(out, job, 0);
}

#include "pipeline/job/node_text.h"

#include <inttypes.h>
#include <string.h>

#include "base/numbers.h"

#define MOST_ITEMS 4
#define MOST_LETTERS 60

static fl_phrase list_text(const fl_param *param, const void *field)
{
    const fl_ints *ints = field;
    const fl_floats *floats = field;
    const fl_texts *texts = field;
    int count = param->kind == FL_KIND_INTS     ? ints->count
                : param->kind == FL_KIND_FLOATS ? floats->count
                                                : texts->count;
    fl_phrase text = { "" };
    for (int i = 0; i < FL_MIN(count, MOST_ITEMS); i++) {
        fl_phrase item = param->kind == FL_KIND_INTS     ? fl_phrase_of("%" PRId64, ints->values[i])
                         : param->kind == FL_KIND_FLOATS ? fl_number_text(floats->values[i], 6)
                                                         : fl_phrase_of("%s", texts->values[i]);
        text = fl_phrase_of("%s%s%s", text.text, i ? "," : "", item.text);
    }
    return count > MOST_ITEMS ? fl_phrase_of("%s,...", text.text) : text;
}

/* A digest of a function says nothing to people, and nor does the place where it was defined. */
static fl_phrase word_text(const fl_param *param, const char *text)
{
    if (!text || param->only_refuses)
        return (fl_phrase){ "" };
    const char *place = param->names_function ? strstr(text, " [at ") : NULL;
    size_t length = place ? (size_t)(place - text) : strlen(text);
    return fl_phrase_of("%.*s", (int)FL_MIN(length, MOST_LETTERS), text);
}

static fl_phrase value_text(const fl_param *param, const void *params)
{
    const void *field = (const char *)params + param->offset;
    switch (param->kind) {
    case FL_KIND_BOOL:
        return fl_phrase_of("%s", *(const bool *)field ? "true" : "false");
    case FL_KIND_INT:
        return fl_phrase_of("%" PRId64, *(const int64_t *)field);
    case FL_KIND_FLOAT:
        return fl_number_text(*(const double *)field, 6);
    case FL_KIND_TEXT:
        return word_text(param, *(const char *const *)field);
    case FL_KIND_CHOICE:
        return fl_phrase_of("%s", param->choices[*(const int *)field]);
    case FL_KIND_INTS:
    case FL_KIND_FLOATS:
    case FL_KIND_TEXTS:
        return list_text(param, field);
    default:
        return (fl_phrase){ "" };
    }
}

fl_phrase fl_node_text(const fl_node *node)
{
    const fl_def *def = node->def;
    fl_phrase settings = { "" };
    for (const fl_param *param = def->params; param && param->name; param++) {
        bool is_shown =
            (node->written >> (param - def->params) & 1) && !param->incidental && !param->lists_rows;
        fl_phrase value = is_shown ? value_text(param, node->params) : (fl_phrase){ "" };
        if (value.text[0])
            settings = fl_phrase_of("%s%s%s=%s", settings.text, settings.text[0] ? " " : "", param->name,
                                    value.text);
    }
    return fl_phrase_of(settings.text[0] ? "%s(%s)" : "%s%s", def->name, settings.text);
}

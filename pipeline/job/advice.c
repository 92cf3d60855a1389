#include "pipeline/job/advice.h"

#include <ctype.h>
#include <string.h>

#include "pipeline/registry.h"

enum {
    SHORTEST_TELLING_WORD = 4
};

/* `resize 256`, `size:256`, `size=256` and `resize(256)` are each one word to YAML. */
static bool lacks_colon(const char *typed, const char *name)
{
    size_t length = strlen(name);
    return strncmp(typed, name, length) == 0 && typed[length] && strchr(" :=(", typed[length]);
}

static fl_phrase advise_colon(const char *name)
{
    return fl_phrase_of("put a colon and a space after the name, as in '%s: VALUE'", name);
}

/* As random_color_adjust does with ColorJitter. */
static bool shares_a_word(const char *name, const char *typed)
{
    fl_phrase words = fl_phrase_of("%s", name);
    char *rest = words.text;
    for (const char *word; (word = strsep(&rest, "_"));)
        if (strlen(word) >= SHORTEST_TELLING_WORD && strcmp(word, "random") != 0 && strcasestr(typed, word))
            return true;
    return false;
}

fl_phrase fl_advise_on_name(const fl_suggestion *suggestion)
{
    fl_suggestion related = { .typed = suggestion->typed };
    for (const fl_def *const *def = fl_registry; *def; def++) {
        /* "pad end" is not `pad` with a value. */
        bool is_likeliest = !fl_suggestion_is_close(suggestion) || suggestion->best == (*def)->name;
        if (is_likeliest && lacks_colon(suggestion->typed, (*def)->name))
            return advise_colon((*def)->name);
        if ((*def)->role == FL_ROLE_OP && shares_a_word((*def)->name, suggestion->typed))
            fl_suggestion_offer(&related, (*def)->name);
    }
    if (fl_suggestion_is_close(suggestion) || !strstr(suggestion->known.text, "..."))
        return fl_suggestion_text(suggestion);
    return fl_phrase_of("`feedline ops` lists them all%s%s", related.best ? ", among them: " : "",
                        related.known.text);
}

/* The source or stage that has this name, or whose short form sets this parameter. */
static const fl_def *owner_of(const char *key)
{
    for (const fl_def *const *def = fl_registry; *def; def++)
        if (strcmp((*def)->name, key) == 0 ||
            ((*def)->role != FL_ROLE_OP && (*def)->params && strcmp((*def)->params->name, key) == 0))
            return *def;
    return NULL;
}

static fl_phrase advise_place(const fl_def *owner, bool is_override)
{
    const char *section = owner->role == FL_ROLE_SOURCE ? "source" : "stages";
    if (is_override && owner->params)
        return fl_phrase_of("give the whole path, as in '%s.%s.%s'", section, owner->name,
                            owner->params->name);
    return fl_phrase_of("put '%s%s%s' under '%s'", owner->role == FL_ROLE_SOURCE ? "" : "- ", owner->name,
                        owner->params ? ": VALUE" : "", section);
}

fl_phrase fl_advise_on_key(const fl_def *def, const fl_suggestion *suggestion, bool is_override)
{
    const char *key = suggestion->typed;
    if (!suggestion->best)
        return (fl_phrase){ "it takes no parameters" };
    if (isdigit((unsigned char)*key))
        return (fl_phrase){ "write a list in square brackets, as in [224, 224]" };
    for (const fl_param *param = def->params; param && param->name; param++)
        if (lacks_colon(key, param->name))
            return advise_colon(param->name);
    const fl_def *owner =
        def->role == FL_ROLE_JOB && !fl_suggestion_is_close(suggestion) ? owner_of(key) : NULL;
    return owner ? advise_place(owner, is_override) : fl_suggestion_text(suggestion);
}

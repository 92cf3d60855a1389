/* Changing one value of a job by its dotted path. */
#include <stdlib.h>
#include <string.h>

#include "pipeline/job/job.h"

/* Keeps the value's key and its place among its siblings. */
static void replace(fl_value *value, const fl_value *content)
{
    fl_value replaced = *content;
    replaced.key = value->key;
    replaced.next = value->next;
    *value = replaced;
}

static const char *stage_name(const fl_value *stage)
{
    return stage->kind == FL_VALUE_MAP && stage->count == 1 ? stage->first->key : stage->text;
}

/* `shard: auto` and `shuffle: true` set no parameter. */
static bool is_switch(const fl_def *def, const fl_value *value)
{
    bool truth;
    return def->params->kind == FL_KIND_INT && value->text &&
           (fl_value_as_bool(value, &truth) || strcmp(value->text, "auto") == 0);
}

/* Spells out the short forms `- decode` and `resize: 256`, so that a key can be added beside theirs. */
static void expand_to_map(fl_job *job, fl_value *value, bool is_output)
{
    if (value->kind == FL_VALUE_MAP)
        return;
    fl_value map = { .kind = FL_VALUE_MAP, .line = value->line };
    const fl_def *def = !value->key ? NULL
                        : is_output ? fl_find_output(value->key)
                                    : fl_job_find_def(job, value->key);
    if (!value->key && value->text) {
        fl_value *name = fl_value_add(&job->arena, &map, value->text, FL_VALUE_NULL);
        if (name)
            name->line = value->line;
    } else if (def && def->params && value->kind != FL_VALUE_NULL && !is_switch(def, value)) {
        fl_value_add_copy(&job->arena, &map, def->params[0].name, value);
    }
    replace(value, &map);
}

static fl_status pick_by_number(fl_value *list, const char *part, fl_value **out, fl_error *err)
{
    long number = strtol(part, NULL, 10);
    if (number >= list->count)
        return fl_fail(err, FL_ERR_JOB, "there is no item %s in a list of %d; they count from 0", part,
                       list->count);
    for (*out = list->first; number > 0; number--)
        *out = (*out)->next;
    return FL_OK;
}

static fl_status pick_by_name(fl_job *job, fl_value *list, const char *part, fl_value **out, fl_error *err)
{
    fl_suggestion suggestion = { .typed = part };
    fl_value *found = NULL;
    int number = 0;
    for (fl_value *stage = list->first; stage; stage = stage->next, number++) {
        const char *name = stage_name(stage);
        if (!name)
            continue;
        fl_suggestion_offer(&suggestion, name);
        if (strcmp(name, part) != 0)
            continue;
        if (found)
            return fl_fail(err, FL_ERR_JOB,
                           "several stages are named '%s'; put a number first, as in '%d.%s'", part, number,
                           part);
        found = stage;
    }
    if (!found)
        return fl_fail(err, FL_ERR_JOB, "the job has no stage '%s'; %s", part,
                       fl_suggestion_text(&suggestion).text);
    expand_to_map(job, found, false);
    *out = found->first;
    return *out ? FL_OK : fl_fail_memory(err);
}

static fl_status descend(fl_job *job, fl_value **value, bool is_output, const char *part, fl_error *err)
{
    if (!*part)
        return fl_fail(err, FL_ERR_JOB, "a part of the key is empty");
    fl_value *parent = *value;
    if (parent->kind == FL_VALUE_LIST && part[strspn(part, "0123456789")] == '\0')
        return pick_by_number(parent, part, value, err);
    if (parent->kind == FL_VALUE_LIST && !(parent->key && fl_job_find_def(job, parent->key)))
        return pick_by_name(job, parent, part, value, err);
    expand_to_map(job, parent, is_output);
    *value = fl_value_get(parent, part);
    if (!*value)
        *value = fl_value_add(&job->arena, parent, part, FL_VALUE_NULL);
    return *value ? FL_OK : fl_fail_memory(err);
}

static void forget_lines(fl_value *value)
{
    value->line = 0;
    for (fl_value *child = value->first; child; child = child->next)
        forget_lines(child);
}

fl_status fl_job_set(fl_job *job, const char *key, const char *value, fl_error *err)
{
    /* Anything but a whole list, mapping or quoted string is kept as typed: a path may hold ": " or " #". */
    size_t length = strlen(value);
    fl_value typed = { .kind = FL_VALUE_PLAIN, .text = fl_arena_text(&job->arena, value, length) }, *content;
    bool is_enclosed = length >= 2 && strchr("[{\"'", value[0]) && strchr("]}\"'", value[length - 1]);
    if (!is_enclosed || fl_value_parse(&job->arena, key, value, length, &content, NULL) != FL_OK)
        content = &typed;
    forget_lines(content);

    /* Edits a copy, so that a refused key leaves the job as it was. */
    fl_value *root = fl_value_add_copy(&job->arena, NULL, NULL, job->root), *target = root;
    char *rest = fl_arena_text(&job->arena, key, strlen(key));
    fl_status status = job->arena.failed ? fl_fail_memory(err) : FL_OK;
    while (rest && status == FL_OK) {
        const fl_value *output = fl_value_get(root, "output");
        status = descend(job, &target, output && target == output->first, strsep(&rest, "."), err);
    }
    if (status == FL_OK && job->arena.failed)
        status = fl_fail_memory(err);
    if (status != FL_OK) {
        fl_error_prefix(err, "cannot set '%s'", key);
        return status;
    }
    replace(target, content);
    job->root = root;
    return FL_OK;
}

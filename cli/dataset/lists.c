#include "cli/dataset/lists.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "cli/memory.h"
#include "cli/text.h"

/* Whether the list has a header with this name, over cells that can be read as `type`. */
static bool reads_as(const dataset *data, const char *name, const char *type, outline *out)
{
    dataset trial = *data;
    FILE *text = open_text(&trial.parameters);
    fprintf(text, "%s, columns: {trial: {type: %s, from: ", data->parameters, type);
    put_quoted(text, name);
    fputs("}}", text);
    close_text(text);
    outline unused;
    bool reads = outline_dataset(&trial, out ? out : &unused, &(fl_error){ 0 }) == FL_OK;
    if (!out)
        outline_free(&unused);
    free(trial.parameters);
    return reads;
}

static bool holds_text(const dataset *data, const feature *one)
{
    return strcmp(one->type, "int32") == 0 && reads_as(data, one->name, "string", NULL) &&
           !reads_as(data, one->name, "float64", NULL);
}

static void put_column(FILE *out, const char *name, const char *type)
{
    put_quoted(out, name);
    fprintf(out, ": %s, ", type);
}

static const char *own_type(const feature *one)
{
    return strcmp(one->type, "bytes") == 0 ? "file" : "auto";
}

/* Only one column's class names are written, so the numbers of any other could never be read. */
char *list_keeping_text(const census *first)
{
    const dataset *data = first->data;
    const char *image = data->image_column, *classes = data->label_column;
    if (first->feature_count == 0 || !reads_as(data, first->features[0]->name, "string", NULL))
        return copy_text(data->parameters);
    char *parameters;
    FILE *out = open_text(&parameters);
    fprintf(out, "%s, columns: {", data->parameters);
    for (size_t i = 0; i < first->feature_count; i++) {
        const feature *one = first->features[i];
        bool is_text = holds_text(data, one);
        classes = is_text && !classes ? one->name : classes;
        put_column(out, one->name, is_text && strcmp(one->name, classes) != 0 ? "string" : own_type(one));
    }
    if (image && !census_feature(first, "image/path")) {
        fputs("image/path: {type: string, from: ", out);
        put_quoted(out, image);
        fputc('}', out);
    }
    fputc('}', out);
    close_text(out);
    return parameters;
}

/* The names are spelled out, so that a new one is an error and cannot shift the numbers. */
static char *with_split_classes(const census *first, const feature *column, const outline *names)
{
    char *parameters;
    FILE *out = open_text(&parameters);
    fprintf(out, "%s, columns: {", first->data->parameters);
    for (size_t i = 0; i < first->feature_count; i++)
        if (first->features[i] != column)
            put_column(out, first->features[i]->name, own_type(first->features[i]));
    put_quoted(out, column->name);
    for (size_t i = 0; i < names->class_count; i++) {
        fputs(i > 0 ? ", " : ": {classes: [", out);
        put_quoted(out, names->classes[i] ? names->classes[i] : "");
    }
    fputs("]}}", out);
    close_text(out);
    return parameters;
}

static fl_status choose_split(const census *first, const feature *column, const outline *names,
                              list_split *out, fl_error *err)
{
    split best = SPLIT_TEST, worst = SPLIT_TRAIN;
    for (size_t i = 0; i < names->class_count; i++) {
        split one = split_named_in(names->classes[i] ? names->classes[i] : "");
        out->training = one > best ? i : out->training;
        best = one > best ? one : best;
        worst = one < worst ? one : worst;
    }
    if (worst >= SPLIT_UNNAMED || worst == best)
        return FL_OK;
    if (best <= SPLIT_UNNAMED)
        return fail(err, FL_ERR_JOB,
                    "the column '%s' marks rows as held out, and none as for training; make a list of those",
                    column->name);
    out->column = column->name;
    out->parameters = with_split_classes(first, column, names);
    return FL_OK;
}

fl_status list_find_split(const census *first, list_split *out, fl_error *err)
{
    static const char pattern[] = "?(data?(set)[_ ]|data)@(split|set|subset|usage|partition|phase|mode)";
    *out = (list_split){ 0 };
    fl_status status = FL_OK;
    for (size_t i = 0; status == FL_OK && !out->parameters && i < first->feature_count; i++) {
        const feature *one = first->features[i];
        outline names = { 0 };
        if (fnmatch(pattern, one->name, FNM_EXTMATCH | FNM_CASEFOLD) == 0 &&
            reads_as(first->data, one->name, "class", &names))
            status = choose_split(first, one, &names, out, err);
        outline_free(&names);
    }
    return status;
}

#include "cli/dataset/open.h"

enum {
    FIRST_ROWS = 256
};

fl_status dataset_detect(const options *given, fl_splits splits, dataset *data, fl_error *err)
{
    char *json;
    fl_status status = fl_detect_source(given->operands, given->operand_count, splits, &json, err);
    if (status != FL_OK)
        return status;
    const fl_value *detected = take_json(json);
    fl_value *source = field(detected, "source")->first;
    *data = (dataset){
        given, detected, source->key, source, bool_field(detected, "is_job"), allocate(1, sizeof(summary))
    };
    FL_EACH (warning, field(detected, "warnings"))
        print_warning(warning->text, NULL);
    return FL_OK;
}

/* If so, any other value that it has in any row counts as a bad image. */
static bool holds_image_files(const dataset *data, const feature *one)
{
    if (holds_pixels(one))
        return false;
    if (strcmp(one->name, dataset_is(data, "file_list") || has_scenes(data) ? "image" : "image/encoded") == 0)
        return one->bytes > 0 && strcmp(one->type, "bytes") == 0;
    return one->images && 2 * one->images->count >= one->with_values;
}

/* 0 if it cannot be the image; otherwise, the higher the likelier. */
static int image_score(const dataset *data, const feature *one)
{
    if (one->has_steps || !(holds_image_files(data, one) || holds_pixels(one)))
        return 0;
    return is_like(one->name, "*@(mask|segment|label|depth)*") ? 1
           : strcmp(one->name, "image/encoded") == 0           ? 3
                                                               : 2;
}

static int label_score(const feature *one)
{
    const char *slash = strrchr(one->name, '/'), *last = slash ? slash + 1 : one->name;
    if (one->has_steps || !strstr(one->type, "int") || one->length.most != 1 || strstr(one->name, "object"))
        return 0;
    return is_like(last, "@(label?(s)|fine_label|cls)") ? 3
           : is_like(last, "*label*")                   ? 2
                                      : is_like(last, "@(*class*|*target*|*category*|y|y_*)");
}

static void choose_columns(dataset *data, const summary *first)
{
    int best_image = 0, best_label = 0;
    data->first = first;
    data->images = add_list(NULL, NULL);
    EACH_FEATURE (one, first) {
        int as_image = image_score(data, one), as_label = has_scenes(data) ? 0 : label_score(one);
        data->image_column = as_image > best_image ? one->name : data->image_column;
        data->label_column = as_label > best_label ? one->name : data->label_column;
        best_image = FL_MAX(best_image, as_image);
        best_label = FL_MAX(best_label, as_label);
        if (holds_image_files(data, one))
            add_text(data->images, NULL, one->name);
    }
}

/* Other protobuf messages parse as Examples now and then, but their features have no lists. */
static bool are_examples(const summary *first)
{
    EACH_FEATURE (one, first)
        if (*one->type)
            return true;
    return first->rows == 0;
}

/* Only their schema tells pixels from other bytes. If it cannot be used, the records are still read raw. */
static void try_schema(dataset *data)
{
    dataset typed = *data;
    const summary *first;
    typed.is_raw = false;
    typed.label_column = NULL;
    if (summarize(&typed, (examination){ .limit = FIRST_ROWS }, &first, &(fl_error){ 0 }) == FL_OK)
        choose_columns(&typed, first);
    if (typed.image_column)
        *data = typed;
}

fl_status dataset_choose_columns(dataset *data, fl_error *err)
{
    /* Its columns are known, and listing the folder once more could take long. */
    if (dataset_is(data, "image_folder")) {
        data->images = value_of("[image]");
        data->image_column = "image";
        data->label_column = "label";
        return FL_OK;
    }
    const summary *first;
    data->is_raw = data->has_examples = dataset_is(data, "tfrecord") && !data->is_job;
    fl_status status = summarize(data, (examination){ .limit = FIRST_ROWS }, &first, err);
    if (status == FL_OK && data->has_examples && !are_examples(first)) {
        data->has_examples = false;
        status = summarize(data, (examination){ .limit = FIRST_ROWS }, &first, err);
    }
    choose_columns(data, first);
    if (status == FL_OK && data->has_examples && !data->image_column)
        try_schema(data);
    return status;
}

fl_status dataset_open(const options *given, fl_splits splits, dataset *data, fl_error *err)
{
    fl_status status = dataset_detect(given, splits, data, err);
    return status == FL_OK ? dataset_choose_columns(data, err) : status;
}

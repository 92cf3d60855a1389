#include "cli/dataset/probe.h"

#include <string.h>

#include "cli/memory.h"
#include "cli/text.h"

enum {
    FIRST_ROWS = 256
};

/* Then whatever else it holds, in any row, is a bad image. */
static bool holds_image_files(const dataset *data, const feature *one)
{
    if (holds_pixels(one))
        return false;
    if (strcmp(one->name, dataset_is(data, "file_list") ? "image" : "image/encoded") == 0)
        return one->bytes > 0 && strcmp(one->type, "bytes") == 0;
    return one->images && 2 * one->images->count >= one->with_values;
}

static bool names_a_mask(const char *name)
{
    return strcasestr(name, "mask") || strcasestr(name, "segment") || strcasestr(name, "label") ||
           strcasestr(name, "depth");
}

/* 0 if it cannot be the image; otherwise, the higher the likelier. */
static int image_score(const dataset *data, const feature *one)
{
    if (one->has_steps || !(holds_image_files(data, one) || holds_pixels(one)))
        return 0;
    return names_a_mask(one->name) ? 1 : strcmp(one->name, "image/encoded") == 0 ? 3 : 2;
}

static int label_score(const feature *one)
{
    const char *slash = strrchr(one->name, '/'), *last = slash ? slash + 1 : one->name;
    if (one->has_steps || !strstr(one->type, "int") || one->length.most != 1 || strstr(one->name, "object"))
        return 0;
    if (strcasecmp(last, "label") == 0 || strcasecmp(last, "labels") == 0 || strcmp(last, "fine_label") == 0)
        return 3;
    if (strcasestr(last, "label"))
        return 2;
    return strcasestr(last, "class") || strcasestr(last, "target") || strcasestr(last, "category") ||
           strcasecmp(last, "y") == 0 || strncasecmp(last, "y_", 2) == 0;
}

static void choose_columns(dataset *data, const census *first)
{
    const feature *image = NULL, *label = NULL;
    FILE *images = NULL;
    for (size_t i = 0; i < first->feature_count; i++) {
        const feature *one = first->features[i];
        if (image_score(data, one) > (image ? image_score(data, image) : 0))
            image = one;
        if (label_score(one) > (label ? label_score(label) : 0))
            label = one;
        if (!holds_image_files(data, one))
            continue;
        const char *before = images ? ", " : "[";
        images = images ? images : open_text(&data->images);
        fputs(before, images);
        put_quoted(images, one->name);
    }
    if (images) {
        fputc(']', images);
        close_text(images);
    }
    data->image_column = image ? copy_text(image->name) : NULL;
    data->label_column = label ? copy_text(label->name) : NULL;
}

/* Other protobuf messages parse as Examples now and then, but their features have no lists. */
static bool are_examples(const census *first)
{
    for (size_t i = 0; i < first->feature_count; i++)
        if (*first->features[i]->type)
            return true;
    return first->rows == 0;
}

static bool has_image(const dataset *data, const census *first)
{
    for (size_t i = 0; i < first->feature_count; i++)
        if (image_score(data, first->features[i]) > 0)
            return true;
    return false;
}

/* Whatever fails here is no fault of the records, which could be read without it. */
static void try_schema(dataset *data, census *first)
{
    census typed;
    data->uses_schema = true;
    data->uses_schema = census_take(data, (scan){ .limit = FIRST_ROWS }, &typed, &(fl_error){ 0 }) == FL_OK &&
                        has_image(data, &typed);
    census_free(data->uses_schema ? first : &typed);
    if (data->uses_schema)
        *first = typed;
}

fl_status dataset_open(const options *given, part_wanted wanted, dataset *data, census *first, fl_error *err)
{
    *first = (census){ 0 };
    fl_status status = dataset_find(given, wanted, data, err);
    if (status != FL_OK)
        return status;
    /* Nothing needs finding out, and listing the folder once more could take long. */
    if (dataset_is(data, "image_folder")) {
        data->images = copy_text("[image]");
        data->image_column = copy_text("image");
        data->label_column = copy_text("label");
        return FL_OK;
    }
    data->has_examples = data->records.count > 0;
    status = census_take(data, (scan){ .limit = FIRST_ROWS }, first, err);
    if (status == FL_OK && data->has_examples && !are_examples(first)) {
        data->has_examples = false;
        census_free(first);
        status = census_take(data, (scan){ .limit = FIRST_ROWS }, first, err);
    }
    if (status == FL_OK && data->has_examples && !has_image(data, first))
        try_schema(data, first);
    choose_columns(data, first);
    return status;
}

#include <limits.h>

#include "cli/convert/conversion.h"
#include "cli/yaml.h"

enum {
    USUAL_QUALITY = 90,
    ROWS_PER_SHARD = 1024
};

/* Whether the file list has a header with this name, over cells that can be read as `type`. */
static bool reads_as(const dataset *data, const char *name, const char *type)
{
    dataset trial = *data;
    fl_value *plan;
    trial.parameters = extend(add_copy(NULL, NULL, data->parameters),
                              "{columns: {trial: {type: $, from: $}}}", of_text(type), of_text(name));
    return describe_dataset(&trial, &plan, &(fl_error){ 0 }) == FL_OK;
}

/* A file list numbers all its text, but only one column's class names are written. The others stay text. */
static void keep_text(dataset *data)
{
    const char *classes = data->label_column;
    if (data->first->feature_count == 0 || !reads_as(data, data->first->features[0]->name, "string"))
        return;
    fl_value *columns = add_map(NULL, NULL);
    EACH_FEATURE (one, data->first) {
        bool is_text = strcmp(one->type, "int32") == 0 && reads_as(data, one->name, "string") &&
                       !reads_as(data, one->name, "float64");
        classes = is_text && !classes ? one->name : classes;
        add_text(columns, one->name,
                 is_text && strcmp(one->name, classes) != 0 ? "string"
                 : strcmp(one->type, "bytes") == 0          ? "file"
                                                            : "auto");
    }
    if (data->image_column && !find_feature(data->first, "image/path"))
        extend(columns, "{image/path: {type: string, from: $}}", of_text(data->image_column));
    add_copy(data->parameters, "columns", columns);
}

static bool has_name(const fl_value *names, const char *name)
{
    FL_EACH (one, names)
        if (strcmp(one->text, name) == 0)
            return true;
    return false;
}

/* The source takes its columns from the first records, but the summary has seen all. True if it adds any. */
static bool add_late_columns(const conversion *self, fl_value *columns, bool with_own_features)
{
    int before = columns->count;
    EACH_FEATURE (one, self->features) {
        bool is_shadowed = one->has_steps && find_feature(self->features, one->name);
        const char *name = format_text("%s%s", is_shadowed ? "feature_lists/" : "", one->name);
        if (!has_name(columns, name) && (with_own_features || !is_own_feature(name)))
            add_text(columns, NULL, name);
    }
    return columns->count > before;
}

static void add_projection(fl_value *stages, const fl_value *columns)
{
    fl_value *kept = add_list(NULL, NULL);
    FL_EACH (column, columns)
        if (!describes_the_file(column->text))
            add_text(kept, NULL, column->text);
    if (kept->count == columns->count)
        return;
    add_comment(stages, "Without what described the old image.");
    extend(stages, "[{project: $}]", kept);
}

/* The images' original names, as this command stores them in any format. NULL if there are none. */
static const char *column_of_names(const conversion *self)
{
    EACH_FEATURE (one, self->features)
        if (has_records(&self->data) && is_like(one->name, "@(image/filename|file_name?(.txt))"))
            return one->name;
    return self->from_folder ? "file_name" : NULL;
}

/* Returns the image's column from then on. Records that stay in their format keep their own names. */
static const char *add_renaming(const conversion *self, fl_value *stages, bool has_classes)
{
    const dataset *data = &self->data;
    const shard_format *to = self->to
                                 ? self->to
                                 : &(shard_format){ .label = "image/class/label",
                                                    .file_name = self->from_tfrecord ? NULL : "file_name" };
    bool keeps_names = self->to && dataset_is(data, to->name);
    bool renames_label = self->from_folder ? has_classes : !keeps_names;
    const char *const pairs[][2] = {
        { keeps_names ? NULL : data->image_column, to->image },
        { renames_label && data->image_column ? data->label_column : NULL, to->label },
        { self->from_folder && has_classes ? "class_name" : NULL, to->class_name },
        { keeps_names ? NULL : column_of_names(self), to->file_name },
    };
    fl_value *old = add_list(NULL, NULL), *new = add_list(NULL, NULL);
    for (size_t i = 0; i < FL_COUNT_OF(pairs); i++) {
        if (!pairs[i][0] || !pairs[i][1] || strcmp(pairs[i][0], pairs[i][1]) == 0 ||
            find_feature(self->features, pairs[i][1]))
            continue;
        add_text(old, NULL, pairs[i][0]);
        add_text(new, NULL, pairs[i][1]);
    }
    if (old->first)
        extend(stages, "[{rename: {input_columns: $, output_columns: $}}]", old, new);
    return to->image && has_name(new, to->image) ? to->image : data->image_column;
}

static void add_encoding(const conversion *self, fl_value *stages, const fl_value *column)
{
    const options *given = self->given;
    bool is_pixels = self->image && holds_pixels(self->image);
    if (self->encodes_jpeg && !is_pixels)
        extend(stages, "[{decode: {mode: $, column: $}}]", has_flag(given, "rgb") ? of_text("rgb") : NULL,
               column);
    if (has_flag(given, "resize"))
        extend(stages, "[{resize: {size: $, antialias: true, column: $}}]",
               of_int(flag_number(given, "resize", 0)), column);
    if (self->encodes_jpeg)
        extend(stages, "[{encode_jpeg: {quality: $, column: $}}]",
               of_int(flag_number(given, "quality", USUAL_QUALITY)), column);
    else if (is_pixels)
        extend(stages, "[{encode_png: {column: $}}]", column);
    bool keeps_size = self->from_tfrecord || find_feature(self->features, "image/height") ||
                      find_feature(self->features, "image/width");
    if (self->to && self->to->size && (self->encodes_jpeg || !keeps_size))
        extend(stages, "[{image_size: {output_columns: $, strict: false, column: $}}]",
               value_of(self->to->size), column);
}

/* The last part of a URL, unless it looks like a file's name or a pattern. */
static const char *folder_name_in(const char *url)
{
    int length = (int)strlen(url);
    bool has_slash = url[length - 1] == '/';
    const char *name = basename(format_text("%.*s", length - has_slash, url));
    return strpbrk(name, has_slash ? "*?[{" : ".*?[{") || strchr(url, '?') ? "" : name;
}

/* In a folder, the shards are named after the source's. */
static const char *start_of_shards(const conversion *self)
{
    const char *path = self->destination, *source = self->given->operands[0];
    bool has_slash = *path && path[strlen(path) - 1] == '/';
    /* A URL goes by its text, since ranks must agree whatever objects there are so far. */
    bool is_bucket = fl_is_url(path) && !strchr(strstr(path, "://") + strlen("://"), '/');
    if (!has_slash && !is_bucket && !is_folder(path))
        return path;
    char real[PATH_MAX];
    const char *name = fl_is_url(source)                             ? folder_name_in(source)
                       : is_folder(source) && realpath(source, real) ? basename(real)
                                                                     : "";
    name += strspn(name, "./");
    return format_text("%s%s%s%s", path, has_slash ? "" : "/", *name && is_utf8(name) ? name : "data",
                       self->to->is_one_file ? self->to->extension : "");
}

static void add_output(const conversion *self, fl_value *job, const char *image, int64_t rows)
{
    const char *compression = flag_text(self->given, "compression");
    int64_t shards = FL_MIN(fl_divide_up(FL_MAX(rows, 1), ROWS_PER_SHARD), MOST_SHARDS);
    if (self->to && self->to->is_one_file)
        shards = 1;
    if (self->to)
        extend(add_map(add_map(job, "output"), self->to->name), "{path: $, shards: $, compression: $}",
               of_text(start_of_shards(self)), of_int(flag_number(self->given, "shards", shards)),
               compression ? of_text(compression) : NULL);
    else
        extend(job, "{output: {image_folder: {path: $, column: $}}}", of_text(self->destination),
               of_text(image));
}

fl_status make_conversion_job(conversion *self, fl_value **job, fl_error *err)
{
    dataset *data = &self->data;
    if (self->to && dataset_is(data, "file_list"))
        keep_text(data);
    data->is_raw = false;
    fl_value *plan = NULL, *columns = add_list(NULL, NULL);
    fl_status status = self->to || self->from_tfrecord ? describe_dataset(data, &plan, err) : FL_OK;
    if (status != FL_OK)
        return status;
    FL_EACH (column, field(plan, "columns"))
        add_text(columns, NULL, text_field(column, "name"));
    /* Late columns show that no schema is in use, so nothing folds the output's own features back. */
    if (self->from_tfrecord && add_late_columns(self, columns, false)) {
        add_late_columns(self, columns, true);
        add_copy(data->parameters, "columns", columns);
    }
    if (self->from_folder && self->to)
        add_bool(data->parameters, "with_names", true);
    if (self->to && dataset_is(data, "webdataset") && dataset_is(data, self->to->name))
        add_bool(data->parameters, "with_keys", true);
    add_source(*job = add_map(NULL, NULL), data);
    extend(*job, "{shuffle: $, shard: auto}", has_flag(self->given, "shuffle") ? of_bool(true) : NULL);
    annotate(*job, "ranks, if there are any, share the files to write");
    if (has_flag(self->given, "skip-bad"))
        extend(*job, "{on_error: skip}");
    fl_value *stages = add_list(*job, "stages");
    if (self->to && self->encodes_jpeg)
        add_projection(stages, columns);
    const char *image = add_renaming(self, stages, field(field(plan, "source"), "classes")->first);
    if (image)
        add_encoding(self, stages, of_text(image));
    add_output(self, *job, image, int_field(field(plan, "source"), "rows"));
    return FL_OK;
}

#include <libgen.h>
#include <limits.h>

#include "base/files.h"
#include "cli/convert/conversion.h"

/* `path` need not exist: the nearest folder above it that does decides. */
static bool lies_within(const char *path, const char *folder)
{
    if (fl_is_url(path) || fl_is_url(folder))
        return *folder && strncmp(path, folder, strlen(folder)) == 0 &&
               (folder[strlen(folder) - 1] == '/' || path[strlen(folder)] == '/');
    char inner[PATH_MAX] = "", outer[PATH_MAX];
    for (char *above = (char *)format_text("%s", path); !realpath(above, inner) && strcmp(above, ".") != 0;)
        above = dirname(above);
    return realpath(folder, outer) && fl_path_lies_within(inner, outer);
}

static const shard_format formats[] = {
#define FORMAT(...) { __VA_ARGS__ },
#include "cli/convert/formats.def"
#undef FORMAT
};

static const shard_format *choose_format(const conversion *self, bool asks_for_shards)
{
    const char *kind = flag_text(self->given, "to"), *extension = strrchr(self->destination, '.');
    for (const shard_format *each = formats; each < formats + FL_COUNT_OF(formats); each++) {
        bool is_named = extension && each > formats && strcmp(extension, each->extension) == 0;
        if (kind ? strcmp(kind, each->name) == 0 : is_named)
            return each;
    }
    return kind || (self->from_tfrecord && !asks_for_shards) ? NULL : formats;
}

static fl_status choose_output(conversion *self, fl_error *err)
{
    bool asks_for_shards = has_flag(self->given, "shards") || has_flag(self->given, "compression");
    self->to = choose_format(self, asks_for_shards);
    if (asks_for_shards && !self->to)
        return fl_fail(err, FL_ERR_JOB,
                       "--shards and --compression are for TFRecord files and their like, and not for '%s'",
                       flag_text(self->given, "to"));
    /* The job names the files that it found, but a second run would look in the whole folder again. */
    for (const char **path = self->given->operands; path[1]; path++)
        if ((fl_is_url(*path) || is_folder(*path)) && lies_within(self->destination, *path))
            return fl_fail(err, FL_ERR_JOB,
                           "the output would be inside the input '%s'; choose a path outside it", *path);
    if (!is_utf8(self->destination))
        return fl_fail(err, FL_ERR_JOB, "a job cannot name '%s', which is not UTF-8; choose another",
                       self->destination);
    return FL_OK;
}

/* Fractions of the image's size still hold after a resize. */
static bool holds_pixel_positions(const feature *one)
{
    return one->most > 2 && strcmp(one->type, "bytes") != 0 && !is_own_feature(one->name) &&
           !is_like(one->name, "*@(label|class|count|num|id)*") &&
           is_like(one->name, "@(*@(box|keypoint|landmark|polygon)*|?(*[/_])[xy]?(_)@(min|max|[0-2]))");
}

static fl_status check_resizing(const conversion *self, fl_error *err)
{
    EACH_FEATURE (one, self->features) {
        bool has_images = one != self->image && one->images && one->images->good > 0;
        if (has_images || holds_pixel_positions(one))
            return fl_fail(err, FL_ERR_JOB,
                           "the column '%s' has %s, which --resize would leave as they are; write a job",
                           one->name, has_images ? "images too" : "positions in pixels");
    }
    return FL_OK;
}

/* For when the output is an image folder by default, and not by --to. */
static fl_status check_unpacking(const conversion *self, fl_error *err)
{
    static const char in_the_path[] =
        "@(image/class/@(synset|text|label)|class_name|label|?(image/)file?(_)name|path)";
    const char *label = self->data.label_column, *id = NULL;
    EACH_FEATURE (one, self->features) {
        if (one == self->image || one->with_values == 0 || (label && strcmp(one->name, label) == 0) ||
            is_like(one->name, in_the_path) || describes_the_file(one->name) || is_own_feature(one->name) ||
            is_like(one->name, "@(height|width)"))
            continue;
        if (!is_like(one->name, "?(*[/_])@(id|index|path)"))
            return fl_fail(
                err, FL_ERR_JOB,
                "an image folder would lose the feature '%s'; add --to image_folder to leave it out, or "
                "--to tfrecord to keep it",
                one->name);
        id = one->name;
    }
    if (id)
        print_warning(
            format_text(
                "the files are not named by '%s'; for that, give the job from --print-job a `name_column`",
                escaped(id)),
            NULL);
    return FL_OK;
}

/* A column has one run of bytes for each row, so several strings would be joined for good. */
static fl_status check_features(const conversion *self, fl_error *err)
{
    EACH_FEATURE (one, self->features) {
        bool is_list = one->has_steps || (strcmp(one->type, "bytes") == 0 && one->length.most > 1);
        if (self->from_tfrecord && is_list && (self->to || one == self->image))
            return fl_fail(
                err, FL_ERR_JOB,
                "the feature '%s' holds lists that a copy would flatten; write a job, with `columns` "
                "or a `schema`",
                one->name);
    }
    if (self->from_tfrecord && !self->data.has_examples)
        return fl_fail(err, FL_ERR_JOB, "the records in '%s' are not Examples", self->given->operands[0]);
    if (!self->data.image_column && (self->encodes_jpeg || !self->to))
        return fl_fail(err, FL_ERR_JOB, "found no images in '%s'; see `feedline inspect`, or write a job",
                       self->given->operands[0]);
    if (self->to)
        return has_flag(self->given, "resize") ? check_resizing(self, err) : FL_OK;
    return has_flag(self->given, "to") ? FL_OK : check_unpacking(self, err);
}

static fl_status open_source(conversion *self, fl_error *err)
{
    dataset *data = &self->data;
    const char *path = self->source.operands[0], *to = flag_text(self->given, "to"),
               *usage = flag_text(self->given, "usage");
    fl_status status = dataset_detect(&self->source, FL_SPLITS_ONE, data, err);
    /* A copy of an image folder keeps its splits apart, where records would have them as classes. */
    if (status == FL_ERR_JOB && to && strcmp(to, "image_folder") == 0 &&
        dataset_detect(&self->source, FL_SPLITS_ALL, data, NULL) == FL_OK && dataset_is(data, to))
        status = FL_OK;
    if (status != FL_OK)
        return status;
    if (data->is_job)
        return fl_fail(err, FL_ERR_JOB,
                       "convert takes a dataset, not the job '%s'; give that an `output`, and run it", path);
    bool takes_usage = bool_field(data->detected, "takes_usage");
    if (usage && !takes_usage)
        return fl_fail(err, FL_ERR_JOB, "--usage does not apply to %s; name the files or folder to read",
                       data->kind);
    if (usage)
        add_text(data->parameters, "usage", usage);
    status = dataset_choose_columns(data, err);
    if (status == FL_ERR_JOB && takes_usage)
        return fl_fail(err, status,
                       "'%s' has both training and test rows; add --usage with train, test or all", path);
    return status;
}

fl_status check_conversion(const options *given, conversion *self, fl_error *err)
{
    *self = (conversion){ given, *given,
                          .encodes_jpeg = has_flag(given, "resize") || has_flag(given, "quality") };
    self->destination = given->operands[--self->source.operand_count];
    fl_status status = open_source(self, err);
    if (status != FL_OK)
        return status;
    self->features = self->data.first;
    self->from_folder = dataset_is(&self->data, "image_folder");
    self->from_tfrecord = dataset_is(&self->data, "tfrecord");
    status = choose_output(self, err);
    /* Any record may hold what the first ones do not. */
    if (status == FL_OK && self->from_tfrecord)
        status = summarize(&self->data, (examination){ .doing = "reading" }, &self->features, err);
    if (status == FL_OK)
        status = require_rows(self->features, err);
    self->image = find_feature(self->features, self->data.image_column);
    return status == FL_OK ? check_features(self, err) : status;
}

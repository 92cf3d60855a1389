#include "cli/init/training_job.h"

#include <math.h>

#include "cli/yaml.h"

enum {
    USUAL_CROP = 224,
    LARGEST_THUMBNAIL = 96,
    LARGEST_DENSE_CROP = 512,
    LARGEST_SCENE = 640,
    BOX_VALUES = 4
};

static const char *const corners[BOX_VALUES] = { "image/object/bbox/xmin", "image/object/bbox/ymin",
                                                 "image/object/bbox/xmax", "image/object/bbox/ymax" };

/* What the job is to train on. Any feature may be NULL. */
typedef struct task {
    const dataset *data;
    const feature *image, *label, *mask;
    const feature *box_labels; /* Only if there are boxes. */
} task;

static const feature *find_mask(const summary *sample, const feature *image)
{
    EACH_FEATURE (one, sample)
        if (one != image && one->images && !holds_pixels(one) && one->images->good >= image->images->good &&
            !one->has_steps && is_like(one->name, "*@(mask|seg|label)*") && one->length.most == 1)
            return one;
    return NULL;
}

static task choose_task(const summary *sample)
{
    const dataset *data = sample->data;
    task self = { data, find_feature(sample, data->image_column), find_feature(sample, data->label_column) };
    if (!self.image || !self.image->images || (!holds_pixels(self.image) && self.image->length.most > 1))
        return (task){ data };
    /* ImageNet's records have both a class and boxes, and are for classifying. */
    if (self.label || holds_pixels(self.image))
        return self;
    self.box_labels = find_feature(sample, "image/object/class/label");
    for (int i = 0; i < BOX_VALUES; i++)
        self.box_labels = find_feature(sample, corners[i]) ? self.box_labels : NULL;
    self.mask = self.box_labels ? NULL : find_mask(sample, self.image);
    return self;
}

/* The columns that the job uses, the image first; or with `as_renamed`, what it calls them. */
static fl_value *columns_of(const task *self, bool as_renamed)
{
    fl_value *columns = add_list(NULL, NULL);
    const feature *used[] = { self->image, self->label, self->mask, self->box_labels };
    const char *names[] = { "image", "label", "mask", "labels" };
    for (size_t i = 0; i < FL_COUNT_OF(used); i++)
        if (used[i])
            add_text(columns, NULL, as_renamed ? names[i] : used[i]->name);
    for (int i = 0; self->box_labels && i < BOX_VALUES; i++)
        add_text(columns, NULL, as_renamed ? basename(corners[i]) : corners[i]);
    return columns;
}

/* An archive's field is named for its image's format, which later samples need not share. */
static fl_value *fields_of(const task *self)
{
    fl_value *fields = add_map(NULL, NULL);
    const fl_value *name = columns_of(self, true)->first;
    FL_EACH (column, columns_of(self, false)) {
        const char *from = column->text;
        for (const char *const *other = (const char *const[]){ "jpg", "jpeg", "png", "webp", NULL }; *other;
             other++)
            if (fl_image_format_for_name(column->text) && !strchr(column->text, '.') &&
                !find_feature(self->data->first, *other))
                from = format_text("%s;%s", from, *other);
        add_text(fields, name->text, from);
        name = name->next;
    }
    return fields;
}

static fl_value *start_job(const task *self)
{
    const dataset *data = self->data;
    fl_value *job = add_map(NULL, NULL);
    add_comment(job, "A training job, to start from. Its paths start at the current directory.");
    add_comment(job, "");
    add_comment(job, "  feedline preview JOB -o sheet.png    what the model will see");
    add_comment(job, "  feedline run JOB                     one epoch, and its speed");
    add_comment(job, "  feedline ops                         all the stages and ops");
    annotate(extend(job, "{seed: 0}"), "decides every shuffle and random op");
    if (field(data->detected, "held_out")->text)
        add_comment(job, format_text("Only the training split. Others, such as \"%s\", are left out.",
                                     text_field(data->detected, "held_out")));
    fl_value *parameters = add_source(job, data);
    if (has_records(data) && self->image)
        add_copy(parameters, "columns",
                 dataset_is(data, "webdataset") ? fields_of(self) : columns_of(self, false));
    if (dataset_is(data, "tfrecord") && !data->has_examples)
        annotate(extend(parameters, "{raw: true}"), "the records are not Examples");
    annotate(extend(job, "{shuffle: true}"), "a new order in each epoch");
    annotate(extend(job, "{shard: auto}"), "this rank's part, under torchrun, mpirun or Slurm");
    annotate(extend(job, "{cache: auto}"), "keep the most work that fits; `feedline explain` says where");
    annotate(extend(job, "{on_error: replace}"), "report a bad row and use another; `raise` stops instead");
    return job;
}

/* As extend(), with a comment before it. */
#define add_explained(stages, comment, ...) (add_comment(stages, comment), extend(stages, __VA_ARGS__))

static void add_decoding(const task *self, fl_value *stages)
{
    fl_value *columns = columns_of(self, false), *renamed = columns_of(self, true);
    if (!has_records(self->data) && !dataset_is(self->data, "image_folder"))
        extend(stages, "[{project: $}]", columns);
    if (!dataset_is(self->data, "webdataset") && strcmp(to_json(columns), to_json(renamed)) != 0)
        extend(stages, "[{rename: {input_columns: $, output_columns: $}}]", columns, renamed);
    if (self->label && dataset_is(self->data, "tfrecord"))
        add_explained(stages, "A list of one label becomes a number.", "[{squeeze: {column: label}}]");
    if (!holds_pixels(self->image))
        extend(stages, "[decode]");
    if (self->mask)
        add_explained(stages, "A mask is class numbers, so a palette's indices are kept.",
                      "[{decode: {column: mask, mode: unchanged}}]");
    if (self->box_labels)
        extend(stages, "[{make_boxes: {coordinates: [xmin, ymin, xmax, ymax], normalized: true}}]");
}

static void add_dense_augmentation(const task *self, fl_value *stages, int64_t short_side)
{
    int64_t size = FL_MIN((short_side + 31) / 32 * 32, LARGEST_DENSE_CROP);
    add_comment(
        stages,
        format_text("Scale jitter, a padded crop and a flip, each drawn once for the image and its %s.",
                    self->mask ? "mask" : "boxes"));
    fl_value *ops = value_of(
        "[{random_resize: {min_size: $, max_size: $, antialias: true}},"
        " {random_crop: {size: $, pad_if_needed: true, mask_fill: $}}, {random_horizontal_flip: {}}]",
        of_int(size * 3 / 4), of_int(size * 3 / 2), of_int(size), self->mask ? of_int(255) : NULL);
    FL_EACH (op, ops)
        extend(add_copy(stages, NULL, op)->first,
               self->mask ? "{masks: mask}" : "{boxes: boxes, box_labels: labels}");
}

static void add_augmentation(const task *self, fl_value *stages)
{
    const image_summary *images = self->image->images;
    int64_t height = side_median(&images->height, images->good),
            width = side_median(&images->width, images->good), short_side = FL_MIN(height, width);
    add_comment(stages,
                format_text("The median image has a height of %" PRId64 " and a width of %" PRId64 ".",
                            height, width));
    if (self->mask || self->box_labels) {
        add_dense_augmentation(self, stages, short_side);
        return;
    }
    const fl_value *size = value_of("[$, $]", of_int(height), of_int(width));
    if (short_side <= LARGEST_THUMBNAIL && !holds_pixels(self->image))
        extend(stages, "[{resize: {size: $, antialias: true}}]", size);
    if (short_side <= LARGEST_THUMBNAIL)
        extend(stages, "[{random_crop: {size: $, padding: $}}]", size, of_int(short_side / 8));
    else
        extend(stages, "[{random_resized_crop: {size: $, antialias: true}}]",
               of_int(FL_MIN(short_side / 32 * 32, USUAL_CROP)));
    if (images->by_channels[1] == images->good) {
        add_comment(stages, "Grey images are often digits or scans, whose meaning a mirror changes.");
        add_comment(stages, "- random_horizontal_flip");
    } else {
        extend(stages, "[random_horizontal_flip]");
    }
}

static void add_normalization(const feature *image, fl_value *stages)
{
    const image_summary *images = image->images;
    if (images->mean[0] < 1 && (!holds_pixels(image) || is_like(image->type, "uint*")))
        add_explained(stages, "So small a mean would pass for one of pixels from 0 to 1.",
                      "[{type_cast: float32}]");
    fl_value *means = add_list(NULL, NULL), *deviations = add_list(NULL, NULL);
    for (int i = 0; i < images->channels; i++) {
        double deviation = channel_deviation(images, i);
        add_float(means, NULL, isfinite(images->mean[i]) ? images->mean[i] : 0, 5);
        add_float(deviations, NULL, deviation > 1e-6 && isfinite(deviation) ? deviation : 1, 5);
    }
    add_comment(
        stages,
        format_text("Measured on %s; `feedline inspect --stats` reads all. A pretrained model needs its own.",
                    counted(images->good, "image").text));
    extend(stages, "[{normalize: {mean: $, std: $}}, hwc2chw]", means, deviations);
    annotate(stages, "channels first, for PyTorch and MindSpore");
}

/* The source has said what follows the image, so no op need name it. */
static void add_scene_stages(const summary *sample, const feature *image, fl_value *stages)
{
    const image_summary *images = image->images;
    int64_t long_side =
                FL_MAX(side_median(&images->height, images->good), side_median(&images->width, images->good)),
            size = FL_MIN((long_side + 31) / 32 * 32, LARGEST_SCENE);
    extend(stages, "[decode]");
    add_explained(stages, "Scale jitter, a padded crop and a flip. The annotations move with the image.",
                  "[{scale_jitter: {target_size: $, scale_range: [0.5, 1.5], antialias: true}},"
                  " {random_crop: {size: $, pad_if_needed: true}}, random_horizontal_flip]",
                  of_int(size), of_int(size));
    add_normalization(image, stages);
    if (find_feature(sample, "boxes"))
        add_explained(
            stages, "Image i has boxes[boxes_offsets[i]:boxes_offsets[i + 1]].",
            "[{batch: {batch_size: 8, ragged: $}}]",
            value_of(find_feature(sample, "keypoints") ? "[boxes, labels, keypoints]" : "[boxes, labels]"));
    else
        extend(stages, "[{batch: {batch_size: 16}}]");
}

fl_value *make_training_job(const summary *sample)
{
    task self = choose_task(sample);
    fl_value *job = start_job(&self), *stages = add_list(job, "stages");
    const fl_value *filter = fl_value_get(self.data->detected, "filter");
    if (filter)
        add_explained(stages, "Only the training split, by its place among the column's classes.",
                      "[{filter: $}]", filter);
    if (dataset_is(self.data, "tokens")) {
        add_explained(stages, "Documents are joined, and cut into rows of the model's length.",
                      "[{pack: {length: 2048, method: concat}}, {batch: {batch_size: 8}}]");
        return job;
    }
    if (!self.image) {
        add_explained(stages,
                      "Each column is padded with zeros to the batch's longest, where lengths differ.",
                      "[{padded_batch: {batch_size: 64}}]");
        return job;
    }
    if (has_scenes(self.data)) {
        add_scene_stages(sample, self.image, stages);
        return job;
    }
    add_decoding(&self, stages);
    add_augmentation(&self, stages);
    add_normalization(self.image, stages);
    if (self.box_labels)
        add_explained(stages, "Image i has boxes[boxes_offsets[i]:boxes_offsets[i + 1]].",
                      "[{batch: {batch_size: 8, ragged: [boxes, labels]}}]");
    else
        extend(stages, "[{batch: {batch_size: $}}]", of_int(self.mask ? 16 : 64));
    return job;
}

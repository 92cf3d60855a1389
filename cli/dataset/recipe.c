#include "cli/dataset/recipe.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "cli/text.h"

enum {
    USUAL_CROP = 224,
    LARGEST_THUMBNAIL = 96,
    LARGEST_DENSE_CROP = 512,
    BOX_VALUES = 4
};

static const char *const corners[BOX_VALUES] = { "image/object/bbox/xmin", "image/object/bbox/ymin",
                                                 "image/object/bbox/xmax", "image/object/bbox/ymax" };

typedef struct recipe {
    FILE *out;
    const census *sample;
    const feature *image, *label, *mask, *box_labels; /* Any may be NULL. */
    bool has_boxes;
} recipe;

static const feature *find_mask(const census *sample, const feature *image)
{
    for (size_t i = 0; i < sample->feature_count; i++) {
        const feature *one = sample->features[i];
        if (one != image && one->images && !holds_pixels(one) && one->images->good >= image->images->good &&
            !one->has_steps &&
            (strcasestr(one->name, "mask") || strcasestr(one->name, "seg") ||
             strcasestr(one->name, "label")) &&
            one->length.most == 1)
            return one;
    }
    return NULL;
}

static recipe choose_recipe(FILE *out, const census *sample)
{
    recipe plan = { out, sample, census_feature(sample, sample->data->image_column) };
    if (!plan.image || !plan.image->images || (!holds_pixels(plan.image) && plan.image->length.most > 1))
        return (recipe){ out, sample };
    plan.has_boxes = !holds_pixels(plan.image);
    for (int i = 0; i < BOX_VALUES; i++)
        plan.has_boxes &= census_feature(sample, corners[i]) != NULL;
    /* ImageNet's records have both a class and boxes, and are for classifying. */
    plan.label = census_feature(sample, sample->data->label_column);
    plan.box_labels = census_feature(sample, "image/object/class/label");
    plan.has_boxes &= !plan.label && plan.box_labels;
    if (!plan.label && !plan.has_boxes && !holds_pixels(plan.image))
        plan.mask = find_mask(sample, plan.image);
    return plan;
}

static void put_item(FILE *out, const char **before, const char *name)
{
    fputs(*before, out);
    put_quoted(out, name);
    *before = ", ";
}

/* The columns that the job uses, the image first; or with `as_renamed`, what it calls them. */
static void put_columns(const recipe *plan, bool as_renamed)
{
    const char *before = "[";
    const feature *used[] = { plan->image, plan->label, plan->mask,
                              plan->has_boxes ? plan->box_labels : NULL };
    const char *names[] = { "image", "label", "mask", "labels" };
    for (size_t i = 0; i < sizeof used / sizeof *used; i++)
        if (used[i])
            put_item(plan->out, &before, as_renamed ? names[i] : used[i]->name);
    for (int i = 0; plan->has_boxes && i < BOX_VALUES; i++)
        put_item(plan->out, &before, as_renamed ? basename(corners[i]) : corners[i]);
    fputc(']', plan->out);
}

static void write_choice(FILE *out, const mixture *parts)
{
    if (!parts->held_out)
        return;
    fputs("  # Only the training split. Others, such as ", out);
    put_quoted(out, parts->held_out);
    fputs(", are left out.\n", out);
}

static void write_start(const recipe *plan, const list_split *split_column)
{
    const dataset *data = plan->sample->data;
    FILE *out = plan->out;
    fputs("# A training job, to start from. Its paths start at the current directory.\n#\n"
          "#   feedline preview JOB -o sheet.png    what the model will see\n"
          "#   feedline run JOB                     one epoch, and its speed\n"
          "#   feedline ops                         all the stages and ops\n"
          "seed: 0               # decides every shuffle and random op\nsource:\n",
          out);
    write_choice(out, &data->mixed);
    if (dataset_is(data, "tfrecord")) {
        fprintf(out, "  tfrecord:\n    %s\n", data->parameters);
        if (plan->image) {
            fputs("    columns: ", out);
            put_columns(plan, false);
            fputc('\n', out);
        }
        fputs(data->has_examples ? "" : "    raw: true         # the records are not Examples\n", out);
    } else {
        fprintf(out, "  %s: {%s}\n", data->kind,
                split_column->parameters ? split_column->parameters : data->parameters);
    }
    fputs("shuffle: true         # a new order in each epoch\n"
          "shard: auto           # this rank's part, under torchrun, mpirun or Slurm\n"
          "on_error: replace     # report a bad row and use another; `raise` stops instead\nstages:\n",
          out);
    if (!split_column->parameters)
        return;
    fputs("  # Only the training split, by its place among the column's classes.\n  - filter: {column: ",
          out);
    put_quoted(out, split_column->column);
    fprintf(out, ", equal: %zu}\n", split_column->training);
}

static bool is_named(const feature *one, const char *name)
{
    return !one || strcmp(one->name, name) == 0;
}

static void write_columns(const recipe *plan)
{
    FILE *out = plan->out;
    const dataset *data = plan->sample->data;
    if (!dataset_is(data, "tfrecord") && !dataset_is(data, "image_folder")) {
        fputs("  - project: ", out);
        put_columns(plan, false);
        fputc('\n', out);
    }
    if (plan->has_boxes || !is_named(plan->image, "image") || !is_named(plan->label, "label") ||
        !is_named(plan->mask, "mask")) {
        fputs("  - rename:\n      input_columns: ", out);
        put_columns(plan, false);
        fputs("\n      output_columns: ", out);
        put_columns(plan, true);
        fputc('\n', out);
    }
    if (plan->label && dataset_is(data, "tfrecord"))
        fputs("  # A list of one label becomes a number.\n  - squeeze: {column: label}\n", out);
    if (!holds_pixels(plan->image))
        fputs("  - decode\n", out);
    if (plan->mask)
        fputs("  # A mask is class numbers, so a palette's indices are kept.\n  - decode: {column: mask, "
              "mode: unchanged}\n",
              out);
    if (plan->has_boxes)
        fputs("  - make_boxes: {coordinates: [xmin, ymin, xmax, ymax], normalized: true}\n", out);
}

static void write_dense_augmentation(const recipe *plan, int64_t short_side)
{
    int64_t size = short_side < LARGEST_DENSE_CROP ? (short_side + 31) / 32 * 32 : LARGEST_DENSE_CROP;
    const char *targets = plan->mask ? "masks: mask" : "boxes: boxes, box_labels: labels";
    fprintf(plan->out,
            "  # Scale jitter, a padded crop and a flip, each drawn once for the image and its %s.\n"
            "  - random_resize: {min_size: %" PRId64 ", max_size: %" PRId64 ", antialias: true, %s}\n"
            "  - random_crop: {size: %" PRId64 ", pad_if_needed: true, %s%s}\n"
            "  - random_horizontal_flip: {%s}\n",
            plan->mask ? "mask" : "boxes", size * 3 / 4, size * 3 / 2, targets, size, targets,
            plan->mask ? ", mask_fill: 255" : "", targets);
}

static void write_augmentation(const recipe *plan)
{
    const image_census *images = plan->image->images;
    int64_t height = side_median(&images->height, images->good),
            width = side_median(&images->width, images->good);
    int64_t short_side = height < width ? height : width;
    FILE *out = plan->out;
    if (!holds_pixels(plan->image))
        fputs("  # Uncomment to decode once per machine. `feedline explain` says how much of it fits.\n  # - "
              "cache\n",
              out);
    fprintf(out, "  # The median image has a height of %" PRId64 " and a width of %" PRId64 ".\n", height,
            width);
    if (plan->mask || plan->has_boxes) {
        write_dense_augmentation(plan, short_side);
        return;
    }
    if (short_side > LARGEST_THUMBNAIL) {
        fprintf(out, "  - random_resized_crop: {size: %" PRId64 ", antialias: true}\n",
                short_side < USUAL_CROP ? short_side / 32 * 32 : USUAL_CROP);
    } else {
        if (!holds_pixels(plan->image))
            fprintf(out, "  - resize: {size: [%" PRId64 ", %" PRId64 "], antialias: true}\n", height, width);
        fprintf(out, "  - random_crop: {size: [%" PRId64 ", %" PRId64 "], padding: %" PRId64 "}\n", height,
                width, short_side / 8);
    }
    if (images->by_channels[1] == images->good)
        fputs("  # Grey images are often digits or scans, whose meaning a mirror changes.\n  # - "
              "random_horizontal_flip\n",
              out);
    else
        fputs("  - random_horizontal_flip\n", out);
}

static void write_normalize(const recipe *plan)
{
    const image_census *images = plan->image->images;
    if (images->mean[0] < 1 && (!holds_pixels(plan->image) || strncmp(plan->image->type, "uint", 4) == 0))
        fputs("  # So small a mean would pass for one of pixels from 0 to 1.\n  - type_cast: float32\n",
              plan->out);
    fprintf(plan->out,
            "  # Measured on %" PRId64
            " image%s; `feedline inspect --stats` reads all. A pretrained model needs its own.\n",
            images->good, plural(images->good));
    for (int i = 0; i < images->channels; i++)
        fprintf(plan->out, "%s%.5g", i ? ", " : "  - normalize: {mean: [",
                isfinite(images->mean[i]) ? images->mean[i] : 0);
    for (int i = 0; i < images->channels; i++) {
        double deviation = channel_deviation(images, i);
        fprintf(plan->out, "%s%.5g", i ? ", " : "], std: [",
                deviation > 1e-6 && isfinite(deviation) ? deviation : 1);
    }
    fputs("]}\n  - hwc2chw             # channels first, for PyTorch and MindSpore\n", plan->out);
}

void write_recipe(FILE *out, const census *sample, const list_split *split_column)
{
    recipe plan = choose_recipe(out, sample);
    write_start(&plan, split_column);
    if (!plan.image) {
        fputs("  # Each column is padded with zeros to the batch's longest, where lengths differ.\n  - "
              "padded_batch: {batch_size: 64}\n",
              out);
        return;
    }
    write_columns(&plan);
    write_augmentation(&plan);
    write_normalize(&plan);
    if (plan.has_boxes)
        fputs("  # Image i has boxes[boxes_offsets[i]:boxes_offsets[i + 1]].\n  - batch: {batch_size: 8, "
              "ragged: [boxes, labels]}\n",
              out);
    else
        fprintf(out, "  - batch: {batch_size: %d}\n", plan.mask ? 16 : 64);
}

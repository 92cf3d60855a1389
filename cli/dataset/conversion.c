#include "cli/dataset/conversion.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "cli/dataset/lists.h"
#include "cli/dataset/probe.h"
#include "cli/memory.h"
#include "cli/text.h"

enum {
    USUAL_QUALITY = 90,
    ROWS_PER_SHARD = 1024,
    MOST_RENAMED = 4
};

typedef struct conversion {
    const options *given;
    const char *destination;
    dataset data;
    census features; /* Empty for an image folder. */
    outline known;   /* For records, with the columns that come late too. */
    bool has_late_columns;
    const feature *image; /* NULL for an image folder too. */
    bool from_folder, from_records, to_records, encodes_jpeg;
    FILE *out;
} conversion;

/* `path` need not exist: the nearest folder above it that does decides. */
static bool lies_within(const char *path, const char *folder)
{
    char *part = copy_text(path), inner[PATH_MAX] = "", outer[PATH_MAX];
    for (char *above = part; !realpath(above, inner) && strcmp(above, ".") != 0;)
        above = dirname(above);
    free(part);
    size_t length = realpath(folder, outer) ? strlen(outer) : 0;
    return length > 0 && strncmp(inner, outer, length) == 0 && (!inner[length] || inner[length] == '/');
}

static fl_status choose_output(conversion *self, fl_error *err)
{
    const char *kind = flag_text(self->given, "to");
    bool asks_for_records = has_flag(self->given, "shards") || has_flag(self->given, "compression");
    self->to_records = kind ? strcmp(kind, "tfrecord") == 0 : asks_for_records || !self->from_records;
    if (asks_for_records && !self->to_records)
        return fail(err, FL_ERR_JOB, "--shards and --compression are for TFRecord files, and not for '%s'",
                    kind);
    /* The job names the files that it found, but a second run would look in the whole folder again. */
    for (const char **path = self->given->operands; path[1]; path++)
        if (is_folder(*path) && lies_within(self->destination, *path))
            return fail(err, FL_ERR_JOB,
                        "the output would be inside the input '%s'; choose a path outside it", *path);
    if (!is_utf8(self->destination))
        return fail(err, FL_ERR_JOB, "a job cannot name '%s', which is not UTF-8; choose another",
                    self->destination);
    return FL_OK;
}

static bool is_like(const char *name, const char *pattern)
{
    return fnmatch(pattern, name, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

static bool describes_the_file(const char *name)
{
    return is_like(name, "image/@(height|width|format|channels|colorspace|key/sha256)");
}

/* What the output `tfrecord` adds to a row, and its schema folds back into a column. */
static bool is_own_feature(const char *name)
{
    return strstr(name, "/feedline_") != NULL;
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
    for (size_t i = 0; i < self->features.feature_count; i++) {
        const feature *one = self->features.features[i];
        bool has_images = one != self->image && one->images && one->images->good > 0;
        if (has_images || holds_pixel_positions(one))
            return fail(err, FL_ERR_JOB,
                        "the column '%s' has %s, which --resize would leave as they are; write a job",
                        one->name, has_images ? "images too" : "positions in pixels");
    }
    return FL_OK;
}

/* For a folder that only the source's kind has chosen. */
static fl_status check_unpacking(const conversion *self, fl_error *err)
{
    static const char in_the_path[] =
        "@(image/class/@(synset|text|label)|class_name|label|?(image/)file?(_)name|path)";
    const char *label = self->data.label_column, *id = NULL;
    for (size_t i = 0; i < self->features.feature_count; i++) {
        const feature *one = self->features.features[i];
        if (one == self->image || one->with_values == 0 || (label && strcmp(one->name, label) == 0) ||
            is_like(one->name, in_the_path) || describes_the_file(one->name) || is_own_feature(one->name) ||
            is_like(one->name, "@(height|width)"))
            continue;
        if (!is_like(one->name, "?(*[/_])@(id|index|path)"))
            return fail(
                err, FL_ERR_JOB,
                "an image folder would lose the feature '%s'; add --to image_folder to leave it out, or "
                "--to tfrecord to keep it",
                one->name);
        id = one->name;
    }
    if (id) {
        char *message =
            format_text("the files are not named by '%s'; for that, give the job from --print-job a "
                        "`name_column`",
                        id);
        print_warning(message, NULL);
        free(message);
    }
    return FL_OK;
}

/* A column has one run of bytes for each row, so several strings would be joined for good. */
static fl_status check_features(const conversion *self, fl_error *err)
{
    for (size_t i = 0; self->from_records && i < self->features.feature_count; i++) {
        const feature *one = self->features.features[i];
        bool is_list = one->has_steps || (strcmp(one->type, "bytes") == 0 && one->length.most > 1);
        if (is_list && (self->to_records || one == self->image))
            return fail(err, FL_ERR_JOB,
                        "the feature '%s' holds lists that a copy would flatten; write a job, with `columns` "
                        "or a `schema`",
                        one->name);
    }
    if (self->from_records && !self->data.has_examples)
        return fail(err, FL_ERR_JOB, "the records in '%s' are not Examples", self->given->operands[0]);
    if (!self->data.image_column && (self->encodes_jpeg || !self->to_records))
        return fail(err, FL_ERR_JOB, "found no images in '%s'; see `feedline inspect`, or write a job",
                    self->given->operands[0]);
    if (self->to_records)
        return has_flag(self->given, "resize") ? check_resizing(self, err) : FL_OK;
    return has_flag(self->given, "to") ? FL_OK : check_unpacking(self, err);
}

static bool has_column(const outline *known, const char *name)
{
    for (size_t i = 0; i < known->column_count; i++)
        if (strcmp(known->columns[i], name) == 0)
            return true;
    return false;
}

static void add_late_columns(conversion *self, bool with_own_features)
{
    outline *known = &self->known;
    for (size_t i = 0; i < self->features.feature_count; i++) {
        const feature *one = self->features.features[i];
        bool is_shadowed = one->has_steps && census_feature(&self->features, one->name);
        char *name = format_text("%s%s", is_shadowed ? "feature_lists/" : "", one->name);
        if (has_column(known, name) || (is_own_feature(name) && !with_own_features)) {
            free(name);
            continue;
        }
        known->columns = grow(known->columns, known->column_count, sizeof *known->columns);
        known->columns[known->column_count++] = name;
        self->has_late_columns = true;
    }
}

/* The source takes its columns from the first records, and the census has seen them all. */
static fl_status outline_records(conversion *self, fl_error *err)
{
    dataset parsed = self->data;
    parsed.uses_schema = true;
    fl_status status = outline_dataset(&parsed, &self->known, err);
    add_late_columns(self, false);
    /* Then no schema is in use. */
    if (self->has_late_columns)
        add_late_columns(self, true);
    return status;
}

static fl_status check_parts(const conversion *self, fl_error *err)
{
    if (has_flag(self->given, "usage") && !dataset_has_parts(&self->data))
        return fail(err, FL_ERR_JOB, "--usage is for MNIST and CIFAR; name the files or folder to read");
    /* A copy of a folder keeps its splits apart, where records would have them as classes. */
    bool keeps_them = self->from_folder && !self->to_records;
    return self->data.mixed.held_out && !keeps_them ? fail_mixed(&self->data, err) : FL_OK;
}

static fl_status study(conversion *self, const options *source, fl_error *err)
{
    fl_status status = dataset_open(source, ONE_PART, &self->data, &self->features, err);
    if (status == FL_ERR_JOB && self->data.kind && dataset_has_parts(&self->data) && !self->data.is_job)
        return fail(err, status, "'%s' has both training and test rows; add --usage with train, test or all",
                    source->operands[0]);
    if (status != FL_OK)
        return status;
    self->from_folder = dataset_is(&self->data, "image_folder");
    self->from_records = dataset_is(&self->data, "tfrecord");
    if (self->data.is_job)
        return fail(err, FL_ERR_JOB,
                    "convert takes a dataset, not the job '%s'; give that an `output`, and run it",
                    source->operands[0]);
    status = choose_output(self, err);
    if (status == FL_OK)
        status = check_parts(self, err);
    /* Any record may hold what the first ones do not. */
    if (status == FL_OK && self->from_records) {
        census_free(&self->features);
        status = census_take(&self->data, (scan){ .doing = "reading" }, &self->features, err);
    }
    if (status == FL_OK)
        status = require_rows(&self->features, err);
    self->image = census_feature(&self->features, self->data.image_column);
    if (status == FL_OK)
        status = check_features(self, err);
    if (status == FL_OK && self->from_records)
        return outline_records(self, err);
    if (status == FL_OK && self->to_records && dataset_is(&self->data, "file_list")) {
        char *parameters = list_keeping_text(&self->features);
        free(self->data.parameters);
        self->data.parameters = parameters;
    }
    return status == FL_OK && self->to_records ? outline_dataset(&self->data, &self->known, err) : status;
}

static void put_list(FILE *out, const char *before, const char *const *names, size_t count)
{
    fprintf(out, "%s[", before);
    for (size_t i = 0; i < count; i++) {
        fputs(i > 0 ? ", " : "", out);
        put_quoted(out, names[i]);
    }
    fputs("]\n", out);
}

/* Returns the image's column from then on. Records keep their own names. */
static const char *write_renaming(const conversion *self)
{
    const dataset *data = &self->data;
    bool has_classes = self->known.class_count > 0, has_names = self->from_folder && self->to_records;
    bool renames_image = self->to_records && !self->from_records;
    bool renames_label = self->from_folder ? has_classes : !self->to_records || !self->from_records;
    const char *const pairs[MOST_RENAMED][2] = {
        { renames_image ? data->image_column : NULL, "image/encoded" },
        { renames_label && data->image_column ? data->label_column : NULL, "image/class/label" },
        { has_names && has_classes ? "class_name" : NULL, "image/class/text" },
        { has_names ? "file_name" : NULL, "image/filename" },
    };
    const char *from[MOST_RENAMED], *to[MOST_RENAMED], *image = data->image_column;
    size_t count = 0;
    for (int i = 0; i < MOST_RENAMED; i++) {
        if (!pairs[i][0] || census_feature(&self->features, pairs[i][1]))
            continue;
        from[count] = pairs[i][0];
        to[count++] = pairs[i][1];
        image = i == 0 ? pairs[i][1] : image;
    }
    if (count > 0) {
        put_list(self->out, "  - rename:\n      input_columns: ", from, count);
        put_list(self->out, "      output_columns: ", to, count);
    }
    return image;
}

static void write_projection(const conversion *self)
{
    const outline *all = &self->known;
    const char **kept = allocate(all->column_count + 1, sizeof *kept);
    size_t count = 0;
    for (size_t i = 0; i < all->column_count; i++)
        if (!describes_the_file(all->columns[i]))
            kept[count++] = all->columns[i];
    if (count < all->column_count)
        put_list(self->out, "  # Without what described the old image.\n  - project: ", kept, count);
    free(kept);
}

/* `op` ends inside its braces. */
static void write_op(const conversion *self, const char *op, const char *column)
{
    fprintf(self->out, "  - %scolumn: ", op);
    put_quoted(self->out, column);
    fputs("}\n", self->out);
}

static void write_encoding(const conversion *self, const char *image)
{
    bool is_pixels = self->image && holds_pixels(self->image);
    char op[64];
    if (self->encodes_jpeg && !is_pixels)
        write_op(self, has_flag(self->given, "rgb") ? "decode: {mode: rgb, " : "decode: {", image);
    snprintf(op, sizeof op, "resize: {size: %" PRId64 ", antialias: true, ",
             flag_number(self->given, "resize", 0));
    if (has_flag(self->given, "resize"))
        write_op(self, op, image);
    snprintf(op, sizeof op, "encode_jpeg: {quality: %" PRId64 ", ",
             flag_number(self->given, "quality", USUAL_QUALITY));
    if (self->encodes_jpeg || is_pixels)
        write_op(self, self->encodes_jpeg ? op : "encode_png: {", image);
}

/* Returns the image's column, if there is one. */
static const char *write_stages(conversion *self)
{
    FILE *job = self->out;
    char *stages;
    self->out = open_text(&stages);
    if (self->to_records && self->encodes_jpeg)
        write_projection(self);
    const char *image = write_renaming(self);
    if (image)
        write_encoding(self, image);
    bool keeps_size = self->from_records || census_feature(&self->features, "image/height") ||
                      census_feature(&self->features, "image/width");
    if (image && self->to_records && (self->encodes_jpeg || !keeps_size))
        write_op(self, "image_size: {output_columns: [image/height, image/width], strict: false, ", image);
    close_text(self->out);
    self->out = job;
    fprintf(job, "%s%s", *stages ? "stages:\n" : "", stages);
    free(stages);
    return image;
}

/* In a folder, the shards are named after the source's. */
static char *start_of_shards(const conversion *self)
{
    const char *path = self->destination, *source = self->given->operands[0];
    bool has_slash = *path && path[strlen(path) - 1] == '/';
    if (!has_slash && !is_folder(path))
        return copy_text(path);
    char *real = is_folder(source) ? realpath(source, NULL) : NULL;
    const char *name = real ? basename(real) : "";
    name += strspn(name, "./");
    char *start = format_text("%s%s%s", path, has_slash ? "" : "/", *name && is_utf8(name) ? name : "data");
    free(real);
    return start;
}

static void write_records_output(const conversion *self)
{
    int64_t shards = self->known.rows > 0 ? (self->known.rows - 1) / ROWS_PER_SHARD + 1 : 1;
    const char *compression = flag_text(self->given, "compression");
    char *start = start_of_shards(self);
    fputs("output:\n  tfrecord: {path: ", self->out);
    put_quoted(self->out, start);
    fprintf(self->out, ", shards: %" PRId64 "%s%s}\n",
            flag_number(self->given, "shards", shards < MOST_SHARDS ? shards : MOST_SHARDS),
            compression ? ", compression: " : "", compression ? compression : "");
    free(start);
}

static void write_source(const conversion *self)
{
    fprintf(self->out, "source:\n  %s: {%s", self->data.kind, self->data.parameters);
    for (size_t i = 0; self->has_late_columns && i < self->known.column_count; i++) {
        fputs(i > 0 ? ", " : ", columns: [", self->out);
        put_quoted(self->out, self->known.columns[i]);
    }
    fputs(self->has_late_columns                  ? "]}\n"
          : self->from_folder && self->to_records ? ", with_names: true}\n"
                                                  : "}\n",
          self->out);
}

static void write_job(conversion *self)
{
    const options *given = self->given;
    write_source(self);
    fputs(has_flag(given, "shuffle") ? "shuffle: true\n" : "", self->out);
    fprintf(self->out, "shard: auto           # ranks, if there are any, share the files to write\n%s",
            has_flag(given, "skip-bad") ? "on_error: skip\n" : "");
    const char *image = write_stages(self);
    if (self->to_records) {
        write_records_output(self);
        return;
    }
    fputs("output:\n  image_folder: {path: ", self->out);
    put_quoted(self->out, self->destination);
    fputs(", column: ", self->out);
    put_quoted(self->out, image);
    fputs("}\n", self->out);
}

fl_status compose_conversion(const options *given, char **text, fl_error *err)
{
    options source = *given;
    conversion self = { given, given->operands[--source.operand_count],
                        .encodes_jpeg = has_flag(given, "resize") || has_flag(given, "quality") };
    *text = NULL;
    fl_status status = study(&self, &source, err);
    if (status == FL_OK) {
        self.out = open_text(text);
        write_job(&self);
        close_text(self.out);
    }
    outline_free(&self.known);
    census_free(&self.features);
    dataset_free(&self.data);
    return status;
}

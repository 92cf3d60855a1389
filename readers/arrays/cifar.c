/* Binary CIFAR-10 and CIFAR-100: records of one or two label bytes and three colour planes. */
#include <string.h>

#include "formats/csv.h"
#include "readers/arrays/download.h"

enum {
    SIDE = 32,
    PIXELS = SIDE * SIDE,
    CHANNELS = 3,
    IMAGE_BYTES = PIXELS * CHANNELS,
    MOST_LABELS = 2,
    MOST_FILES = 6,
    MOST_NAME_BYTES = 1 << 16
};

typedef struct edition {
    fl_download_kind binary, python;
    const char *archive, *pickles[2];
    const char *files[MOST_FILES];
    int training_files[2]; /* The first, and the one after the last. */
    const char *labels[MOST_LABELS];
    int label_count;
    const char *names_file; /* Of the last label. */
    int class_count;
} edition;

static fl_status add_files(fl_download *download, fl_error *err);

static const edition cifar10 = {
    .archive = "cifar-10-binary.tar.gz",
    .binary = { add_files, { "", "cifar-10-batches-bin/" } },
    .python = { .folders = { "", "cifar-10-batches-py/" } },
    .pickles = { "data_batch_1", "test_batch" },
    .files = { "data_batch_1.bin", "data_batch_2.bin", "data_batch_3.bin", "data_batch_4.bin",
               "data_batch_5.bin", "test_batch.bin" },
    .training_files = { 0, 5 },
    .labels = { "label" },
    .label_count = 1,
    .names_file = "batches.meta.txt",
    .class_count = 10,
};

static const edition cifar100 = {
    .archive = "cifar-100-binary.tar.gz",
    .binary = { add_files, { "", "cifar-100-binary/" } },
    .python = { .folders = { "", "cifar-100-python/" } },
    .pickles = { "train", "test" },
    .files = { "test.bin", "train.bin" },
    .training_files = { 1, 2 },
    .labels = { "coarse_label", "fine_label" },
    .label_count = 2,
    .names_file = "fine_label_names.txt",
    .class_count = 100,
};

static void interleave(const void *how, const void *stored, fl_tensor *out)
{
    const uint8_t *restrict planes = stored;
    uint8_t *restrict pixels = out->data;
    for (size_t i = 0; i < PIXELS; i++)
        for (size_t channel = 0; channel < CHANNELS; channel++)
            pixels[i * CHANNELS + channel] = planes[channel * PIXELS + i];
}

static fl_status add_file(fl_download *download, const edition *kind, const char *path, fl_error *err)
{
    const fl_data_file *file;
    fl_status status = fl_data_file_open(path, download->environment, &file, err);
    if (status != FL_OK)
        return status;
    uint64_t labels = (uint64_t)kind->label_count, stride = labels + IMAGE_BYTES;
    if (file->size % stride != 0)
        return fl_fail(err, FL_ERR_DATA,
                       "%s: its size is not a whole number of records of %d bytes; unpack it again from %s",
                       path, (int)stride, kind->archive);
    const fl_array_field fields[1 + MOST_LABELS] = { { file, labels, stride, interleave, IMAGE_BYTES },
                                                     fl_array_label_field(file, 0, stride),
                                                     fl_array_label_field(file, 1, stride) };
    return fl_array_source_add(&download->array, (int64_t)(file->size / stride), fields,
                               &download->environment->arena, err);
}

static fl_status refuse_folder(const edition *kind, fl_download *download, const char *missing, fl_error *err)
{
    fl_download python = *download;
    python.kind = &kind->python;
    for (size_t i = 0; i < FL_COUNT_OF(kind->pickles); i++) {
        const char *pickle = fl_download_find(&python, kind->pickles[i]);
        if (pickle)
            return fl_fail(
                err, FL_ERR_IO,
                "'%s' belongs to the Python version, whose pickles cannot be read; download and unpack %s",
                pickle, kind->archive);
    }
    return fl_fail(err, FL_ERR_IO, "'%s' has no file '%s'; unpack %s there, or check `path` and `usage`",
                   download->params->path, missing, kind->archive);
}

static fl_status add_rows(fl_download *download, const edition *kind, fl_error *err)
{
    const fl_download_params *p = download->params;
    const char *missing = NULL, *missing_training = NULL;
    int training_files = 0;
    bool has_test = false;
    for (int i = 0; i < MOST_FILES && kind->files[i]; i++) {
        bool is_training = i >= kind->training_files[0] && i < kind->training_files[1];
        if (!fl_usage_includes(p->usage, is_training ? FL_USAGE_TRAIN : FL_USAGE_TEST))
            continue;
        const char *path = fl_download_find(download, kind->files[i]);
        fl_status status = path ? add_file(download, kind, path, err) : FL_OK;
        if (status != FL_OK)
            return status;
        training_files += path && is_training;
        has_test |= path && !is_training;
        if (!path && !missing)
            missing = kind->files[i];
        if (!path && is_training)
            missing_training = kind->files[i];
    }
    if (!download->array.first)
        return refuse_folder(kind, download, missing, err);
    fl_status status = training_files > 0 && has_test ? fl_check_both_parts(download, err) : FL_OK;
    if (status != FL_OK || training_files == 0 || !missing_training)
        return status;
    /* One file by itself is a sample that someone has picked. A few are an unpacking that failed. */
    if (training_files > 1 && !(p->usage == FL_USAGE_ALL && download->states_usage))
        return fl_fail(
            err, FL_ERR_IO,
            "%s: '%s' is missing from the training set; unpack %s again, or set `usage` to 'all' to read "
            "the files that are there",
            p->path, missing_training, kind->archive);
    fl_warn(download->environment, "%s: '%s' is missing, so only a part of the training set is read", p->path,
            missing_training);
    return FL_OK;
}

/* The names are a courtesy: without a file that lists them all, there are none. */
static void name_classes(fl_source *source, const edition *kind, fl_download *download)
{
    const char *path = fl_download_find(download, kind->names_file);
    const char **names =
        fl_arena_new(&download->environment->arena, (size_t)kind->class_count, sizeof *names);
    char *text;
    size_t length;
    if (!path || !names ||
        fl_load_text((fl_path){ .name = path }, MOST_NAME_BYTES, &download->environment->arena, &text,
                     &length, NULL) != FL_OK)
        return;
    fl_csv_row *line;
    if (fl_csv_parse(text, length, (fl_csv_dialect){ '\t' }, FL_ENDLESS, &download->environment->arena, &line,
                     NULL) != FL_OK)
        return;
    int count = 0;
    for (; line && count < kind->class_count; line = line->next)
        names[count++] = line->cells[line->width - 1];
    if (!line && count == kind->class_count) {
        source->classes = names;
        source->class_count = count;
    }
}

static fl_status add_files(fl_download *download, fl_error *err)
{
    const edition *kind = (const edition *)download->kind;
    fl_source *source = &download->array.source;
    fl_arena *arena = &download->environment->arena;
    fl_status status =
        fl_schema_add(&source->schema, arena, "image", &(fl_type){ FL_U8, 3, { SIDE, SIDE, CHANNELS } }, err);
    for (int i = 0; i < kind->label_count && status == FL_OK; i++)
        status = fl_schema_add(&source->schema, arena, kind->labels[i], &(fl_type){ FL_U32 }, err);
    if (status == FL_OK)
        status = add_rows(download, kind, err);
    if (status == FL_OK)
        name_classes(source, kind, download);
    return status;
}

static fl_status cifar10_open(const void *params, fl_source *const *jobs, fl_environment *environment,
                              fl_source **out, fl_error *err)
{
    return fl_download_open(&cifar10.binary, params, environment, out, err);
}

static fl_status cifar100_open(const void *params, fl_source *const *jobs, fl_environment *environment,
                               fl_source **out, fl_error *err)
{
    return fl_download_open(&cifar100.binary, params, environment, out, err);
}

static fl_claim claim_cifar10(fl_detection *detection, fl_match *file)
{
    return fl_download_claim(detection, file, "@(data_batch_1|test_batch).bin?(.gz)");
}

const fl_def fl_source_cifar10 = {
    .role = FL_ROLE_SOURCE,
    .name = "cifar10",
    .summary = "Read the binary version of CIFAR-10 as 'image', uint8[32, 32, 3], and 'label', a uint32.",
    .version = 1,
    .params = fl_download_param_table,
    .open = cifar10_open,
    .detect = &(const fl_detector){ claim_cifar10, fl_download_configure },
};

static fl_claim claim_cifar100(fl_detection *detection, fl_match *file)
{
    return fl_download_claim(detection, file, "fine_label_names.txt");
}

const fl_def fl_source_cifar100 = {
    .role = FL_ROLE_SOURCE,
    .name = "cifar100",
    .summary = "Read the binary version of CIFAR-100 as 'image', uint8[32, 32, 3], and the uint32 columns "
               "'coarse_label' and 'fine_label'.",
    .version = 1,
    .params = fl_download_param_table,
    .open = cifar100_open,
    .detect = &(const fl_detector){ claim_cifar100, fl_download_configure },
};

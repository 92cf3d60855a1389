/* MNIST and its look-alikes: pairs of idx files, one of images and one of labels. */
#include <endian.h>

#include "readers/arrays/download.h"

enum {
    IDX_OF_BYTES = 0x800, /* The first word of an idx file, less its rank. */
    IMAGES_RANK = 3,
    LABELS_RANK = 1
};

typedef struct idx_file {
    const fl_data_file *file;
    int64_t shape[IMAGES_RANK];
    uint64_t offset, row_size;
} idx_file;

static fl_status open_idx(const char *path, int rank, fl_environment *environment, idx_file *out,
                          fl_error *err)
{
    uint32_t words[1 + IMAGES_RANK];
    *out = (idx_file){ .offset = (size_t)(1 + rank) * sizeof *words, .row_size = 1 };
    fl_status status = fl_data_file_open(path, environment, &out->file, err);
    if (status == FL_OK)
        status = fl_data_file_peek(out->file, 0, out->offset, words, err);
    if (status != FL_OK)
        return status;
    if (be32toh(words[0]) != (uint32_t)(IDX_OF_BYTES + rank))
        return fl_fail(err, FL_ERR_DATA, "%s: this is not an idx file of %s; fetch it again", path,
                       rank == IMAGES_RANK ? "images" : "labels");
    for (int i = 0; i < rank; i++) {
        out->shape[i] = be32toh(words[1 + i]);
        out->row_size *= i > 0 ? (uint64_t)out->shape[i] : 1;
    }
    uint64_t size = out->file->size - out->offset;
    if (out->row_size == 0 || size % out->row_size != 0 || size / out->row_size != (uint64_t)out->shape[0])
        return fl_fail(
            err, FL_ERR_DATA,
            "%s: its header promises %lld rows of %llu byte(s), but %llu bytes follow; fetch it again", path,
            (long long)out->shape[0], (unsigned long long)out->row_size, (unsigned long long)size);
    return FL_OK;
}

/* Some unpackers turn the last dash of the name into a dot. */
static const char *find_idx(fl_download *download, const char *part, const char *content, int rank)
{
    const char *path = NULL;
    for (const char *mark = "-."; *mark && !path; mark++)
        path =
            fl_download_find(download, fl_phrase_of("%s-%s%cidx%d-ubyte", part, content, *mark, rank).text);
    return path;
}

/* A part with neither of its files adds nothing. */
static fl_status add_part(fl_download *download, const char *part, fl_error *err)
{
    fl_array_source *self = &download->array;
    const char *images_path = find_idx(download, part, "images", IMAGES_RANK);
    const char *labels_path = find_idx(download, part, "labels", LABELS_RANK);
    if (!images_path && !labels_path)
        return FL_OK;
    if (!images_path || !labels_path)
        return fl_fail(err, FL_ERR_IO, "'%s' needs '%s-%s-ubyte' beside it, plain or .gz",
                       images_path ? images_path : labels_path, part,
                       images_path ? "labels-idx1" : "images-idx3");
    idx_file images, labels;
    fl_status status = open_idx(images_path, IMAGES_RANK, download->environment, &images, err);
    if (status == FL_OK)
        status = open_idx(labels_path, LABELS_RANK, download->environment, &labels, err);
    if (status != FL_OK)
        return status;
    if (images.shape[0] != labels.shape[0])
        return fl_fail(err, FL_ERR_DATA,
                       "'%s' holds %lld images, but '%s' holds %lld labels; fetch both again", images_path,
                       (long long)images.shape[0], labels_path, (long long)labels.shape[0]);
    fl_type type = { FL_U8, 3, { images.shape[1], images.shape[2], 1 } };
    fl_type *column = &self->source.schema.columns[0].type;
    if (self->first && !fl_type_equal(column, &type))
        return fl_fail(err, FL_ERR_DATA,
                       "%s: its images are %s, but those of the other part are %s; choose one with `usage`",
                       images_path, fl_type_text(&type).text, fl_type_text(column).text);
    *column = type;
    const fl_array_field fields[] = { { images.file, images.offset, images.row_size },
                                      fl_array_label_field(labels.file, labels.offset, 1) };
    return fl_array_source_add(self, images.shape[0], fields, &download->environment->arena, err);
}

static fl_status add_files(fl_download *download, fl_error *err)
{
    const fl_download_params *p = download->params;
    fl_schema *schema = &download->array.source.schema;
    fl_status status =
        fl_schema_add(schema, &download->environment->arena, "image", &(fl_type){ FL_U8 }, err);
    if (status == FL_OK)
        status = fl_schema_add(schema, &download->environment->arena, "label", &(fl_type){ FL_U32 }, err);
    if (status == FL_OK && fl_usage_includes(p->usage, FL_USAGE_TEST))
        status = add_part(download, "t10k", err);
    if (status == FL_OK && fl_usage_includes(p->usage, FL_USAGE_TRAIN))
        status = add_part(download, "train", err);
    if (status == FL_OK && find_idx(download, "t10k", "images", IMAGES_RANK) &&
        find_idx(download, "train", "images", IMAGES_RANK))
        status = fl_check_both_parts(download, err);
    if (status != FL_OK || download->array.first)
        return status;
    return fl_fail(err, FL_ERR_IO,
                   "'%s' has no file '%s-images-idx3-ubyte', plain or .gz; check `path` and `usage`", p->path,
                   p->usage == FL_USAGE_TEST ? "t10k" : "train");
}

static fl_status mnist_open(const void *params, fl_source *const *jobs, fl_environment *environment,
                            fl_source **out, fl_error *err)
{
    static const fl_download_kind mnist = { add_files, { "", "raw/" } };
    return fl_download_open(&mnist, params, environment, out, err);
}

static fl_claim claim_mnist(fl_detection *detection, fl_match *file)
{
    return fl_download_claim(detection, file, "@(train|t10k)-images?idx3-ubyte?(.gz)");
}

const fl_def fl_source_mnist = {
    .role = FL_ROLE_SOURCE,
    .name = "mnist",
    .summary = "Read the idx files of MNIST or Fashion-MNIST, plain or .gz, as 'image', uint8[28, 28, 1], "
               "and 'label', a uint32.",
    .version = 1,
    .params = fl_download_param_table,
    .open = mnist_open,
    .detect = &(const fl_detector){ claim_mnist, fl_download_configure },
};

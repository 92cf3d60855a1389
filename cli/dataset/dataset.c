#include "cli/dataset/dataset.h"

#include <errno.h>
#include <fnmatch.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/json.h"
#include "cli/memory.h"
#include "cli/text.h"

enum {
    MOST_FILES_TRIED = 10000
};

static const char image_names[] = "*.@(jp?(e)g|jpe|jfif|mpo|png|webp|bmp|gif|tif?(f)|p[pgb]m|heic|avif)";

static bool is_named(const char *path, const char *pattern)
{
    return fnmatch(pattern, basename(path), FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

bool dataset_is(const dataset *data, const char *kind)
{
    return strcmp(data->kind, kind) == 0;
}

static bool takes_usage(const char *kind)
{
    return strcmp(kind, "mnist") == 0 || strcmp(kind, "cifar10") == 0 || strcmp(kind, "cifar100") == 0;
}

bool dataset_has_parts(const dataset *data)
{
    return takes_usage(data->kind);
}

static fl_status use(dataset *data, const char *kind, const char *before, const char *path, const char *after)
{
    data->kind = copy_text(kind);
    FILE *out = open_text(&data->parameters);
    fputs(before, out);
    put_quoted(out, path);
    fputs(after, out);
    close_text(out);
    return FL_OK;
}

fl_status fail_mixed(const dataset *data, fl_error *err)
{
    const mixture *parts = &data->mixed;
    if (!parts->training)
        return fail(
            err, FL_ERR_JOB,
            "'%s' mixes held-out splits, such as '%s', and has none for training; name the one to read",
            data->given->operands[0], parts->held_out);
    return fail(err, FL_ERR_JOB,
                "'%s' has both '%s' and the held-out '%s'%s; name the files or folder to read",
                data->given->operands[0], parts->training, parts->held_out,
                parts->has_several ? ", and more such splits" : "");
}

static fl_status choose_files(dataset *data, fl_error *err)
{
    if (data->wanted == EVERY_PART || data->mixed.held_out || (data->wanted == ONE_PART && !data->is_whole))
        return FL_OK;
    data->mixed = keep_training_files(&data->records);
    return data->mixed.held_out && (data->wanted == ONE_PART || !data->mixed.training) ? fail_mixed(data, err)
                                                                                       : FL_OK;
}

static fl_status use_records(dataset *data, fl_error *err)
{
    records_choose(&data->records);
    if (data->records.count == 0)
        return fail(err, FL_ERR_IO, "no TFRecord file matches '%s'; check the path",
                    data->given->operands[0]);
    fl_status status = choose_files(data, err);
    if (status != FL_OK)
        return status;
    char *files = records_as_yaml(&data->records, data->is_whole);
    data->kind = copy_text("tfrecord");
    data->parameters = format_text("files: %s", files);
    free(files);
    return FL_OK;
}

/* Each of the .npy files among `data->records` is a column with the file's name. */
static fl_status use_arrays(dataset *data, fl_error *err)
{
    record_files arrays = { 0 };
    for (size_t i = 0; i < data->records.count; i++)
        if (is_named(data->records.paths[i], "*.npy"))
            records_add_file(&arrays, data->records.paths[i]);
    records_free(&data->records);
    data->records = arrays;
    records_sort(&data->records);
    fl_status status = choose_files(data, err);
    if (status != FL_OK)
        return status;
    data->kind = copy_text("npy");
    FILE *out = open_text(&data->parameters);
    const char *before = "columns: {";
    for (size_t i = 0; i < data->records.count; i++) {
        const char *path = data->records.paths[i];
        char *name = format_text("%.*s", (int)(strlen(basename(path)) - strlen(".npy")), basename(path));
        fputs(before, out);
        put_quoted(out, name);
        fputs(": ", out);
        put_quoted(out, path);
        free(name);
        before = ", ";
    }
    fputc('}', out);
    close_text(out);
    records_free(&data->records);
    return FL_OK;
}

static fl_status use_files(dataset *data, fl_error *err)
{
    bool are_arrays = data->records.count > 0;
    for (size_t i = 0; i < data->records.count; i++) {
        const char *path = data->records.paths[i];
        are_arrays &= is_named(path, "*.npy");
        if (is_named(path, image_names))
            return fail(err, FL_ERR_IO,
                        "'%s' is an image among several paths; name one image, or their folder", path);
    }
    return are_arrays ? use_arrays(data, err) : use_records(data, err);
}

static void take_source(dataset *data, json *source)
{
    data->kind = copy_text(json_first_key(source));
    char *text = json_to_text(json_get(source, data->kind));
    data->parameters =
        format_text("%.*s", text[0] == '{' ? (int)(strrchr(text, '}') - text - 1) : 0, text + 1);
    data->is_job = true;
    free(text);
}

static fl_status use_job(dataset *data, const char *path, fl_error *err)
{
    fl_job *job;
    json *root = NULL;
    fl_status status = fl_job_open(path, &job, err);
    if (status == FL_OK)
        status = json_of_job(fl_job_to_json, job, &root, err);
    if (status == FL_OK)
        take_source(data, json_get(root, "source"));
    json_free(root);
    fl_job_free(job);
    return status;
}

static fl_status use_file(dataset *data, const char *path, fl_error *err)
{
    if (is_named(path, "*.@(y?(a)ml|json)"))
        return use_job(data, path, err);
    if (is_named(path, "*.@(csv|tsv|txt)?(.gz)"))
        return use(data, "file_list", "path: ", path, "");
    if (is_named(path, image_names))
        return use(data, "file_list", "columns: {image: {type: file, values: [", path, "]}}");
    records_add_file(&data->records, path);
    return use_files(data, err);
}

static const char *kind_told_by(const FTSENT *file)
{
    if (is_named(file->fts_name, image_names))
        return "image_folder";
    if (is_named(file->fts_name, "@(train|t10k)-images?idx3-ubyte?(.gz)"))
        return "mnist";
    if (is_named(file->fts_name, "@(data_batch_1|test_batch).bin?(.gz)"))
        return "cifar10";
    if (is_named(file->fts_name, "fine_label_names.txt"))
        return "cifar100";
    if (is_named(file->fts_name, "*.npy"))
        return file->fts_level == 1 ? "npy" : NULL;
    return looks_like_records(file->fts_path) ? "tfrecord" : NULL;
}

/* The folder's own files go first, so that a picture beside the shards does not make it an image folder. */
static const char *kind_of_folder(const char *path, bool is_deep)
{
    const char *kind = NULL;
    FTS *walk = checked(fts_open((char *[]){ (char *)path, NULL }, FTS_LOGICAL | FTS_NOSTAT, NULL));
    int tried = 0;
    for (FTSENT *entry; tried++ < MOST_FILES_TRIED && (entry = fts_read(walk));) {
        bool is_folder = entry->fts_info == FTS_D || entry->fts_info == FTS_DP;
        if (entry->fts_level > 0 && (entry->fts_name[0] == '.' || (is_folder && !is_deep))) {
            fts_set(walk, entry, FTS_SKIP);
            continue;
        }
        const char *told = is_folder ? NULL : kind_told_by(entry);
        bool is_weak = told && (strcmp(told, "image_folder") == 0 || strcmp(told, "npy") == 0);
        if (told && (!is_weak || !kind || strcmp(kind, "npy") == 0))
            kind = told;
        if (told && (!is_weak || is_deep))
            break;
    }
    fts_close(walk);
    return kind;
}

/* NULL if it holds nothing that is known. */
static const char *kind_in(const char *path)
{
    const char *own = kind_of_folder(path, false);
    const char *kind = own && strcmp(own, "npy") != 0 ? own : kind_of_folder(path, true);
    return kind ? kind : own;
}

static bool holds_data(const char *path)
{
    return kind_in(path) != NULL;
}

static fl_status use_download(dataset *data, const char *kind, const char *path)
{
    const char *usage = data->wanted == EVERY_PART      ? "all"
                        : data->wanted == TRAINING_PART ? "train"
                                                        : flag_text(data->given, "usage");
    char *after = usage ? format_text(", usage: %s", usage) : copy_text("");
    fl_status status = use(data, kind, "path: ", path, after);
    free(after);
    return status;
}

static fl_status use_folder(dataset *data, const char *path, fl_error *err)
{
    const char *kind = kind_in(path);
    /* Shards are found at any depth, so their paths tell. */
    if (data->wanted != EVERY_PART && !(kind && strcmp(kind, "tfrecord") == 0))
        data->mixed = find_split_folders(path, holds_data);
    if (data->wanted == TRAINING_PART && data->mixed.held_out) {
        if (!data->mixed.training || data->mixed.has_several)
            return fail_mixed(data, err);
        path = data->mixed.training;
        kind = kind_in(path);
    }
    kind = kind ? kind : "image_folder";
    if (takes_usage(kind))
        return use_download(data, kind, path);
    bool takes_all = data->wanted == EVERY_PART || (data->wanted == ONE_PART && data->mixed.held_out);
    if (strcmp(kind, "image_folder") == 0 && takes_all)
        return use(data, kind, "path: ", path, ", mix_splits: true");
    if (strcmp(kind, "tfrecord") != 0 && strcmp(kind, "npy") != 0)
        return use(data, kind, "path: ", path, "");
    data->is_whole = true;
    records_add_folder(&data->records, path, strcmp(kind, "tfrecord") == 0);
    return strcmp(kind, "npy") == 0 ? use_arrays(data, err) : use_records(data, err);
}

fl_status dataset_find(const options *given, part_wanted wanted, dataset *out, fl_error *err)
{
    *out = (dataset){ given, .wanted = wanted };
    for (int i = 0; i < given->operand_count; i++) {
        const char *path = given->operands[i];
        struct stat status;
        bool exists = stat(path, &status) == 0;
        int number = errno;
        if (!exists && number == ENOENT && records_add_shards(&out->records, path)) {
            out->is_whole = true;
            continue;
        }
        if (!exists && (number != ENOENT || !strpbrk(path, "*?[")))
            return fail(err, FL_ERR_IO, "cannot open '%s': %s; check the path", path, strerror(number));
        if (exists && given->operand_count == 1)
            return S_ISDIR(status.st_mode) ? use_folder(out, path, err) : use_file(out, path, err);
        size_t before = out->records.count;
        if (!exists)
            records_add_matches(&out->records, path);
        else if (S_ISDIR(status.st_mode))
            records_add_folder(&out->records, path, true);
        else
            records_add_file(&out->records, path);
        if (!exists && out->records.count == before)
            return fail(err, FL_ERR_IO, "no file matches '%s'; check the path", path);
    }
    return use_files(out, err);
}

void dataset_free(dataset *data)
{
    records_free(&data->records);
    mixture_free(&data->mixed);
    free(data->kind);
    free(data->parameters);
    free(data->images);
    free(data->image_column);
    free(data->label_column);
}

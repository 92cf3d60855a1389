#include "readers/tokens/files.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "base/threads.h"
#include "formats/companions.h"
#include "formats/npy.h"
#include "readers/mixed_splits.h"
#include "readers/records/gaps.h"
#include "readers/unfinished.h"

#define DATA ".bin"
#define NUMBERED                                                                                             \
    "-?????"                                                                                                 \
    "-of-?????"

enum {
    LLMC_HEADER_BYTES = 1024
};

static bool ends_in(const char *path, const char *extension)
{
    const char *dot = strrchr(basename(path), '.');
    return dot && strcmp(dot, extension) == 0;
}

/* NULL when memory runs out. */
static const char *with_extension(const char *path, const char *extension, fl_arena *arena)
{
    return fl_arena_printf(arena, "%.*s%s", (int)(strrchr(path, '.') - path), path, extension);
}

static bool is_usual(const char *path)
{
    return ends_in(path, DATA) || ends_in(path, FL_INDEX_EXTENSION) || ends_in(path, ".npy");
}

/* A wildcard may also match notes or a vocabulary. An index stands for its .bin, unless that is named too. */
static fl_status arrange(const void *settings, fl_matches *files, fl_environment *environment, fl_error *err)
{
    size_t kept = 0;
    bool has_usual = false;
    for (size_t i = 0; i < files->count; i++)
        has_usual |= is_usual(files->items[i].path);
    for (size_t i = 0; i < files->count; i++)
        if (!has_usual || is_usual(files->items[i].path) ||
            strcmp(files->items[i].path, files->items[i].pattern) == 0 ||
            !fl_has_wildcard(files->items[i].pattern))
            files->items[kept++] = files->items[i];
    files->count = kept;
    fl_status status = fl_check_gaps(files->items, files->count, err);
    fl_matches_sort(files);
    kept = 0;
    for (size_t i = 0; i < files->count && status == FL_OK; i++) {
        fl_match match = files->items[i];
        bool is_index = ends_in(match.path, FL_INDEX_EXTENSION);
        if (is_index && !(match.path = with_extension(match.path, DATA, &environment->arena)))
            return fl_fail_memory(err);
        if (!is_index || kept == 0 || strcmp(files->items[kept - 1].path, match.path) != 0)
            files->items[kept++] = match;
    }
    files->count = kept;
    return status;
}

/* Megatron names a pair of files by what they start with, and the output `tokens` its shards. */
static const char *complete_prefix(const char *name, fl_environment *environment)
{
    if (is_usual(name) || fl_has_wildcard(basename(name)) || strchr(basename(name), '{'))
        return name;
    fl_object_info info;
    fl_stat((fl_path){ environment, name }, &info, NULL);
    static const char *const endings[] = { DATA, NUMBERED DATA };
    for (size_t i = 0; i < FL_COUNT_OF(endings) && info.kind != FL_OBJECT_FILE; i++) {
        const char *whole = fl_arena_printf(&environment->arena, "%s%s", name, endings[i]);
        if (!whole || fl_glob(whole, environment, &(fl_matches){ 0 }, &(fl_error){ 0 }) == FL_OK)
            return whole;
    }
    return name;
}

static fl_status refuse(const fl_data_file *file, fl_status status, fl_error *err)
{
    if (status != FL_OK)
        fl_error_prefix(err, "%s", file->object.path);
    return status;
}

/* The last sequence must end where the file does, which shows a lost end, a wrong type and a stranger's
 * index. */
static fl_status read_index(fl_token_file *file, fl_error *err)
{
    uint8_t start[FL_MEGATRON_HEADER_BYTES];
    const fl_data_file *index = file->index;
    fl_megatron_header *header = &file->header;
    fl_status status = fl_data_file_peek(index, 0, FL_MIN(index->size, sizeof start), start, err);
    if (status == FL_OK)
        status = refuse(index, fl_megatron_parse(start, index->size, header, err), err);
    uint32_t length = 0;
    uint64_t offset = 0;
    if (status == FL_OK && header->sequences > 0)
        status = fl_data_file_peek(index, fl_megatron_length_at(header->sequences - 1), sizeof length,
                                   &length, err);
    if (status == FL_OK && header->sequences > 0)
        status = fl_data_file_peek(index, fl_megatron_offset_at(header, header->sequences - 1), sizeof offset,
                                   &offset, err);
    if (status != FL_OK)
        return status;
    size_t width = header->width;
    uint64_t end = offset + length * width;
    if (end != file->data.size || end % width != 0)
        return fl_fail(
            err, FL_ERR_DATA, "%s: the file %s: it has %" PRIu64 " bytes, and '%s' says %" PRIu64 "; %s",
            file->data.object.path, end > file->data.size ? "is cut short" : "does not match its index",
            file->data.size, index->object.path, end, "fetch or write both again");
    file->dtype = header->dtype;
    file->tokens = (int64_t)(end / width);
    file->documents = header->documents;
    return FL_OK;
}

static fl_status read_npy(fl_token_file *file, const char *start, size_t size, fl_error *err)
{
    fl_npy_layout layout;
    fl_status status = fl_npy_parse(start, size, &layout, err);
    if (status != FL_OK)
        return status;
    const fl_type *type = &layout.type;
    if (!fl_dtype_is_integer(type->dtype) || type->rank < 1 || type->rank > 2 || layout.is_big_endian)
        return fl_fail(
            err, FL_ERR_DATA,
            "it holds %s%s; save little-endian whole numbers, as one list or as a row for each document",
            layout.is_big_endian ? "big-endian " : "", fl_type_text(type).text);
    if (fl_type_bytes(type) > file->data.size - layout.offset)
        return fl_fail(err, FL_ERR_DATA,
                       "the file is cut short: it has no room for its %s; save or fetch it again",
                       fl_type_text(type).text);
    file->dtype = type->dtype;
    file->offset = layout.offset;
    file->tokens = (int64_t)fl_type_elements(type);
    file->documents = type->rank == 2 && file->tokens > 0 ? type->shape[0] : 1;
    return FL_OK;
}

/* llm.c puts 256 int32 before the tokens: a mark, a version and their count. FL_ANY_DTYPE for any other file.
 */
static fl_dtype llmc_dtype(const void *start, size_t size, int64_t *tokens)
{
    int32_t header[3] = { 0 };
    if (size >= LLMC_HEADER_BYTES)
        memcpy(header, start, sizeof header);
    *tokens = header[2];
    return header[0] == 20240520 && header[1] == 1   ? FL_U16
           : header[0] == 20240801 && header[1] == 7 ? FL_U32
                                                     : FL_ANY_DTYPE;
}

/* Any bytes pass for tokens, so the name is all that can show a mistake. */
static const char *advice_by_name(const char *path)
{
    static const char *const advice[][2] = {
        { ".gz", "it is compressed, and tokens are read by position; decompress it" },
        { ".zst", "it is compressed, and tokens are read by position; decompress it" },
        { ".txt", "it is named as text; read it with the source `text`, and tokenize that" },
        { ".json", "it is named as JSON; read it with the source `jsonl`" },
        { ".jsonl", "it is named as JSON; read it with the source `jsonl`" },
        { ".parquet", "it is named as Parquet; read it with the source `parquet`" },
        { ".npz", "it is an archive of arrays; save one of them as .npy" },
    };
    for (size_t i = 0; i < FL_COUNT_OF(advice); i++)
        if (ends_in(path, advice[i][0]))
            return advice[i][1];
    return NULL;
}

/* Some projects name raw files .npy, so the content decides. */
static fl_status read_unindexed(fl_token_file *file, const char *start, size_t size, fl_dtype stated,
                                fl_error *err)
{
    if (strncmp(start, "\x93NUMPY", strlen("\x93NUMPY")) == 0)
        return read_npy(file, start, size, err);
    uint64_t bytes = file->data.size;
    file->documents = 1;
    if ((file->dtype = llmc_dtype(start, size, &file->tokens)) != FL_ANY_DTYPE) {
        file->offset = LLMC_HEADER_BYTES;
        return file->tokens >= 0 &&
                       bytes - file->offset == (uint64_t)file->tokens * fl_dtype_size(file->dtype)
                   ? FL_OK
                   : fl_fail(err, FL_ERR_DATA,
                             "it does not have the %" PRId64 " tokens that its header says; fetch it again",
                             file->tokens);
    }
    if (advice_by_name(file->data.object.path))
        return fl_fail(err, FL_ERR_JOB, "%s", advice_by_name(file->data.object.path));
    if (stated == FL_ANY_DTYPE)
        return fl_fail(
            err, FL_ERR_JOB,
            "it has no header and no .idx file beside it, so its type is unknown; give a `dtype`, such "
            "as uint16");
    if (bytes % fl_dtype_size(stated) != 0)
        return fl_fail(err, FL_ERR_DATA,
                       "its %" PRIu64 " bytes are no whole number of %s; check `dtype`, or fetch it again",
                       bytes, fl_dtype_name(stated));
    file->dtype = stated;
    file->tokens = (int64_t)(bytes / fl_dtype_size(stated));
    return FL_OK;
}

typedef struct opening {
    fl_token_files *out;
    fl_dtype stated;
    fl_object *indexes; /* By file at first, with no `path` where there is none. */
} opening;

static fl_status look_for_index(void *argument, int64_t number, fl_error *err)
{
    const opening *self = argument;
    const fl_data_file *data = &self->out->files[number].data;
    fl_object *index = &self->indexes[number];
    if (!index->path)
        return FL_OK;
    /* The listing has asked this of numbered shards. */
    char stem[PATH_MAX];
    const char *real = data->object.real_path;
    snprintf(stem, sizeof stem, "%.*s", (int)(strlen(real) - strlen(DATA)), real);
    fl_status status = ends_in(real, DATA) && fl_shard_stem_length(real) == 0
                           ? fl_check_finished_stem(stem, basename(real), data->environment, err)
                           : FL_OK;
    fl_object_info info = { 0 };
    if (status == FL_OK)
        status = fl_stat_optional((fl_path){ data->environment, index->path }, &info, err);
    if (info.kind <= FL_OBJECT_MISSING && !info.is_link)
        index->path = NULL;
    return status;
}

static fl_status read_layout(void *argument, int64_t number, fl_error *err)
{
    const opening *self = argument;
    fl_token_file *file = &self->out->files[number];
    if (file->index)
        return read_index(file, err);
    char start[FL_NPY_LONGEST_HEADER + 1];
    size_t size = FL_MIN(file->data.size, FL_NPY_LONGEST_HEADER);
    fl_status status = fl_data_file_peek(&file->data, 0, size, start, err);
    start[size] = '\0';
    return status == FL_OK ? refuse(&file->data, read_unindexed(file, start, size, self->stated, err), err)
                           : status;
}

/* Never loaded or inflated, since a file of tokens may start with any bytes. */
static fl_data_file data_file_of(const fl_object *object, fl_environment *environment)
{
    return (fl_data_file){ *object, environment, (uint64_t)object->stamp.size,
                           .is_remote = fl_object_is_remote(object) };
}

static fl_status open_indexes(opening *self, fl_environment *environment, fl_error *err)
{
    fl_token_files *out = self->out;
    fl_data_file *opened = fl_arena_new(&environment->arena, (size_t)out->count, sizeof *opened);
    for (int i = 0; i < out->count; i++)
        if (ends_in(out->files[i].data.object.path, DATA))
            self->indexes[i].path =
                with_extension(out->files[i].data.object.path, FL_INDEX_EXTENSION, &environment->arena);
    fl_status status = environment->arena.failed
                           ? fl_fail_memory(err)
                           : fl_parallel_try(out->threads, out->count, look_for_index, self, err);
    int count = 0;
    for (int i = 0; i < out->count && status == FL_OK; i++) {
        if (!self->indexes[i].path)
            continue;
        out->files[i].index = &opened[count];
        self->indexes[count++] = self->indexes[i];
    }
    if (status == FL_OK && count > 0)
        status = fl_objects_find(self->indexes, count, environment, err);
    for (int i = 0; i < count && status == FL_OK; i++)
        opened[i] = data_file_of(&self->indexes[i], environment);
    return status;
}

static fl_status add_up(fl_token_files *self, fl_dtype stated, fl_error *err)
{
    self->dtype = stated == FL_ANY_DTYPE ? self->files->dtype : stated;
    for (fl_token_file *file = self->files; file < self->files + self->count; file++) {
        if (file->dtype != self->dtype && stated != FL_ANY_DTYPE)
            return fl_fail(
                err, FL_ERR_JOB,
                "'%s' holds %s, and `dtype` says %s; remove that, and use type_cast for another type",
                file->data.object.path, fl_dtype_name(file->dtype), fl_dtype_name(stated));
        if (file->dtype != self->dtype)
            return fl_fail(
                err, FL_ERR_JOB,
                "'%s' holds %s, and '%s' holds %s; if they are of one vocabulary, read them as two jobs "
                "of a concat, with a type_cast",
                self->files->data.object.path, fl_dtype_name(self->dtype), file->data.object.path,
                fl_dtype_name(file->dtype));
        file->first_token = self->tokens;
        file->first_document = self->documents;
        self->tokens = fl_count_add(self->tokens, file->tokens);
        self->documents = fl_count_add(self->documents, file->documents);
    }
    return FL_OK;
}

static fl_status list_files(fl_texts written, bool mixes_splits, fl_environment *environment,
                            fl_record_files *listing, fl_error *err)
{
    const char **patterns = fl_arena_new(&environment->arena, (size_t)written.count, sizeof *patterns);
    for (int i = 0; patterns && i < written.count; i++)
        patterns[i] = complete_prefix(written.values[i], environment);
    if (!patterns || environment->arena.failed)
        return fl_fail_memory(err);
    fl_status status = fl_record_files_list((fl_texts){ written.count, patterns }, (fl_arranger){ arrange },
                                            environment, listing, err);
    return status == FL_OK && !mixes_splits ? fl_refuse_mixed_splits(written, listing, err) : status;
}

fl_status fl_token_files_open(fl_texts patterns, fl_dtype stated, bool mixes_splits,
                              fl_environment *environment, fl_token_files *out, fl_error *err)
{
    fl_record_files listing;
    fl_status status = list_files(patterns, mixes_splits, environment, &listing, err);
    if (status != FL_OK)
        return status;
    fl_arena *arena = &environment->arena;
    *out = (fl_token_files){ listing.count, fl_arena_new(arena, (size_t)listing.count, sizeof *out->files),
                             .patterns = listing.patterns, .threads = listing.threads,
                             .is_remote = listing.is_remote };
    opening self = { out, stated, fl_arena_new(arena, (size_t)listing.count, sizeof *self.indexes) };
    if (!out->files || !self.indexes)
        return fl_fail_memory(err);
    for (int i = 0; i < listing.count; i++)
        out->files[i].data = data_file_of(listing.files[i].object, environment);
    status = open_indexes(&self, environment, err);
    if (status == FL_OK)
        status = fl_parallel_try(out->threads, out->count, read_layout, &self, err);
    return status == FL_OK ? add_up(out, stated, err) : status;
}

/* The last file that starts at or before it. Those that start there too are empty. */
const fl_token_file *fl_file_of_token(const fl_token_files *files, int64_t token)
{
    const fl_token_file *file = files->files;
    for (int count = files->count; count > 1; count -= count / 2)
        file += file[count / 2].first_token <= token ? count / 2 : 0;
    return file;
}

const fl_token_file *fl_file_of_document(const fl_token_files *files, int64_t document)
{
    const fl_token_file *file = files->files;
    for (int count = files->count; count > 1; count -= count / 2)
        file += file[count / 2].first_document <= document ? count / 2 : 0;
    return file;
}

static bool is_index(fl_detection *detection, const char *path)
{
    const uint8_t *start = fl_detection_peek(detection, &(fl_match){ path }, FL_MEGATRON_HEADER_BYTES);
    return start && fl_is_megatron_index(start, FL_MEGATRON_HEADER_BYTES);
}

/* A raw file does not tell its type, so no command can read it without a job. */
fl_claim fl_tokens_claim(fl_detection *detection, fl_match *file)
{
    if (ends_in(file->path, FL_INDEX_EXTENSION))
        return file->depth == 0 && is_index(detection, file->path) ? FL_CLAIM_BY_CONTENT : FL_CLAIM_NONE;
    if (!ends_in(file->path, DATA))
        return FL_CLAIM_NONE;
    const uint8_t *start = fl_detection_peek(detection, file, LLMC_HEADER_BYTES);
    if (start && llmc_dtype(start, LLMC_HEADER_BYTES, &(int64_t){ 0 }) != FL_ANY_DTYPE)
        return FL_CLAIM_BY_CONTENT;
    const char *index = with_extension(file->path, FL_INDEX_EXTENSION, &detection->environment.arena);
    return index && !fl_is_missing((fl_path){ &detection->environment, index }, &(fl_error){ 0 }) &&
                   is_index(detection, index)
               ? FL_CLAIM_BY_CONTENT
               : FL_CLAIM_NONE;
}

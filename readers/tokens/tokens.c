/* The source: the files' documents, or windows of all their tokens end to end. */
#include <inttypes.h>
#include <stdio.h>

#include "model/node.h"
#include "readers/mixed_splits.h"
#include "readers/tokens/documents.h"

#define BLOCK_BYTES (INT64_C(1) << 20)

typedef struct tokens_params {
    fl_texts files;
    int64_t length;
    int dtype; /* 0, or an fl_dtype: the whole numbers count from 1. */
    bool with_targets, mix_splits;
} tokens_params;

typedef struct token_source {
    fl_source source;
    const tokens_params *params;
    fl_token_files files;
    int64_t rows;
} token_source;

/* Consecutive tokens, counted through all the files. */
typedef struct stretch {
    int64_t first, count;
} stretch;

/* The part of a stretch that lies in one file, in bytes. */
typedef struct extent {
    const fl_token_file *file;
    uint64_t offset, size;
} extent;

/* Take the next part off a stretch. False if it is empty. */
static bool take_extent(const token_source *self, stretch *rest, extent *out)
{
    if (rest->count == 0)
        return false;
    const fl_token_file *file = fl_file_of_token(&self->files, rest->first);
    int64_t own = rest->first - file->first_token, count = FL_MIN(rest->count, file->tokens - own);
    size_t width = fl_dtype_size(file->dtype);
    *out = (extent){ file, file->offset + (uint64_t)own * width, (uint64_t)count * width };
    *rest = (stretch){ rest->first + count, rest->count - count };
    return true;
}

static fl_status read_stretch(const token_source *self, stretch tokens, char *out, fl_context *context,
                              fl_row *row)
{
    fl_status status = FL_OK;
    for (extent part; status == FL_OK && take_extent(self, &tokens, &part); out += part.size)
        status = fl_data_file_read(&part.file->data, part.offset, part.size, out, context, row);
    return status;
}

static void hint_stretch(const token_source *self, stretch tokens)
{
    for (extent part; take_extent(self, &tokens, &part);)
        fl_data_file_hint(&part.file->data, part.offset, part.size);
}

static fl_status load_row(const token_source *self, int64_t index, fl_error *err)
{
    const fl_token_file *file = self->params->length > 0 ? NULL : fl_file_of_document(&self->files, index);
    return file ? fl_document_load(file, index - file->first_document, err) : FL_OK;
}

static int64_t length_of_row(const fl_source *source, int64_t index)
{
    const token_source *self = (const token_source *)source;
    const fl_token_file *file = self->params->length > 0 ? NULL : fl_file_of_document(&self->files, index);
    return file ? fl_document_length(file, index - file->first_document) : self->params->length;
}

/* All that a loaded row is made of. */
static stretch stretch_of_row(const token_source *self, int64_t index)
{
    const tokens_params *p = self->params;
    if (p->length > 0)
        return (stretch){ index * p->length, p->length + p->with_targets };
    const fl_token_file *file = fl_file_of_document(&self->files, index);
    index -= file->first_document;
    return (stretch){ file->first_token + fl_document_start(file, index), fl_document_length(file, index) };
}

static fl_status tokens_get(fl_source *source, const fl_request *request, fl_context *context, fl_row *row)
{
    const token_source *self = (const token_source *)source;
    fl_status status = fl_row_begin(source, request, context, row);
    if (status == FL_OK)
        status = load_row(self, row->index, &context->error);
    if (status != FL_OK)
        return status;
    stretch tokens = stretch_of_row(self, row->index);
    const fl_type type = { self->files.dtype, 1, { tokens.count - self->params->with_targets } };
    if (fl_type_bytes(&type) > FL_MAX_LOADED_BYTES) {
        fl_error_set(&context->error,
                     "its %" PRId64
                     " tokens are beyond the limit of %s for a row; give the source a `length`, or "
                     "put `pack` before any op",
                     tokens.count, fl_size_text(FL_MAX_LOADED_BYTES).text);
        fl_row_blame(row, &context->error);
        return FL_ERR_DATA;
    }
    for (int slot = 0; slot < row->count && status == FL_OK; slot++)
        status = fl_output(context, &row->columns[slot], &type);
    if (status != FL_OK || !self->params->with_targets)
        return status == FL_OK ? read_stretch(self, tokens, row->columns->data, context, row) : status;
    size_t width = fl_dtype_size(type.dtype), size = row->columns->size;
    char *both = fl_arena_alloc(&context->scratch, size + width);
    status = both ? read_stretch(self, tokens, both, context, row) : fl_fail_memory(&context->error);
    for (int slot = 0; slot < row->count && status == FL_OK; slot++)
        memcpy(row->columns[slot].data, both + (size_t)slot * width, size);
    return status;
}

static fl_status tokens_reach(fl_source *source, int64_t wanted, int64_t *count, fl_error *err)
{
    *count = FL_MIN(wanted, ((const token_source *)source)->rows);
    return FL_OK;
}

static void tokens_hint(fl_source *source, fl_place place, fl_context *context)
{
    const token_source *self = (const token_source *)source;
    if (load_row(self, place.index, &context->error) == FL_OK)
        hint_stretch(self, stretch_of_row(self, place.index));
}

/* By the average row, so that no index need be read. */
static fl_row_block tokens_block_at(fl_source *source, int64_t row)
{
    const token_source *self = (const token_source *)source;
    int64_t bytes = FL_MAX((int64_t)source->tokens_per_row * (int64_t)fl_dtype_size(self->files.dtype), 1);
    int64_t rows = fl_divide_up(BLOCK_BYTES, bytes), first = row - row % rows,
            end = FL_MIN(first + rows, self->rows);
    return (fl_row_block){ end, (end - first) * bytes };
}

static fl_status prepare_lists(fl_source *source, fl_error *err)
{
    const token_source *self = (const token_source *)source;
    return self->params->length > 0 ? FL_OK : fl_documents_load_all(&self->files, err);
}

/* The targets, in slot 1, start one token later. */
static fl_status read_list(fl_source *source, int64_t index, int slot, int64_t start, int64_t count,
                           void *out, fl_context *context, fl_row *row)
{
    const token_source *self = (const token_source *)source;
    return read_stretch(self, (stretch){ stretch_of_row(self, index).first + slot + start, count }, out,
                        context, row);
}

static void hint_list(fl_source *source, int64_t index, int64_t start, int64_t count)
{
    const token_source *self = (const token_source *)source;
    hint_stretch(self,
                 (stretch){ stretch_of_row(self, index).first + start, count + self->params->with_targets });
}

static void hash_file(const fl_token_file *file, fl_identity kind, fl_hash *hash)
{
    fl_object_hash(&file->data.object, false, kind, hash);
    if (file->index)
        fl_object_hash(&file->index->object, false, kind, hash);
}

static void tokens_identity(const fl_source *source, fl_identity kind, fl_hash *hash)
{
    const fl_token_files *files = &((const token_source *)source)->files;
    for (int i = 0; i < files->count && kind != FL_IDENTITY_SETTINGS; i++)
        hash_file(&files->files[i], kind, hash);
}

/* A row's files, from `*first` to `*last`. Gives its number or its first token in the first, and reads
 * nothing. */
static int64_t place_of_row(const token_source *self, int64_t index, const fl_token_file **first,
                            const fl_token_file **last)
{
    if (self->params->length == 0) {
        *first = *last = fl_file_of_document(&self->files, index);
        return index - (*first)->first_document;
    }
    stretch tokens = stretch_of_row(self, index);
    *first = fl_file_of_token(&self->files, tokens.first);
    *last = fl_file_of_token(&self->files, tokens.first + tokens.count - 1);
    return tokens.first - (*first)->first_token;
}

static void tokens_stamp_row(const fl_source *source, int64_t index, const bool *wanted, fl_hash *hash)
{
    const fl_token_file *file, *last;
    fl_hash_number(hash, place_of_row((const token_source *)source, index, &file, &last));
    for (; file <= last; file++)
        hash_file(file, FL_IDENTITY_CONTENT, hash);
}

static bool tokens_is_proven(fl_source *source, int64_t index)
{
    const fl_token_file *file, *last;
    place_of_row((const token_source *)source, index, &file, &last);
    while (file <= last && fl_data_file_is_proven(&file->data) &&
           (!file->index || fl_data_file_is_proven(file->index)))
        file++;
    return file > last;
}

static void tokens_describe(const fl_source *source, int64_t index, char *text, size_t capacity)
{
    const token_source *self = (const token_source *)source;
    if (index < 0) {
        snprintf(text, capacity, "%s", self->files.patterns);
        return;
    }
    const fl_token_file *file, *last;
    int64_t own = place_of_row(self, index, &file, &last);
    snprintf(text, capacity, "%s, %s %" PRId64, file->data.object.path,
             self->params->length > 0 ? "the window from token" : "document", own);
}

static fl_status tokens_check_files(const fl_source *source, fl_enclosure *enclosure, fl_error *err)
{
    const fl_token_files *files = &((const token_source *)source)->files;
    fl_status status = FL_OK;
    for (const fl_token_file *file = files->files; file < files->files + files->count && status == FL_OK;
         file++) {
        status = fl_enclosure_check_path(enclosure, file->data.object.real_path, err);
        if (status == FL_OK && file->index)
            status = fl_enclosure_check_path(enclosure, file->index->object.real_path, err);
    }
    return status;
}

static fl_status count_rows(token_source *self, fl_arena *arena, fl_error *err)
{
    const tokens_params *p = self->params;
    const fl_token_files *files = &self->files;
    self->rows = p->length > 0 ? (files->tokens - p->with_targets) / p->length : files->documents;
    if (p->length > 0 && self->rows <= 0)
        return fl_fail(err, FL_ERR_JOB, "%s: its %" PRId64 " tokens do not fill one window; lower `length`",
                       files->patterns, files->tokens);
    self->source.tokens_per_row =
        p->length > 0 ? (double)p->length : (double)files->tokens / (double)FL_MAX(self->rows, 1);
    return p->length > 0 ? FL_OK : fl_documents_init(&self->files, arena, err);
}

static fl_status tokens_open(const void *params, fl_source *const *jobs, fl_environment *environment,
                             fl_source **out, fl_error *err)
{
    static const fl_source_methods methods = { .get = tokens_get,
                                               .reach = tokens_reach,
                                               .hint = tokens_hint,
                                               .block_at = tokens_block_at,
                                               .identity = tokens_identity };
    static const fl_list_methods lists = { prepare_lists, length_of_row, read_list, hint_list };
    static const fl_reader reader = { .describe = tokens_describe,
                                      .check_files = tokens_check_files,
                                      .stamp_row = tokens_stamp_row,
                                      .is_proven = tokens_is_proven,
                                      .lists = &lists };
    const tokens_params *p = params;
    if (p->with_targets && p->length == 0)
        return fl_fail(err, FL_ERR_JOB, "with_targets is for windows; give a `length`");
    fl_arena *arena = &environment->arena;
    token_source *self = fl_arena_new(arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    *self = (token_source){ { &methods, &reader, .counted = true, .wants_hints = true }, p };
    *out = &self->source;
    fl_status status = fl_token_files_open(p->files, p->dtype > 0 ? p->dtype : FL_ANY_DTYPE, p->mix_splits,
                                           environment, &self->files, err);
    if (status == FL_OK)
        status = count_rows(self, arena, err);
    self->source.has_blocks = self->files.is_remote;
    const fl_type type = { self->files.dtype, 1, { p->length > 0 ? p->length : FL_ANY_SIZE } };
    if (status == FL_OK)
        status = fl_schema_add(&self->source.schema, arena, "tokens", &type, err);
    return status == FL_OK && p->with_targets
               ? fl_schema_add(&self->source.schema, arena, "targets", &type, err)
               : status;
}

const fl_def fl_source_tokens = {
    .role = FL_ROLE_SOURCE,
    .name = "tokens",
    .summary =
        "Read Megatron's .bin and .idx, raw files of tokens or .npy files, as the column `tokens`: a row for "
        "each document, or for each window of `length`.",
    .version = 1,
    .params =
        (const fl_param[]){
            FL_PARAM(
                PATHS, tokens_params, files, .required = true, .min_count = 1,
                .help =
                    "Files or patterns, read in sorted order. Megatron's prefix stands for its two files."),
            FL_PARAM(
                INT, tokens_params, length, .min = 1, .max = 1 << 27,
                .help =
                    "Give windows of this many tokens, cut from all the files end to end. Fewer than that "
                    "are left over at the end."),
            FL_PARAM(CHOICE, tokens_params, dtype, .preset = "auto",
                     .choices = (const char *const[]){ "auto", "int8", "int16", "int32", "int64", "uint8",
                                                       "uint16", "uint32", "uint64", NULL },
                     .help = "How the tokens are stored. Only raw files need it."),
            FL_PARAM(BOOL, tokens_params, with_targets, .preset = "false",
                     .help = "Add the column 'targets': the window that starts one token later."),
            FL_PARAM_MIX_SPLITS(tokens_params),
            { 0 },
        },
    .open = tokens_open,
    .detect =
        &(const fl_detector){ fl_tokens_claim, .noun = "a file of tokens", .refuses_mixed_splits = true },
    .knows_lengths = true,
};

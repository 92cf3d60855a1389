#include "readers/data_file.h"

#include <stdlib.h>
#include <string.h>

#include "formats/inflate.h"
#include "storage/proof.h"

/* Up to this size a file is worth its memory: it saves two system calls for each row. */
#define SMALL_FILE (UINT64_C(4) << 20)

enum {
    WINDOWS = 8,
    WINDOW_BYTES = 64 << 10,
    /* Copying this much costs about what a system call does. */
    LONGEST_GAP = 4096,
    /* A shuffle seldom takes this many by chance. */
    STEPS_OF_A_SEQUENCE = 2
};

static void free_bytes(void *file)
{
    free((void *)((fl_data_file *)file)->bytes);
}

static fl_status inflate_all(fl_data_file *file, fl_object_input *input, fl_inflater *inflater, fl_error *err)
{
    const char *path = file->object.path;
    inflater->input = (fl_byte_input){ fl_object_input_read, input };
    fl_inflater_start(inflater, FL_GZIP, file->size);
    file->size = 0;
    while (inflater->now.end == FL_INFLATE_RUNNING) {
        if (file->size >= FL_MAX_LOADED_BYTES)
            return fl_fail(err, FL_ERR_DATA, "%s: it inflates to %s or more; decompress it first", path,
                           fl_size_text(FL_MAX_LOADED_BYTES).text);
        size_t room = FL_MAX(file->size, SMALL_FILE);
        uint8_t *grown = realloc((void *)file->bytes, file->size + room);
        if (!grown)
            return fl_fail_memory(err);
        file->bytes = grown;
        file->size += fl_inflate(inflater, grown + file->size, (uint32_t)room);
    }
    if (input->status != FL_OK)
        return fl_fail(err, input->status, "%s: %s", path, input->cause.message);
    const char *fault = fl_inflater_fault(inflater);
    return fault ? fl_fail(err, FL_ERR_DATA, "%s: %s; fetch it again", path, fault) : FL_OK;
}

static fl_status load_compressed(fl_data_file *file, fl_error *err)
{
    fl_object_user user = { file->environment };
    fl_inflater *inflater = calloc(1, sizeof *inflater);
    fl_status status = inflater ? inflate_all(file, &(fl_object_input){ &user, &file->object }, inflater, err)
                                : fl_fail_memory(err);
    fl_object_user_rest(&user);
    free(inflater);
    return status;
}

static fl_status load_plain(fl_data_file *file, fl_error *err)
{
    if (file->size > FL_MAX_LOADED_BYTES)
        return fl_fail(err, FL_ERR_DATA, "%s: it is larger than the limit of %s; split it", file->object.path,
                       fl_size_text(FL_MAX_LOADED_BYTES).text);
    uint8_t *bytes = malloc(file->size + 1);
    fl_status status = bytes ? fl_data_file_peek(file, 0, file->size, bytes, err) : fl_fail_memory(err);
    file->bytes = bytes;
    return status;
}

/* A plain file is loaded if it has up to `most_loaded` bytes. */
static fl_status open_file(const char *path, uint64_t most_loaded, fl_environment *environment,
                           fl_arena *arena, const fl_data_file **out, fl_error *err)
{
    fl_data_file *file = fl_arena_new(arena, 1, sizeof *file);
    if (!file)
        return fl_fail_memory(err);
    *file = (fl_data_file){ { path }, environment };
    *out = file;
    fl_status status = fl_arena_on_free(arena, free_bytes, file, err);
    if (status == FL_OK)
        status = fl_objects_find(&file->object, 1, environment, err);
    file->size = (uint64_t)file->object.stamp.size;
    if (status == FL_OK && file->size > most_loaded)
        status = fl_objects_keep_open(&file->object, 1, 1, environment, err);
    if (status == FL_OK && file->size > most_loaded) {
        status = fl_read_ahead_join(environment, err);
        file->is_remote = fl_object_is_remote(&file->object);
        fl_read_ahead_expect(environment, &file->object);
    }
    uint8_t start[2] = { 0 };
    if (status == FL_OK)
        status = fl_data_file_peek(file, 0, FL_MIN(file->size, sizeof start), start, err);
    if (status != FL_OK)
        return status == FL_ERR_DATA ? FL_ERR_IO : status;
    if (fl_compression_of(start, sizeof start) == FL_GZIP)
        return load_compressed(file, err);
    return file->size <= most_loaded ? load_plain(file, err) : FL_OK;
}

fl_status fl_data_file_open(const char *path, fl_environment *environment, const fl_data_file **out,
                            fl_error *err)
{
    return open_file(path, SMALL_FILE, environment, &environment->arena, out, err);
}

fl_status fl_data_file_load(const char *path, fl_environment *environment, fl_arena *arena,
                            const fl_data_file **out, fl_error *err)
{
    return open_file(path, UINT64_MAX, environment, arena, out, err);
}

static inline fl_status read_range(const fl_data_file *file, fl_object_user *user, uint64_t offset,
                                   size_t size, void *out, bool *changed, fl_error *err)
{
    bool is_there = offset <= file->size && size <= file->size - offset;
    if (is_there && file->bytes) {
        memcpy(out, file->bytes + offset, size);
        return FL_OK;
    }
    fl_read read = { out, offset, size };
    fl_status status = is_there ? fl_read_ahead_get(user, &file->object, &read, false, err) : FL_OK;
    if (status != FL_OK)
        fl_error_prefix(err, "%s", file->object.path);
    else if (!is_there || read.got < size)
        return fl_fail(err, FL_ERR_DATA, "%s: the file is cut short; fetch it again", file->object.path);
    *changed |= fl_read_saw_change(&read, &file->object);
    return status;
}

fl_status fl_data_file_peek(const fl_data_file *file, uint64_t offset, size_t size, void *out, fl_error *err)
{
    fl_object_user user = { file->environment };
    fl_status status = read_range(file, &user, offset, size, out, &(bool){ false }, err);
    fl_object_user_rest(&user);
    return status;
}

/* What one worker has read ahead in one file. Bytes that it has passed are not used again. */
typedef struct window {
    const fl_data_file *file;
    uint64_t from, next, to; /* Of `bytes`, and the end of the last row. */
    int steps_forward;
    bool changed;
    uint8_t *bytes;
} window;

typedef struct worker {
    fl_object_user *user;
    window windows[WINDOWS];
} worker;

static void free_worker(void *self)
{
    for (int i = 0; i < WINDOWS; i++)
        free(((worker *)self)->windows[i].bytes);
}

/* Note a row, and tell whether it closely follows the last ones. Then one system call can serve many. */
static bool continues(window *self, const fl_data_file *file, uint64_t offset, size_t size)
{
    if (self->file != file || offset - self->next > LONGEST_GAP)
        *self = (window){ file, .bytes = self->bytes };
    else if (self->steps_forward < STEPS_OF_A_SEQUENCE)
        self->steps_forward++;
    self->next = offset + size;
    return self->steps_forward == STEPS_OF_A_SEQUENCE && self->next <= file->size;
}

__attribute__((noinline)) static bool read_from_window(window *self, fl_object_user *user, uint64_t offset,
                                                       void *out)
{
    const fl_data_file *file = self->file;
    if (self->next > self->to) {
        /* It doubles, since the worker's run of rows may soon end. */
        uint64_t wanted =
            FL_MIN(FL_MAX(2 * (self->to - self->from), 4 * (self->next - offset)), WINDOW_BYTES);
        uint64_t size = FL_MIN(wanted, file->size - offset);
        self->from = self->to = offset;
        self->changed = false;
        if (!self->bytes && !(self->bytes = malloc(WINDOW_BYTES)))
            return false;
        if (read_range(file, user, self->from, size, self->bytes, &self->changed, NULL) != FL_OK)
            return false; /* Reading the row by itself will report it. */
        self->to += size;
    }
    memcpy(out, self->bytes + (offset - self->from), self->next - offset);
    return true;
}

/* Apart, so that a row from memory does not pay for this one's frame. */
__attribute__((noinline)) static fl_status read_stored(const fl_data_file *file, uint64_t offset, size_t size,
                                                       void *out, fl_context *context, fl_row *row)
{
    /* One for all the files of the plan, whose arena stands for it. */
    worker *own = fl_context_local(context, &file->environment->arena, sizeof *own, free_worker);
    if (!own || (!own->user && !(own->user = fl_worker_object_user(context, file->environment))))
        return fl_fail_memory(&context->error);
    window *found = own->windows;
    while (found->file != file && found->file && found < own->windows + WINDOWS - 1)
        found++;
    if (size > LONGEST_GAP || file->is_remote || !continues(found, file, offset, size) ||
        !read_from_window(found, own->user, offset, out))
        return read_range(file, own->user, offset, size, out, &row->changed, &context->error);
    row->changed |= found->changed;
    return FL_OK;
}

fl_status fl_data_file_read(const fl_data_file *file, uint64_t offset, size_t size, void *out,
                            fl_context *context, fl_row *row)
{
    if (!file->bytes || offset > file->size || size > file->size - offset)
        return read_stored(file, offset, size, out, context, row);
    memcpy(out, file->bytes + offset, size);
    return FL_OK;
}

void fl_data_file_hint(const fl_data_file *file, uint64_t offset, size_t size)
{
    if (!file->bytes)
        fl_read_ahead_hint(file->environment, &file->object, offset, size);
}

void fl_data_file_hash(const fl_data_file *file, fl_identity kind, fl_hash *hash)
{
    fl_hash_number(hash, (int64_t)file->size);
    if (kind != FL_IDENTITY_LISTING)
        fl_object_hash(&file->object, false, kind, hash);
}

/* Arrays are what programs write through mappings. Where their bytes are at hand, a cache compares those. */
bool fl_data_file_is_proven(const fl_data_file *file)
{
    atomic_int *verdict = (atomic_int *)&file->verdict;
    if (*verdict == 0 && (file->bytes || fl_object_is_in_memory(&file->object)))
        *verdict = -1;
    return fl_object_is_proven_once(&file->object, file->environment, verdict);
}

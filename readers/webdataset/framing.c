#include "readers/webdataset/framing.h"

#include "formats/tar_samples.h"
#include "readers/webdataset/energon.h"
#include "readers/webdataset/index_files.h"

_Static_assert(FL_TAR_LONGEST_EXTENSION <= FL_LONGEST_PEEK, "a pax header is read in one piece");

/* After an image there are a few small members and their headers, and then the next image. */
#define BYTES_AFTER_A_JUMP (7 << 10)

typedef struct tar_container {
    fl_container container;
    const char *start; /* Of relative names, as it was at planning. */
    atomic_bool has_warned;
} tar_container;

typedef struct window_input {
    fl_window *window;
    bool is_too_far;
} window_input;

static fl_span peek_window(void *input, uint64_t offset, uint32_t size)
{
    window_input *self = input;
    fl_window *window = self->window;
    if ((self->is_too_far = offset > FL_LONGEST_RECORD))
        return (fl_span){ 0 };
    uint64_t at = window->start + offset;
    bool jumps = at > window->to && at + BYTES_AFTER_A_JUMP <= window->size;
    return fl_window_peek(window, (uint32_t)offset, jumps ? FL_MAX(size, BYTES_AFTER_A_JUMP) : size);
}

static bool starts_an_archive(fl_window *window, fl_phrase *fault)
{
    fl_span start = fl_window_peek(window, 0, FL_TAR_BLOCK);
    if (fl_span_size(start) >= FL_TAR_BLOCK && (start.next[0] == 0 || fl_tar_is_header(start.next)))
        return true;
    *fault = fl_tar_refusal(start);
    return false;
}

static uint32_t measure_sample(fl_window *window, fl_phrase *fault)
{
    if (window->is_first && !starts_an_archive(window, fault))
        return 0;
    window_input input = { window };
    fl_phrase cause;
    fl_sample_extent extent = fl_sample_measure((fl_tar_input){ peek_window, &input }, 0, &cause);
    if (input.is_too_far) {
        *fault = (fl_phrase){ "the sample is beyond the limit of 1 GiB, or a header is damaged" };
        return 0;
    }
    /* If the file ends within the sample, the engine says where. */
    if (extent.after == FL_TAR_NO_BYTES && window->start + extent.end <= window->size) {
        *fault = (fl_phrase){
            "the file is truncated: it lacks the zeros that end an archive, so members may be missing"
        };
        return 0;
    }
    /* A fault after a sample is met again, and stands for the next. */
    if (extent.after == FL_TAR_FAULT && extent.end == 0)
        *fault = cause;
    return (uint32_t)extent.end;
}

static fl_status borrow_index(const fl_container *container, fl_object_user *user, fl_chunk_list *list,
                              fl_error *err)
{
    tar_container *self = (tar_container *)container;
    fl_error cause;
    fl_status status = fl_index_file_load(self->start, user, list, &cause);
    if (status == FL_ERR_DATA && !atomic_exchange(&self->has_warned, true))
        fl_warn(user->environment, "%s; make it again or remove it", cause.message);
    return status == FL_OK || status == FL_ERR_DATA ? FL_OK : fl_fail_with(err, status, &cause);
}

const fl_container *fl_tar_container_create(fl_arena *arena)
{
    tar_container *self = fl_arena_new(arena, 1, sizeof *self);
    if (!self)
        return NULL;
    self->container =
        (fl_container){ "webdataset", .measure = measure_sample, .shortest_record = FL_TAR_BLOCK,
                        .compression_of = fl_tar_compression, .borrow_index = borrow_index };
    self->start = fl_start_of("", arena);
    return arena->failed ? NULL : &self->container;
}

static bool is_shard_list(fl_detection *detection, const fl_match *file)
{
    static const char mark[] = "\"wids";
    const uint8_t *start = fl_detection_peek(detection, file, 1);
    return start && memmem(start, detection->read_size, mark, strlen(mark));
}

fl_claim fl_webdataset_claim(fl_detection *detection, fl_match *file)
{
    if (fl_is_energon_file(file->path))
        return file->depth == 0 && detection->path_count == 1 ? FL_CLAIM_BY_CONTENT : FL_CLAIM_NONE;
    if (fl_is_named(detection, file->path, "*.json"))
        return file->depth == 0 && detection->path_count == 1 &&
                       strcmp(file->path, detection->paths[0]) == 0 && is_shard_list(detection, file)
                   ? FL_CLAIM_BY_CONTENT
                   : FL_CLAIM_NONE;
    /* A folder of photographs has too many files to open each. */
    bool is_named = fl_is_named(detection, file->path, "*.@(tar?(.gz|.bz2|.xz|.zst)|tgz)");
    if (!is_named && file->depth > 0)
        return FL_CLAIM_NONE;
    uint8_t inflated[FL_TAR_BLOCK];
    const uint8_t *start = fl_detection_peek(detection, file, FL_TAR_BLOCK);
    const char *compression = start && fl_tar_is_header(start)
                                  ? "none"
                                  : fl_detection_inflate(detection, file, inflated, sizeof inflated);
    bool is_tar = compression && (*compression == 'n' || (*compression == 'G' && fl_tar_is_header(inflated)));
    if (is_tar)
        file->compression = compression;
    /* A download often lies beside the folder that it was unpacked into, and is not numbered from 0. */
    if (file->depth > 0 && !fl_is_named(detection, file->path, "?(*[!0-9])0*([0-9])?(-of-+([0-9])).t*"))
        return FL_CLAIM_AUXILIARY;
    return is_tar ? FL_CLAIM_BY_CONTENT : is_named ? FL_CLAIM_BY_NAME : FL_CLAIM_NONE;
}

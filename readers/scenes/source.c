/* Listed scenes as a source. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "formats/codecs.h"
#include "readers/scenes/scenes.h"
#include "storage/proof.h"
#include "storage/read_ahead.h"

typedef struct scene_source {
    fl_source source;
    const fl_scenes *all;
    fl_column columns[FL_MOST_SCENE_COLUMNS];
    fl_environment *environment;
    atomic_bool *confirmed; /* With an older listing: for each row, whether its files are known to match. */
} scene_source;

static const fl_scenes *scenes_of(const fl_source *source)
{
    return ((const scene_source *)source)->all;
}

/* A row has its image, and perhaps a mask. */
static int file_count(const fl_scenes *all)
{
    return all->masks ? 2 : 1;
}

static fl_object file_at(const fl_scenes *all, int64_t index, int which)
{
    return fl_listed_object(&all->root, (which == FL_SCENE_IMAGE ? all->images : all->masks)[index]);
}

/* If the images were resized after they were annotated, every box is wrong. Damage is left to `decode`. */
static fl_status check_size(const fl_scene *scene, const fl_tensor *image, fl_error *err)
{
    fl_extent given = scene->extent, own;
    if (given.height == 0 || given.width == 0 || scene->count == 0)
        return FL_OK;
    fl_status status = fl_image_measure(image->data, image->size, &own, err);
    if (status != FL_OK || (own.height == given.height && own.width == given.width))
        return status == FL_ERR_DATA ? FL_OK : status;
    fl_picture header;
    if (own.height == given.width && own.width == given.height) {
        status = fl_image_inspect(image->data, image->size, &header, err);
        if (status != FL_OK || header.orientation.transposed)
            return status == FL_ERR_DATA ? FL_OK : status;
    }
    return fl_fail(err, FL_ERR_DATA,
                   "its annotations are for a height of %" PRId64 " and a width of %" PRId64
                   ", but the image has %" PRId64 " and %" PRId64
                   "; scale them to it, or if they do fit it, set `check_sizes: false`",
                   given.height, given.width, own.height, own.width);
}

static fl_status read_file(const scene_source *self, int64_t index, int slot, fl_context *context,
                           fl_row *row)
{
    const fl_scenes *all = self->all;
    fl_scene_part part = all->columns[slot].part;
    const fl_object file = file_at(all, index, (int)part);
    fl_status status = fl_read_whole_object(&file, self->environment, context, row, slot);
    if (status != FL_OK || part != FL_SCENE_IMAGE || !all->checks_sizes)
        return status;
    status = check_size(&all->items[index], &row->columns[slot], &context->error);
    if (status == FL_ERR_DATA)
        fl_row_blame(row, &context->error);
    return status;
}

static fl_status scenes_get(fl_source *source, const fl_request *request, fl_context *context, fl_row *row)
{
    const fl_scenes *all = scenes_of(source);
    int64_t index = request->place.index;
    fl_status status = fl_row_begin(source, request, context, row);
    if (status == FL_OK && all->items[index].fault) {
        fl_error_set(&context->error, "%s", all->items[index].fault);
        fl_row_blame(row, &context->error);
        return FL_ERR_DATA;
    }
    for (int slot = 0; slot < all->column_count && status == FL_OK; slot++) {
        const fl_scene_column *column = &all->columns[slot];
        if (fl_request_wants(request, slot))
            status = column->column.is_listed
                         ? fl_scene_fill(all, index, column, &row->columns[slot], context)
                         : read_file((const scene_source *)source, index, slot, context, row);
    }
    return status;
}

static void scenes_hint(fl_source *source, fl_place place, fl_context *context)
{
    const scene_source *self = (const scene_source *)source;
    for (int i = 0; i < file_count(self->all) && !self->all->items[place.index].fault; i++) {
        const fl_object file = file_at(self->all, place.index, i);
        fl_read_ahead_hint(self->environment, &file, 0, (uint64_t)file.stamp.size);
    }
}

static fl_status scenes_reach(fl_source *source, int64_t wanted, int64_t *count, fl_error *err)
{
    *count = FL_MIN(wanted, scenes_of(source)->count);
    return FL_OK;
}

/* The annotations count by what they say, so saving them again outdates no cache. */
static void scenes_identity(const fl_source *source, fl_identity kind, fl_hash *hash)
{
    const fl_scenes *all = scenes_of(source);
    if (kind != FL_IDENTITY_LISTING)
        fl_hash_text(hash, all->root.real);
    for (int slot = 0; slot < all->column_count; slot++) {
        const fl_ints pairs = all->columns[slot].column.annotation.flip_pairs;
        fl_hash_bytes(hash, pairs.values, (size_t)pairs.count * sizeof *pairs.values);
        if (all->columns[slot].part == FL_SCENE_PATH && kind != FL_IDENTITY_LISTING)
            fl_hash_text(hash, all->root.prefix);
    }
    if (kind == FL_IDENTITY_SETTINGS)
        return;
    fl_hash_bytes(hash, &all->values, sizeof all->values);
    for (int64_t row = 0; row < all->count; row++) {
        for (int i = 0; i < file_count(all); i++) {
            const fl_object file = file_at(all, row, i);
            fl_object_hash(&file, source->may_be_outdated, kind, hash);
        }
    }
}

static void scenes_stamp_row(const fl_source *source, int64_t index, const bool *wanted, fl_hash *hash)
{
    const fl_scenes *all = scenes_of(source);
    const fl_scene *scene = &all->items[index];
    fl_hash_text(hash, all->root.real);
    /* These decide whether the row is bad. */
    fl_hash_bytes(hash, &scene->extent, sizeof scene->extent);
    fl_hash_number(hash, scene->fault ? -1 : scene->count > 0);
    for (int i = 0; i < file_count(all); i++) {
        const fl_object file = file_at(all, index, i);
        fl_object_hash(&file, false, FL_IDENTITY_CONTENT, hash);
    }
    for (int slot = 0; slot < all->column_count; slot++)
        if (!wanted || wanted[slot])
            fl_scene_hash(all, index, &all->columns[slot], hash);
}

static bool all_files_pass(const scene_source *self, int64_t index,
                           bool (*test)(const fl_object *, fl_environment *))
{
    for (int i = 0; i < file_count(self->all); i++) {
        const fl_object file = file_at(self->all, index, i);
        if (!test(&file, self->environment))
            return false;
    }
    return true;
}

static bool scenes_is_proven(fl_source *source, int64_t index)
{
    return all_files_pass((const scene_source *)source, index, fl_object_is_proven);
}

static bool scenes_is_current(fl_source *source, int64_t index)
{
    const scene_source *self = (const scene_source *)source;
    bool is_current = atomic_load_explicit(&self->confirmed[index], memory_order_relaxed);
    if (!is_current && (is_current = all_files_pass(self, index, fl_object_is_unchanged)))
        atomic_store_explicit(&self->confirmed[index], true, memory_order_relaxed);
    return is_current;
}

static const char *scenes_file_name(const fl_source *source, int64_t index)
{
    return basename(scenes_of(source)->images[index].path);
}

static void scenes_describe(const fl_source *source, int64_t index, char *text, size_t capacity)
{
    const fl_scenes *all = scenes_of(source);
    const fl_object file = index < 0 ? (fl_object){ all->name } : file_at(all, index, FL_SCENE_IMAGE);
    snprintf(text, capacity, "%s%s", fl_object_prefix(&file), file.path);
}

static fl_status check_each(const fl_source *source, const fl_listed_file *files, int64_t count,
                            fl_enclosure *enclosure, fl_error *err)
{
    fl_status status = FL_OK;
    for (int64_t i = 0; files && i < count && status == FL_OK; i++) {
        const fl_object file = fl_listed_object(&scenes_of(source)->root, files[i]);
        status = fl_object_check_input(&file, source->may_be_outdated, enclosure, err);
    }
    return status;
}

static fl_status scenes_check_files(const fl_source *source, fl_enclosure *enclosure, fl_error *err)
{
    const fl_scenes *all = scenes_of(source);
    fl_status status = check_each(source, all->inputs, all->input_count, enclosure, err);
    if (status == FL_OK)
        status = check_each(source, all->images, all->count, enclosure, err);
    return status == FL_OK ? check_each(source, all->masks, all->count, enclosure, err) : status;
}

fl_status fl_scenes_open(fl_lister list, const void *params, fl_environment *environment, fl_source **out,
                         fl_error *err)
{
    static const fl_source_methods methods = {
        .get = scenes_get, .reach = scenes_reach, .hint = scenes_hint, .identity = scenes_identity
    };
    static const fl_reader reader = { .describe = scenes_describe,
                                      .is_current = scenes_is_current,
                                      .file_name = scenes_file_name,
                                      .check_files = scenes_check_files,
                                      .stamp_row = scenes_stamp_row,
                                      .is_proven = scenes_is_proven };
    scene_source *self = fl_arena_new(&environment->arena, 1, sizeof *self);
    if (!self)
        return fl_fail_memory(err);
    const void *listed;
    bool is_old;
    fl_status status = fl_snapshot_list(environment, FL_WRITES_NOTHING, sizeof(fl_scenes), list, params,
                                        &listed, &is_old, err);
    if (status != FL_OK)
        return status;
    const fl_scenes *all = self->all = listed;
    for (int slot = 0; slot < all->column_count; slot++)
        self->columns[slot] = all->columns[slot].column;
    self->environment = environment;
    self->source = (fl_source){ &methods,
                                &reader,
                                .schema = { all->column_count, self->columns },
                                .counted = true,
                                .wants_hints = true,
                                .is_in_snapshot = true,
                                .may_be_outdated = is_old,
                                .classes = all->classes,
                                .class_count = all->class_count,
                                .classes_are_given = all->classes_are_given };
    *out = &self->source;
    if (is_old &&
        !(self->confirmed = fl_arena_new(&environment->arena, (size_t)all->count, sizeof *self->confirmed)))
        return fl_fail_memory(err);
    return fl_read_ahead_join(environment, err);
}

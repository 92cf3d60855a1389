/* A scene's annotations as tensors, and as a hash for the cache. */
#include <string.h>

#include "formats/coco/masks.h"
#include "readers/scenes/scenes.h"

static fl_lists lists_for(const fl_scene_column *column, const fl_instance *instance)
{
    return column->part == FL_SCENE_MASKS || column->part == FL_SCENE_PADDED_OUTLINES ? instance->outline
                                                                                      : instance->details;
}

/* The values in one entry of a column. */
static size_t entry_length(const fl_scene_column *column)
{
    const fl_type item = fl_type_of_item(column->column.type);
    return fl_type_elements(&item);
}

static const char *text_of(const fl_scenes *all, int64_t index, fl_scene_part part, fl_arena *scratch)
{
    const fl_object file = fl_listed_object(&all->root, all->images[index]);
    if (part == FL_SCENE_PATH)
        return fl_arena_printf(scratch, "%s%s", fl_object_prefix(&file), file.path);
    const char *name = file.path + all->stem_at, *dot = strrchr(basename(name), '.');
    return fl_arena_text(scratch, name, dot ? (size_t)(dot - name) : strlen(name));
}

static fl_status fill_text(const char *text, fl_tensor *out, fl_context *context)
{
    if (!text)
        return fl_fail_memory(&context->error);
    fl_status status = fl_output(context, out, &(fl_type){ FL_STRING, .item_size = FL_MAX(strlen(text), 1) });
    if (status == FL_OK)
        strncpy(out->data, text, out->size);
    return status;
}

static bool draw_mask(const fl_scenes *all, const fl_instance *instance, fl_extent extent, uint8_t *mask,
                      fl_arena *scratch)
{
    FL_EACH_LIST (list, all->words, instance->outline) {
        if (instance->outline_kind == FL_OUTLINE_RUNS)
            fl_draw_runs(list, extent, mask);
        else if (!fl_draw_polygon(list, extent, scratch, mask))
            return false;
        fl_arena_reset(scratch);
    }
    return true;
}

static fl_type type_for(const fl_scenes *all, const fl_scene *scene, const fl_scene_column *column)
{
    fl_type type = column->column.type;
    type.shape[0] = scene->count;
    if (column->part == FL_SCENE_MASKS) {
        type.shape[1] = scene->extent.height;
        type.shape[2] = scene->extent.width;
    }
    if (column->part < FL_SCENE_CAPTIONS)
        return type;
    int64_t lists = 0, longest = 0;
    for (uint32_t i = 0; i < scene->count; i++) {
        FL_EACH_LIST (list, all->words, lists_for(column, fl_scene_instance(all, scene, i))) {
            int64_t length =
                column->part == FL_SCENE_CAPTIONS ? (int64_t)strlen((const char *)(list + 1)) : list->count;
            longest = FL_MAX(longest, length);
            lists++;
        }
    }
    if (column->part == FL_SCENE_CAPTIONS)
        type.item_size = (size_t)FL_MAX(longest, 1);
    else
        type = (fl_type){ FL_F32, 2, { lists, longest } };
    return type;
}

/* Each list becomes an entry, and an instance without one gets a blank. */
static void copy_lists(const fl_scenes *all, const fl_scene *scene, const fl_scene_column *column,
                       fl_tensor *out)
{
    bool is_padded = column->part >= FL_SCENE_PADDED_OUTLINES;
    for (size_t i = 0; i < out->size / sizeof(float) && is_padded; i++)
        ((float *)out->data)[i] = -1;
    if (!is_padded)
        memset(out->data, 0, out->size);
    size_t size = out->size / (size_t)out->type.shape[0], entry = 0;
    for (uint32_t i = 0; i < scene->count; i++) {
        entry = is_padded ? entry : i;
        FL_EACH_LIST (list, all->words, lists_for(column, fl_scene_instance(all, scene, i)))
            memcpy((char *)out->data + entry++ * size, list + 1, FL_MIN(list->count * sizeof *list, size));
    }
}

static void free_marks(void *arena)
{
    fl_arena_free(arena);
}

/* The marks have an arena of their own, so that those of many polygons do not pile up. */
static fl_status draw_masks(const fl_scenes *all, const fl_scene *scene, fl_tensor *out, fl_context *context)
{
    fl_arena *marks = fl_context_local(context, all, sizeof *marks, free_marks);
    size_t size = out->size / scene->count;
    for (uint32_t i = 0; i < scene->count; i++) {
        uint8_t *mask = memset((char *)out->data + i * size, 0, size);
        if (!marks || !draw_mask(all, fl_scene_instance(all, scene, i), scene->extent, mask, marks))
            return fl_fail_memory(&context->error);
    }
    return FL_OK;
}

fl_status fl_scene_fill(const fl_scenes *all, int64_t index, const fl_scene_column *column, fl_tensor *out,
                        fl_context *context)
{
    const fl_scene *scene = &all->items[index];
    if (column->part == FL_SCENE_PATH || column->part == FL_SCENE_STEM)
        return fill_text(text_of(all, index, column->part, &context->scratch), out, context);
    const fl_type type = column->part == FL_SCENE_ID ? column->column.type : type_for(all, scene, column);
    fl_status status = fl_output(context, out, &type);
    if (status != FL_OK || out->size == 0)
        return status;
    if (column->part == FL_SCENE_MASKS)
        return draw_masks(all, scene, out, context);
    if (column->part == FL_SCENE_ID)
        memcpy(out->data, &scene->id, sizeof scene->id);
    else if (column->part != FL_SCENE_FIELD)
        copy_lists(all, scene, column, out);
    for (uint32_t i = 0; column->part == FL_SCENE_FIELD && i < scene->count; i++)
        fl_cast((char *)out->data + i * (out->size / scene->count), type.dtype,
                (const char *)fl_scene_instance(all, scene, i) + column->offset, column->stored,
                entry_length(column));
    return FL_OK;
}

/* A stem follows from the image's name, which a row's stamp has anyway. */
void fl_scene_hash(const fl_scenes *all, int64_t index, const fl_scene_column *column, fl_hash *hash)
{
    const fl_scene *scene = &all->items[index];
    if (column->part == FL_SCENE_ID)
        fl_hash_number(hash, scene->id);
    if (column->part == FL_SCENE_PATH)
        fl_hash_text(hash, all->root.prefix);
    if (column->part == FL_SCENE_KEYPOINTS)
        fl_hash_number(hash, (int64_t)entry_length(column));
    for (uint32_t i = 0; column->part >= FL_SCENE_FIELD && i < scene->count; i++) {
        const fl_instance *instance = fl_scene_instance(all, scene, i);
        fl_lists lists = lists_for(column, instance);
        if (column->part == FL_SCENE_FIELD) {
            fl_hash_bytes(hash, (const char *)instance + column->offset,
                          entry_length(column) * fl_dtype_size(column->stored));
            continue;
        }
        fl_hash_number(hash, instance->outline_kind);
        if (lists.end > 0)
            fl_hash_bytes(hash, all->words + lists.first, (lists.end - lists.first) * sizeof(fl_word));
    }
}

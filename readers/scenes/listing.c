/* What the formats' listers share. */
#include <string.h>

#include "base/names.h"
#include "readers/classes.h"
#include "readers/scenes/scenes.h"

#define MOST_NAMED_LABEL 999999

void fl_scenes_add_column(fl_scenes *all, fl_scene_column column)
{
    column.column.is_listed = column.part > FL_SCENE_MASK_FILE;
    all->columns[all->column_count++] = column;
}

void fl_scenes_begin_columns(fl_scenes *all, bool as_annotations)
{
    fl_scenes_add_column(
        all, (fl_scene_column){ { "image", { FL_U8, 1, { FL_ANY_SIZE } }, .holds_images = true } });
    if (!as_annotations)
        return;
    fl_scenes_add_column(
        all, (fl_scene_column){
                 { "boxes", { FL_F32, 2, { FL_ANY_SIZE, 4 } }, .annotation = { FL_BOXES, "image" } },
                 FL_SCENE_FIELD_OF(box, FL_F32) });
    fl_scenes_add_column(all, (fl_scene_column){ { "labels", { FL_I64, 1, { FL_ANY_SIZE } }, FL_PER_BOX },
                                                 FL_SCENE_FIELD_OF(label, FL_I64) });
}

void fl_scenes_end_columns(fl_scenes *all, bool with_path, bool with_stem)
{
    if (with_path)
        fl_scenes_add_column(all, (fl_scene_column){ { "path", { FL_STRING } }, FL_SCENE_PATH });
    if (with_stem)
        fl_scenes_add_column(all, (fl_scene_column){ { "_meta-filename", { FL_STRING } }, FL_SCENE_STEM });
}

fl_status fl_scenes_name_class(fl_scenes *all, int64_t label, const char *name, fl_arena *arena,
                               fl_error *err)
{
    if (label < 0 || label > MOST_NAMED_LABEL || !name)
        return FL_OK;
    while (all->class_count <= label) {
        if (!(all->classes = fl_arena_grow(arena, all->classes, (size_t)all->class_count, sizeof(char *))))
            return fl_fail_memory(err);
        all->classes[all->class_count++] = NULL;
    }
    const char **own = &all->classes[label];
    *own = fl_arena_printf(arena, "%s%s%s", *own ? *own : "", *own ? ", " : "", name);
    return *own ? FL_OK : fl_fail_memory(err);
}

int64_t fl_scenes_label_in(fl_nodes class_indexing, const char *name)
{
    for (int i = 0; name && i < class_indexing.count; i++)
        if (fl_same_name(class_indexing.nodes[i].key, name))
            return fl_class_label(&class_indexing.nodes[i]);
    return -1;
}

fl_status fl_scenes_take_classes(fl_scenes *all, fl_nodes class_indexing, const char *const *known,
                                 size_t known_count, fl_environment *environment, fl_error *err)
{
    all->classes_are_given = true;
    fl_status status = FL_OK;
    bool has_warned = false;
    for (int i = 0; i < class_indexing.count && status == FL_OK; i++) {
        const fl_node *entry = &class_indexing.nodes[i];
        bool is_known = has_warned;
        for (size_t j = 0; j < known_count && !is_known; j++)
            is_known = known[j] && fl_same_name(entry->key, known[j]);
        fl_suggestion near = { .typed = entry->key };
        for (size_t j = 0; j < known_count && !is_known; j++)
            if (known[j])
                fl_suggestion_offer(&near, known[j]);
        if (!is_known)
            fl_warn(environment, "`class_indexing` has '%s', which is no class in '%s'; %s", entry->key,
                    all->name, fl_suggestion_text(&near).text);
        has_warned |= !is_known;
        status = fl_scenes_name_class(all, fl_class_label(entry), entry->key, &environment->arena, err);
    }
    return status;
}

void fl_scenes_drop_empty(fl_scenes *all)
{
    int64_t kept = 0;
    for (int64_t i = 0; i < all->count; i++) {
        if (all->items[i].count == 0 && !all->items[i].fault)
            continue;
        if (all->masks)
            all->masks[kept] = all->masks[i];
        all->images[kept] = all->images[i];
        all->items[kept++] = all->items[i];
    }
    all->count = kept;
}

static fl_status check_some_exist(const fl_scenes *all, const fl_listed_file *files, const char *key,
                                  fl_error *err)
{
    for (int64_t i = 0; i < all->count; i++)
        if (files[i].stamp.size > 0)
            return FL_OK;
    const fl_object first = fl_listed_object(&all->root, files[0]);
    return fl_fail(err, FL_ERR_IO, "none of the files that '%s' names is there, such as '%s%s'; check `%s`",
                   all->name, fl_object_prefix(&first), first.path, key);
}

fl_status fl_scenes_finish(fl_scenes *all, const char *key, fl_error *err)
{
    if (all->count == 0)
        return fl_fail(err, FL_ERR_IO, "'%s' gives no row: it lists no image, or none with an object",
                       all->name);
    fl_status status = check_some_exist(all, all->images, key, err);
    if (status == FL_OK && all->masks)
        status = check_some_exist(all, all->masks, key, err);
    bool are_all_bad = true;
    for (const fl_scene *scene = all->items; scene < all->items + all->count; scene++) {
        fl_hash_bytes(&all->values, scene, offsetof(fl_scene, fault));
        fl_hash_number(&all->values, scene->fault != NULL);
        are_all_bad &= scene->fault != NULL;
    }
    if (status == FL_OK && are_all_bad)
        return fl_fail(err, FL_ERR_IO, "every row is bad, such as the first: %s", all->items->fault);
    fl_hash_bytes(&all->values, all->instances, all->instance_count * sizeof *all->instances);
    fl_hash_bytes(&all->values, all->words, all->word_count * sizeof *all->words);
    for (int i = 0; i < all->column_count; i++)
        fl_hash_text(&all->values, fl_type_text(&all->columns[i].column.type).text);
    return status;
}

/* From VOC's objects, which have only names, to instances with labels. */
#include <string.h>

#include "readers/voc/voc.h"

static const char *const usual_classes[] = { "aeroplane",   "bicycle", "bird",  "boat",      "bottle",
                                             "bus",         "car",     "cat",   "chair",     "cow",
                                             "diningtable", "dog",     "horse", "motorbike", "person",
                                             "pottedplant", "sheep",   "sofa",  "train",     "tvmonitor" };

static const fl_voc_names usual = { (const char **)usual_classes, FL_COUNT_OF(usual_classes) };

/* Its place among sorted names, or -1. */
static int64_t place_in(fl_voc_names names, const char *name)
{
    size_t low = 0, high = names.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        int order = strcmp(name, names.items[middle]);
        if (order == 0)
            return (int64_t)middle;
        *(order < 0 ? &high : &low) = order < 0 ? middle : middle + 1;
    }
    return -1;
}

static bool are_usual(fl_voc_names names)
{
    for (size_t i = 0; i < names.count; i++)
        if (place_in(usual, names.items[i]) < 0)
            return false;
    return true;
}

static fl_status add_names(fl_voc_names *names, const fl_voc_file *files, size_t count, fl_arena *arena,
                           fl_error *err)
{
    fl_voc_names joined = { NULL, names->count };
    for (size_t i = 0; i < count; i++)
        joined.count += files[i].content.count;
    const char **next = joined.items = fl_arena_new(arena, joined.count + 1, sizeof *next);
    if (!next)
        return fl_fail_memory(err);
    for (size_t i = 0; i < names->count; i++)
        *next++ = names->items[i];
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < files[i].content.count; j++)
            *next++ = files[i].content.objects[j].name;
    fl_voc_names_sort(&joined);
    *names = joined;
    return FL_OK;
}

/* A split may lack a class that another has, and all must number them alike. */
static fl_status add_names_of_other_splits(fl_voc_names *names, fl_voc_names ids, const fl_root *root,
                                           fl_environment *environment, fl_arena *temporary, fl_error *err)
{
    fl_voc_names own = { fl_arena_new(temporary, ids.count + 1, sizeof(char *)), ids.count }, others = { 0 };
    if (!own.items)
        return fl_fail_memory(err);
    for (size_t i = 0; i < ids.count; i++)
        own.items[i] = ids.items[i];
    fl_voc_names_sort(&own);
    fl_status status =
        fl_voc_list((fl_path){ environment, FL_VOC_ANNOTATIONS, root }, ".xml", temporary, &others, err);
    if (status != FL_OK) {
        fl_error_prefix(
            err, "give `class_indexing`, since '%s" FL_VOC_ANNOTATIONS "' cannot be listed for its classes",
            root->prefix);
        return status == FL_ERR_DATA ? FL_ERR_IO : status;
    }
    size_t kept = 0;
    for (size_t i = 0; i < others.count; i++)
        if (place_in(own, others.items[i]) < 0)
            others.items[kept++] = others.items[i];
    others.count = kept;
    fl_voc_file *files;
    status = fl_voc_read_all(others, root, environment, temporary, &files, err);
    return status == FL_OK ? add_names(names, files, others.count, temporary, err) : status;
}

static fl_status name_classes(fl_scenes *all, fl_voc_names names, int64_t first, fl_arena *arena,
                              fl_error *err)
{
    fl_status status = FL_OK;
    for (size_t i = 0; i < names.count && status == FL_OK; i++)
        status = fl_scenes_name_class(all, first + (int64_t)i, names.items[i], arena, err);
    return status;
}

/* Whichever classes there are, 0 is left for the background. MindSpore numbers from 0 those that it meets. */
static int64_t first_label(const fl_voc_params *params)
{
    return params->mindspore == FL_VOC_OWN;
}

static void add_instance(fl_scenes *all, fl_scene *scene, const fl_voc_object *object, int64_t label,
                         const fl_voc_params *params)
{
    fl_instance instance = { .label = label,
                             .is_difficult = object->is_difficult,
                             .is_truncated = object->is_truncated };
    memcpy(instance.box, object->corners, sizeof instance.box);
    for (int i = 0; i < 2; i++) {
        instance.box[i] -= params->one_based ? 1.0F : 0;
        instance.box[2 + i] -= params->mindspore == FL_VOC_OWN ? 0 : instance.box[i];
    }
    all->order[all->instance_count] = (uint32_t)all->instance_count;
    all->instances[all->instance_count++] = instance;
    scene->count++;
}

static fl_status add_instances(fl_scenes *all, fl_voc_names ids, const fl_voc_file *files, fl_voc_names names,
                               const fl_voc_params *params, fl_arena *arena, fl_error *err)
{
    size_t most = 1;
    for (size_t i = 0; i < ids.count; i++)
        most += files[i].content.count;
    all->instances = fl_arena_new(arena, most, sizeof *all->instances);
    all->order = fl_arena_new(arena, most, sizeof *all->order);
    for (size_t i = 0; i < ids.count && !arena->failed; i++) {
        const fl_voc *content = &files[i].content;
        fl_scene *scene = &all->items[i];
        *scene = (fl_scene){ .extent = content->extent,
                             .first = (uint32_t)all->instance_count,
                             .fault = files[i].fault ? fl_arena_printf(arena, "%s", files[i].fault) : NULL };
        for (size_t j = 0; j < content->count; j++) {
            const fl_voc_object *object = &content->objects[j];
            int64_t label = params->class_indexing.count > 0
                                ? fl_scenes_label_in(params->class_indexing, object->name)
                                : first_label(params) + place_in(names, object->name);
            if (label < 0 || (object->is_difficult && params->skip_difficult))
                continue;
            if (object->corners[2] < object->corners[0] || object->corners[3] < object->corners[1])
                scene->fault = fl_arena_printf(arena,
                                               "object %zu in '%s" FL_VOC_ANNOTATIONS
                                               "/%s.xml' ends before it starts; swap its corners",
                                               j + 1, all->root.prefix, ids.items[i]);
            add_instance(all, scene, object, label, params);
        }
    }
    return arena->failed ? fl_fail_memory(err) : FL_OK;
}

fl_status fl_voc_add_objects(fl_scenes *all, fl_voc_names ids, const fl_voc_params *params,
                             fl_environment *environment, fl_arena *temporary, fl_error *err)
{
    fl_voc_file *files;
    fl_voc_names names = { 0 };
    fl_status status = fl_voc_read_all(ids, &all->root, environment, temporary, &files, err);
    if (status == FL_OK)
        status = add_names(&names, files, ids.count, temporary, err);
    bool is_given = params->class_indexing.count > 0, is_voc = names.count == usual.count && are_usual(names);
    if (status == FL_OK && !is_given && !is_voc && params->mindspore == FL_VOC_OWN) {
        status = add_names_of_other_splits(&names, ids, &all->root, environment, temporary, err);
        names = are_usual(names) ? usual : names;
    }
    if (status != FL_OK)
        return status;
    status = is_given ? fl_scenes_take_classes(all, params->class_indexing, names.items, names.count,
                                               environment, err)
                      : name_classes(all, names, first_label(params), &environment->arena, err);
    return status == FL_OK ? add_instances(all, ids, files, names, params, &environment->arena, err) : status;
}

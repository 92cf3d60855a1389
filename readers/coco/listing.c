/* From COCO's three lists to scenes: each annotation finds its image and its category, and is checked. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "formats/coco/masks.h"
#include "readers/coco/coco.h"
#include "storage/kept_files.h"

#define MOST_MASK_BYTES (INT64_C(1) << 32)
#define NO_SCENE UINT32_MAX

/* An id, and the scene or label that it stands for. */
typedef struct entry {
    int64_t id, value;
} entry;

typedef struct lister {
    const fl_coco_params *params;
    fl_environment *environment;
    fl_arena temporary;
    fl_coco *coco;
    fl_scenes *all;
    entry *scenes, *labels; /* Sorted by id. A label of -1 is left out. */
    fl_error *err;
} lister;

static int by_id(const void *left, const void *right)
{
    const entry *a = left, *b = right;
    return (a->id > b->id) - (a->id < b->id);
}

static const entry *find(const entry *entries, size_t count, int64_t id)
{
    return bsearch(&(entry){ id }, entries, count, sizeof *entries, by_id);
}

/* Each entry's value is its item's place in the file. */
static fl_status sort_ids(const lister *self, entry *entries, size_t count, const char *items)
{
    qsort(entries, count, sizeof *entries, by_id);
    for (size_t i = 1; i < count; i++)
        if (entries[i].id == entries[i - 1].id)
            return fl_fail(self->err, FL_ERR_IO,
                           "'%s': its %s number %" PRId64 " and %" PRId64
                           " have the same id; give each its own",
                           self->all->name, items, FL_MIN(entries[i - 1].value, entries[i].value) + 1,
                           FL_MAX(entries[i - 1].value, entries[i].value) + 1);
    return FL_OK;
}

/* In the order of their ids, as in torchvision; or of the file, as in MindSpore. */
static fl_status list_images(lister *self)
{
    fl_scenes *all = self->all;
    fl_coco_image *images = self->coco->images.items;
    size_t count = self->coco->images.count;
    if (count == 0)
        return fl_fail(self->err, FL_ERR_IO, "'%s' has no `images`, so it is not in COCO's format",
                       all->name);
    if (self->params->with_image_id && self->coco->has_text_ids)
        return fl_fail(self->err, FL_ERR_JOB,
                       "the ids in '%s' are not whole numbers; use `with_path` instead of `with_image_id`",
                       all->name);
    all->count = (int64_t)count;
    all->items = fl_arena_new(&self->environment->arena, count, sizeof *all->items);
    all->images = fl_arena_new(&self->environment->arena, count, sizeof *all->images);
    if (!(self->scenes = fl_arena_new(&self->temporary, count, sizeof(entry))) || !all->items || !all->images)
        return fl_fail_memory(self->err);
    for (size_t i = 0; i < count; i++) {
        if (!images[i].has_id || !images[i].file_name)
            return fl_fail(self->err, FL_ERR_IO, "'%s': its image number %zu has no `%s`", all->name, i + 1,
                           images[i].has_id ? "file_name" : "id");
        self->scenes[i] = (entry){ images[i].id, (int64_t)i };
    }
    fl_status status = sort_ids(self, self->scenes, count, "images");
    bool keeps_order = self->params->mindspore != FL_COCO_OWN || self->coco->has_text_ids;
    for (size_t i = 0; i < count; i++) {
        const fl_coco_image *image = &images[self->scenes[i].value];
        int64_t row = self->scenes[i].value = keeps_order ? self->scenes[i].value : (int64_t)i;
        all->items[row] = (fl_scene){ image->id, image->extent };
        all->images[row].path = image->file_name;
        /* Labelling tools on Windows write their own separator. */
        for (char *slash = strchr(image->file_name, '\\'); slash; slash = strchr(slash, '\\'))
            *slash = '/';
    }
    return status;
}

static fl_status list_categories(lister *self)
{
    const fl_coco_params *params = self->params;
    const fl_coco_category *categories = self->coco->categories.items;
    size_t count = self->coco->categories.count;
    const char **names = fl_arena_new(&self->temporary, count + 1, sizeof *names);
    if (!(self->labels = fl_arena_new(&self->temporary, count + 1, sizeof(entry))) || !names)
        return fl_fail_memory(self->err);
    if (count == 0 && (params->contiguous || params->class_indexing.count > 0))
        return fl_fail(self->err, FL_ERR_IO, "'%s' has no `categories` to number", self->all->name);
    for (size_t i = 0; i < count; i++) {
        if (!categories[i].has_id)
            return fl_fail(self->err, FL_ERR_IO,
                           "'%s': its category number %zu has no whole number as its `id`", self->all->name,
                           i + 1);
        self->labels[i] = (entry){ categories[i].id, (int64_t)i };
    }
    fl_status status = sort_ids(self, self->labels, count, "categories");
    bool is_given = params->class_indexing.count > 0;
    for (size_t i = 0; i < count && status == FL_OK; i++) {
        entry *label = &self->labels[i];
        names[i] = categories[label->value].name;
        label->value = is_given             ? fl_scenes_label_in(params->class_indexing, names[i])
                       : params->contiguous ? (int64_t)i
                                            : label->id;
        if (!is_given)
            status =
                fl_scenes_name_class(self->all, label->value, names[i], &self->environment->arena, self->err);
    }
    if (status == FL_OK && is_given)
        status = fl_scenes_take_classes(self->all, params->class_indexing, names, count, self->environment,
                                        self->err);
    return status;
}

static bool has_boxes(const fl_coco_params *params)
{
    return params->mindspore == FL_COCO_OWN || params->mindspore == FL_COCO_DETECTION ||
           params->mindspore == FL_COCO_PANOPTIC;
}

static const char *fault_of_box(const lister *self, const fl_instance *instance)
{
    const float *box = instance->box;
    if (!instance->has_box || !isfinite(box[0] + box[2]) || !isfinite(box[1] + box[3]))
        return "has no `bbox` of four numbers";
    if (self->params->mindspore == FL_COCO_OWN && (box[2] < 0 || box[3] < 0))
        return "has a `bbox` with a negative width or height";
    return instance->has_label ? NULL : "has no `category_id` that is among the categories";
}

static const char *fault_of_outline(const lister *self, const fl_instance *instance, fl_extent extent)
{
    if (instance->outline_kind == FL_OUTLINE_MALFORMED)
        return "has a `segmentation` that is neither polygons nor run lengths";
    if (!self->params->masks)
        return NULL;
    if (instance->outline_kind == FL_OUTLINE_NONE)
        return "has no `segmentation`; for boxes alone, leave out `masks`";
    if (instance->outline_kind == FL_OUTLINE_RUNS &&
        (instance->run_height != extent.height || instance->run_width != extent.width ||
         !fl_runs_fit(self->all->words + instance->outline.first, extent)))
        return "has run lengths that do not fit its image's height and width";
    return NULL;
}

static const char *fault_of(const lister *self, const fl_instance *instance, const fl_scene *scene)
{
    const fl_coco_params *params = self->params;
    const char *fault = has_boxes(params) ? fault_of_box(self, instance) : NULL;
    uint32_t details = instance->details.end ? self->all->words[instance->details.first].count : 0;
    if (instance->has_bad_details || (params->keypoints && details % 3 != 0))
        return "has `keypoints` that are not triples of numbers";
    if (details == 0 && params->mindspore == FL_COCO_KEYPOINT)
        return "has no `keypoints`";
    if (details == 0 && params->mindspore == FL_COCO_CAPTIONING)
        return "has no `caption`";
    return fault ? fault : fault_of_outline(self, instance, scene->extent);
}

/* Gives it its label and its final box. False if the job leaves it out. */
static bool admit(const lister *self, fl_instance *instance, fl_scene *scene)
{
    const fl_coco_params *params = self->params;
    if (instance->is_crowd && !params->crowds && params->mindspore == FL_COCO_OWN)
        return false;
    if (instance->has_label && self->coco->categories.count > 0) {
        const entry *label = find(self->labels, self->coco->categories.count, instance->label);
        if (label && label->value < 0 && params->class_indexing.count > 0)
            return false;
        instance->has_label = label != NULL;
        instance->label = label ? label->value : 0;
    }
    const char *fault = scene->fault ? NULL : fault_of(self, instance, scene);
    if (fault)
        scene->fault = fl_arena_printf(&self->environment->arena, "annotation %" PRId64 " in '%s' %s",
                                       instance->id, self->all->name, fault);
    for (int i = 0; params->mindspore == FL_COCO_OWN && i < 2; i++)
        instance->box[2 + i] += instance->box[i];
    return true;
}

static void check_mask_size(const lister *self, fl_scene *scene)
{
    const char *fault = NULL;
    if (fl_image_check_extent(scene->extent, NULL) != FL_OK)
        fault = "gives it no usable `height` and `width`, which its masks need";
    else if (scene->count > MOST_MASK_BYTES / (scene->extent.height * scene->extent.width))
        fault = "gives it masks beyond the limit of 4 GiB";
    if (fault)
        scene->fault = fl_arena_printf(&self->environment->arena, "'%s' %s", self->all->name, fault);
}

/* Each image's instances keep the order that they have in the file. */
static fl_status deal_instances(lister *self)
{
    fl_scenes *all = self->all;
    uint32_t *owners = fl_arena_new(&self->temporary, all->instance_count + 1, sizeof *owners), strays = 0,
             next = 0;
    if (!(all->order =
              fl_arena_new(&self->environment->arena, all->instance_count + 1, sizeof *all->order)) ||
        !owners)
        return fl_fail_memory(self->err);
    bool has_any_box = all->instance_count == 0 || !has_boxes(self->params);
    for (size_t i = 0; i < all->instance_count; i++) {
        fl_instance *instance = &all->instances[i];
        const entry *owner =
            instance->has_image ? find(self->scenes, (size_t)all->count, instance->image_id) : NULL;
        has_any_box |= instance->has_box;
        strays += !owner;
        owners[i] =
            owner && admit(self, instance, &all->items[owner->value]) ? (uint32_t)owner->value : NO_SCENE;
        if (owners[i] != NO_SCENE)
            all->items[owners[i]].count++;
    }
    if (!has_any_box)
        return fl_fail(self->err, FL_ERR_IO,
                       "no annotation in '%s' has a `bbox`; for captions, set `mindspore: captioning`",
                       all->name);
    if (strays > 0 && strays == all->instance_count)
        return fl_fail(self->err, FL_ERR_IO, "no annotation in '%s' has the `image_id` of one of its images",
                       all->name);
    if (strays > 0)
        fl_warn(self->environment,
                "'%s' has %" PRIu32 " annotations whose `image_id` is none of its images; they are left out",
                all->name, strays);
    for (fl_scene *scene = all->items; scene < all->items + all->count; scene++) {
        if (self->params->masks)
            check_mask_size(self, scene);
        scene->first = next += scene->count;
    }
    for (size_t i = all->instance_count; i-- > 0;)
        if (owners[i] != NO_SCENE)
            all->order[--all->items[owners[i]].first] = (uint32_t)i;
    return self->environment->arena.failed ? fl_fail_memory(self->err) : FL_OK;
}

static fl_status load(lister *self)
{
    const fl_coco_params *params = self->params;
    fl_scenes *all = self->all;
    fl_arena *arena = &self->environment->arena;
    all->name = fl_arena_printf(arena, "%s", params->annotations);
    all->input_count = 1;
    if (!(all->inputs = fl_arena_new(arena, 1, sizeof *all->inputs)) || !all->name)
        return fl_fail_memory(self->err);
    const fl_coco_wishes wishes = { .outlines = params->masks || params->mindspore == FL_COCO_STUFF,
                                    .outlines_as_is = params->mindspore == FL_COCO_STUFF,
                                    .keypoints = params->keypoints || params->mindspore == FL_COCO_KEYPOINT,
                                    .captions = params->mindspore == FL_COCO_CAPTIONING };
    fl_status status =
        fl_coco_load(params->annotations, wishes, self->environment, &self->coco, all->inputs, self->err);
    if (status != FL_OK)
        return status;
    all->instances = self->coco->instances.items;
    all->instance_count = self->coco->instances.count;
    all->words = self->coco->words.items;
    all->word_count = self->coco->words.count;
    all->checks_sizes = params->check_sizes && params->mindspore == FL_COCO_OWN;
    return FL_OK;
}

fl_status fl_coco_list(void *scenes, const void *given, fl_environment *environment, fl_error *err)
{
    const fl_coco_params *params = given;
    fl_scenes *all = scenes;
    lister self = { params, environment, .all = all, .err = err };
    fl_status status = fl_root_open(&all->root, params->images, "images", environment, err);
    if (status == FL_OK)
        status = load(&self);
    if (status == FL_OK)
        status = list_images(&self);
    if (status == FL_OK)
        status = list_categories(&self);
    if (status == FL_OK)
        status = deal_instances(&self);
    fl_arena_free(&self.temporary);
    if (status != FL_OK)
        return status;
    if (params->skip_empty || params->mindspore != FL_COCO_OWN)
        fl_scenes_drop_empty(all);
    status = fl_coco_add_columns(all, self.coco, params, environment, err);
    if (status == FL_OK)
        status = fl_listed_files_keep(all->images, all->count, &all->root, environment, err);
    return status == FL_OK ? fl_scenes_finish(all, "images", err) : status;
}

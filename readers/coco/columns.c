/* The columns of `coco`: a job's own, or MindSpore's. */
#include <string.h>

#include "readers/coco/coco.h"

#define MOST_KEYPOINTS 4096

static bool is_lower(char c)
{
    return c >= 'a' && c <= 'z';
}

static bool is_upper(char c)
{
    return c >= 'A' && c <= 'Z';
}

/* As "left_eye" and "right_eye", "LShoulder" and "RShoulder", or "hip_l" and "hip_r". */
static bool are_mirrored(const char *left, const char *right)
{
    size_t at = 0;
    while (left[at] && left[at] == right[at])
        at++;
    const char *l = left + at, *r = right + at;
    if (strncasecmp(l, "left", strlen("left")) == 0 && strncasecmp(r, "right", strlen("right")) == 0)
        return strcmp(l + strlen("left"), r + strlen("right")) == 0;
    if ((*l | 0x20) != 'l' || (*r | 0x20) != 'r' || strcmp(l + 1, r + 1) != 0)
        return false;
    bool starts_word = at == 0 || !(is_upper(l[-1]) || is_lower(l[-1])) || (is_lower(l[-1]) && is_upper(*l));
    return starts_word && (at == 0 || !is_lower(l[1]));
}

static fl_ints pairs_of(const fl_coco_category *category, fl_arena *arena)
{
    size_t count = FL_MIN(category->keypoint_count, MOST_KEYPOINTS);
    int64_t *values = fl_arena_new(arena, count + 1, sizeof *values);
    bool *is_paired = fl_arena_new(arena, count + 1, sizeof *is_paired);
    int used = 0;
    for (size_t left = 0; values && is_paired && left < count; left++) {
        for (size_t right = 0; right < count && !is_paired[left]; right++) {
            if (is_paired[right] || !are_mirrored(category->keypoints[left], category->keypoints[right]))
                continue;
            is_paired[left] = is_paired[right] = true;
            values[used++] = (int64_t)left;
            values[used++] = (int64_t)right;
        }
    }
    return (fl_ints){ used, values };
}

/* One order serves all of a row's objects, so the categories must agree on it. */
static fl_ints flip_pairs_of(const fl_scenes *all, const fl_coco *coco, fl_environment *environment)
{
    const fl_coco_category *categories = coco->categories.items;
    fl_ints agreed = { 0 };
    for (size_t i = 0; i < coco->categories.count; i++) {
        if (categories[i].keypoint_count == 0)
            continue;
        fl_ints own = pairs_of(&categories[i], &environment->arena);
        if (agreed.values && own.values &&
            (own.count != agreed.count ||
             memcmp(own.values, agreed.values, (size_t)own.count * sizeof *own.values) != 0)) {
            fl_warn(
                environment,
                "the categories in '%s' differ in which keypoints are left and right, so a flip swaps none; "
                "do not flip, or give `annotate` the `flip_pairs`",
                all->name);
            return (fl_ints){ 0 };
        }
        agreed = own;
    }
    return agreed;
}

static fl_status add_keypoints(fl_scenes *all, const fl_coco *coco, fl_environment *environment,
                               fl_error *err)
{
    size_t count = 0;
    for (size_t i = 0; i < all->instance_count; i++)
        FL_EACH_LIST (list, all->words, all->instances[i].details)
            count = FL_MAX(count, list->count / 3);
    if (count == 0 && all->instance_count > 0)
        return fl_fail(err, FL_ERR_IO,
                       "no annotation in '%s' has `keypoints`; COCO has them in person_keypoints_*.json",
                       all->name);
    for (size_t i = 0; i < coco->categories.count; i++)
        count = FL_MAX(count, ((const fl_coco_category *)coco->categories.items)[i].keypoint_count);
    if (count > MOST_KEYPOINTS)
        return fl_fail(err, FL_ERR_IO, "an object in '%s' has more than the limit of %d keypoints", all->name,
                       MOST_KEYPOINTS);
    const fl_annotation role = { FL_KEYPOINTS, "image", "boxes",
                                 .flip_pairs = flip_pairs_of(all, coco, environment) };
    fl_scenes_add_column(
        all, (fl_scene_column){
                 { "keypoints", { FL_F32, 3, { FL_ANY_SIZE, (int64_t)count, 3 } }, .annotation = role },
                 FL_SCENE_KEYPOINTS });
    return environment->arena.failed ? fl_fail_memory(err) : FL_OK;
}

#define TASK(name) (1U << FL_COCO_##name)

static const struct {
    unsigned tasks;
    fl_scene_column column;
} mindspores[] = {
    { TASK(DETECTION) | TASK(PANOPTIC),
      { { "bbox", { FL_F32, 2, { FL_ANY_SIZE, 4 } } }, FL_SCENE_FIELD_OF(box, FL_F32) } },
    { TASK(DETECTION) | TASK(PANOPTIC), FL_SCENE_COUNTS("category_id", label, FL_I64) },
    { TASK(STUFF),
      { { "segmentation", { FL_F32, 2, { FL_ANY_SIZE, FL_ANY_SIZE } } }, FL_SCENE_PADDED_OUTLINES } },
    { TASK(DETECTION) | TASK(PANOPTIC) | TASK(STUFF), FL_SCENE_COUNTS("iscrowd", is_crowd, FL_BOOL) },
    { TASK(PANOPTIC), FL_SCENE_COUNTS("area", area, FL_U32) },
    { TASK(KEYPOINT),
      { { "keypoints", { FL_F32, 2, { FL_ANY_SIZE, FL_ANY_SIZE } } }, FL_SCENE_PADDED_DETAILS } },
    { TASK(KEYPOINT), FL_SCENE_COUNTS("num_keypoints", labelled_points, FL_U32) },
    { TASK(CAPTIONING), { { "captions", { FL_STRING, 2, { FL_ANY_SIZE, 1 } } }, FL_SCENE_CAPTIONS } },
};

fl_status fl_coco_add_columns(fl_scenes *all, const fl_coco *coco, const fl_coco_params *params,
                              fl_environment *environment, fl_error *err)
{
    static const fl_scene_column masks = { { "masks",
                                             { FL_U8, 3, { FL_ANY_SIZE, FL_ANY_SIZE, FL_ANY_SIZE } },
                                             .annotation = { FL_INSTANCE_MASKS, "image", "boxes" } },
                                           FL_SCENE_MASKS };
    static const fl_scene_column crowds = { { "iscrowd", { FL_BOOL, 1, { FL_ANY_SIZE } }, FL_PER_BOX },
                                            FL_SCENE_FIELD_OF(is_crowd, FL_BOOL) };
    fl_scenes_begin_columns(all, params->mindspore == FL_COCO_OWN);
    for (size_t i = 0; i < FL_COUNT_OF(mindspores); i++)
        if (mindspores[i].tasks & 1U << params->mindspore)
            fl_scenes_add_column(all, mindspores[i].column);
    if (params->masks)
        fl_scenes_add_column(all, masks);
    fl_status status = params->keypoints ? add_keypoints(all, coco, environment, err) : FL_OK;
    if (params->crowds)
        fl_scenes_add_column(all, crowds);
    if (params->with_image_id)
        fl_scenes_add_column(all, (fl_scene_column){ { "image_id", { FL_I64 } }, FL_SCENE_ID });
    fl_scenes_end_columns(all, params->with_path, params->with_stem);
    return status;
}

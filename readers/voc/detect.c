/* VOC's layout is told by the names of its folders. */
#include "readers/voc/voc.h"

static bool has(fl_detection *detection, const char *folder, const char *name)
{
    fl_object_info info;
    const char *path = fl_detection_text(detection, "%s%s%s", folder, *basename(folder) ? "/" : "", name);
    return fl_stat((fl_path){ &detection->environment, path }, &info, &(fl_error){ 0 }) == FL_OK;
}

static fl_claim claim(fl_detection *detection, fl_match *file)
{
    return FL_CLAIM_NONE;
}

/* Videos' datasets use the same two names, for folders of folders. */
static bool has_xml(fl_detection *detection, const char *folder)
{
    const char *path =
        fl_detection_text(detection, "%s%s" FL_VOC_ANNOTATIONS, folder, *basename(folder) ? "/" : "");
    fl_matches files = has(detection, folder, FL_VOC_ANNOTATIONS)
                           ? fl_detection_list(detection, path, FL_LIST_OWN_FILES, 100)
                           : (fl_matches){ 0 };
    for (size_t i = 0; i < files.count; i++)
        if (fl_is_named(detection, files.items[i].path, "*.xml"))
            return true;
    return false;
}

static bool claims_folder(fl_detection *detection, const char *folder)
{
    return has(detection, folder, FL_VOC_IMAGES) &&
           (has(detection, folder, "SegmentationClass") || has_xml(detection, folder));
}

static void configure(fl_detection *detection)
{
    fl_arena *arena = &detection->environment.arena;
    const char *folder = detection->folder, *split = FL_VOC_EVERY_SPLIT;
    bool has_boxes = has_xml(detection, folder);
    const char *lists = has_boxes ? "ImageSets/Main" : "ImageSets/Segmentation";
    for (const char *const *name = (const char *const[]){ "test", "val", "trainval", "train", NULL };
         *name && detection->splits != FL_SPLITS_ALL; name++)
        split =
            has(detection, folder, fl_detection_text(detection, "%s/%s.txt", lists, *name)) ? *name : split;
    if (strcmp(split, "test") == 0 || strcmp(split, "val") == 0)
        fl_detection_fail(
            detection, FL_ERR_JOB,
            "'%s' has the held-out list '%s', and none for training; write a job with the `split` to read",
            folder, split);
    fl_value_add_text(arena, detection->parameters, "path", folder);
    fl_value_add_text(arena, detection->parameters, "split", split);
    if (!has_boxes) {
        fl_value_add_bool(arena, detection->parameters, "masks", true);
        fl_value_add_bool(arena, detection->parameters, "boxes", false);
    }
}

const fl_detector fl_voc_detector = { claim, configure, .claims_folder = claims_folder };

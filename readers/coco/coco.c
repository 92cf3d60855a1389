/* The source: a folder of images, and one JSON file with all their objects. */
#include "readers/coco/coco.h"
#include "readers/classes.h"

static fl_status coco_open(const void *given, fl_source *const *jobs, fl_environment *environment,
                           fl_source **out, fl_error *err)
{
    const fl_coco_params *params = given;
    if (params->mindspore != FL_COCO_OWN && (params->masks || params->keypoints || params->crowds))
        return fl_fail(err, FL_ERR_JOB,
                       "`mindspore` chooses the columns, so leave out `masks`, `keypoints` and `crowds`");
    if (params->contiguous && params->class_indexing.count > 0)
        return fl_fail(err, FL_ERR_JOB,
                       "`contiguous` and `class_indexing` both number the classes; give one");
    return fl_scenes_open(fl_coco_list, params, environment, out, err);
}

static const fl_param coco_table[] = {
    FL_PARAM(PATH, fl_coco_params, images, .required = true,
             .help = "The folder where each `file_name` starts."),
    FL_PARAM(PATH, fl_coco_params, annotations, .required = true, .help = "The JSON file."),
    FL_PARAM(BOOL, fl_coco_params, masks, .preset = "false",
             .help = "Add 'masks', uint8 [N, H, W], drawn from the polygons and run lengths."),
    FL_PARAM(BOOL, fl_coco_params, keypoints, .preset = "false",
             .help = "Add 'keypoints', float32 [N, K, 3]: x, y and the visibility."),
    FL_PARAM(BOOL, fl_coco_params, crowds, .preset = "false",
             .help = "Keep the regions that cover a crowd of objects, and add 'iscrowd' to tell them by."),
    FL_PARAM(BOOL, fl_coco_params, skip_empty, .preset = "false", .lists_rows = true,
             .help = "Leave out the images that have no object."),
    FL_PARAM(BOOL, fl_coco_params, contiguous, .preset = "false", .lists_rows = true,
             .help =
                 "Number the categories from 0, in the order of their ids. By default a label is the id."),
    FL_PARAM(TABLE, fl_coco_params, class_indexing, .entry = &fl_class_entry, .lists_rows = true,
             .help = "The label of each category, as {person: 0, car: 1}. Other objects are left out."),
    FL_PARAM(BOOL, fl_coco_params, check_sizes, .preset = "true",
             .help = "An image of another size than its annotations say is a bad row."),
    FL_PARAM(BOOL, fl_coco_params, with_image_id, .preset = "false",
             .help = "Add 'image_id', which evaluation needs."),
    FL_PARAM(BOOL, fl_coco_params, with_path, .preset = "false", .help = "Add 'path', the image's."),
    FL_PARAM(CHOICE, fl_coco_params, mindspore, .preset = "false",
             .choices = (const char *const[]){ "false", "detection", "stuff", "keypoint", "panoptic",
                                               "captioning", NULL },
             .help = "Give the rows and columns of MindSpore's CocoDataset for this task instead. They do "
                     "not follow the image."),
    FL_PARAM(BOOL, fl_coco_params, with_stem, .preset = "false",
             .help = "Add '_meta-filename', the file's name without its extension, as MindSpore does."),
    { 0 },
};

const fl_def fl_source_coco = {
    .role = FL_ROLE_SOURCE,
    .name = "coco",
    .summary = "Read a dataset in COCO's format as 'image', the file's bytes; 'boxes', as x1, y1, x2, y2; "
               "and 'labels'.",
    .version = 1,
    .params = coco_table,
    .open = coco_open,
    .detect = &fl_coco_detector,
};

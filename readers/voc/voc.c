/* The source: Pascal VOC's folders, with an XML file and perhaps a mask for each image. */
#include "readers/voc/voc.h"

#include "readers/classes.h"
#include "storage/kept_files.h"
#include "storage/spelling.h"

#define MASKS "SegmentationClass"
#define VOID_CLASS 255

static bool has_masks(const fl_voc_params *params)
{
    return params->masks || params->mindspore == FL_VOC_SEGMENTATION;
}

static bool has_objects(const fl_voc_params *params)
{
    return params->boxes && params->mindspore != FL_VOC_SEGMENTATION;
}

static fl_status list_ids(fl_scenes *all, const fl_voc_params *params, fl_environment *environment,
                          fl_arena *temporary, fl_voc_names *ids, fl_error *err)
{
    fl_arena *arena = &environment->arena;
    const char *list = fl_arena_printf(arena, "ImageSets/%s/%s.txt",
                                       has_masks(params) ? "Segmentation" : "Main", params->split);
    if (!list || !(all->inputs = fl_arena_new(arena, 1, sizeof *all->inputs)))
        return fl_fail_memory(err);
    fl_path path = { environment, list, &all->root };
    bool is_missing = fl_is_missing(path, err),
         takes_all = is_missing && strcmp(params->split, FL_VOC_EVERY_SPLIT) == 0;
    path.name = !takes_all ? list : has_masks(params) ? MASKS : FL_VOC_ANNOTATIONS;
    if (!(all->name = fl_arena_printf(arena, "%s%s", all->root.prefix, path.name)))
        return fl_fail_memory(err);
    if (takes_all)
        return fl_cannot("list", all->name,
                         fl_voc_list(path, has_masks(params) ? ".png" : ".xml", temporary, ids, err), err);
    if (is_missing)
        return fl_fail(err, FL_ERR_IO,
                       "there is no '%s'; `path` is the folder with " FL_VOC_IMAGES
                       ", and `split` names one of its lists, or is `all`",
                       all->name);
    all->inputs[all->input_count++].path = list;
    fl_status status = fl_cannot("read", all->name, fl_voc_read_split(path, temporary, ids, err), err);
    return status == FL_OK ? fl_listed_files_stamp(all->inputs, 1, &all->root, environment, err) : status;
}

static fl_status name_files(fl_scenes *all, fl_voc_names ids, bool with_masks, fl_arena *arena, fl_error *err)
{
    all->count = (int64_t)ids.count;
    all->stem_at = strlen(FL_VOC_IMAGES "/");
    all->items = fl_arena_new(arena, ids.count + 1, sizeof *all->items);
    all->images = fl_arena_new(arena, ids.count + 1, sizeof *all->images);
    all->masks = with_masks ? fl_arena_new(arena, ids.count + 1, sizeof *all->masks) : NULL;
    for (size_t i = 0; i < ids.count && !arena->failed; i++) {
        all->images[i].path = fl_arena_printf(arena, FL_VOC_IMAGES "/%s.jpg", ids.items[i]);
        if (with_masks)
            all->masks[i].path = fl_arena_printf(arena, MASKS "/%s.png", ids.items[i]);
    }
    return arena->failed ? fl_fail_memory(err) : FL_OK;
}

/* Datasets that only borrow VOC's layout keep whatever format their images had. */
static fl_status try_other_extensions(fl_scenes *all, fl_environment *environment, fl_arena *temporary,
                                      fl_error *err)
{
    static const char *const extensions[] = { "png", "jpeg", "JPG",  "JPEG", "PNG",
                                              "bmp", "tif",  "tiff", "webp" };
    fl_listed_file *tried = fl_arena_new(temporary, (size_t)all->count + 1, sizeof *tried);
    fl_status status = tried ? FL_OK : fl_fail_memory(err);
    for (size_t e = 0; e < FL_COUNT_OF(extensions) && status == FL_OK; e++) {
        int64_t count = 0;
        for (const fl_listed_file *image = all->images; image < all->images + all->count; image++)
            if (image->stamp.size == 0)
                tried[count++] = (fl_listed_file){ fl_arena_printf(&environment->arena, "%.*s%s",
                                                                   (int)(strlen(image->path) - strlen("jpg")),
                                                                   image->path, extensions[e]) };
        status = environment->arena.failed ? fl_fail_memory(err)
                                           : fl_listed_files_find(tried, count, &all->root, environment, err);
        const fl_listed_file *next = tried;
        for (fl_listed_file *image = all->images; status == FL_OK && image < all->images + all->count;
             image++)
            if (image->stamp.size == 0 && next++->stamp.size > 0)
                *image = next[-1];
    }
    return status;
}

static void add_columns(fl_scenes *all, const fl_voc_params *params)
{
    static const fl_scene_column mindspores[] = {
        { { "bbox", { FL_F32, 2, { FL_ANY_SIZE, 4 } } }, FL_SCENE_FIELD_OF(box, FL_F32) },
        FL_SCENE_COUNTS("label", label, FL_I64),
        FL_SCENE_COUNTS("difficult", is_difficult, FL_BOOL),
        FL_SCENE_COUNTS("truncate", is_truncated, FL_BOOL),
    };
    static const fl_scene_column difficult = { { "difficult", { FL_BOOL, 1, { FL_ANY_SIZE } }, FL_PER_BOX },
                                               FL_SCENE_FIELD_OF(is_difficult, FL_BOOL) };
    fl_scene_column mask = { { "target", { FL_U8, 1, { FL_ANY_SIZE } }, .holds_images = true },
                             FL_SCENE_MASK_FILE };
    bool is_own = params->mindspore == FL_VOC_OWN;
    fl_scenes_begin_columns(all, is_own && params->boxes);
    for (size_t i = 0; params->mindspore == FL_VOC_DETECTION && i < FL_COUNT_OF(mindspores); i++)
        fl_scenes_add_column(all, mindspores[i]);
    if (is_own) {
        mask.column.name = "masks";
        mask.column.annotation = (fl_annotation){ FL_MASK, "image", .fill = VOID_CLASS };
    }
    if (has_masks(params))
        fl_scenes_add_column(all, mask);
    if (params->with_difficult)
        fl_scenes_add_column(all, difficult);
    fl_scenes_end_columns(all, params->with_path, params->with_stem);
}

static fl_status list_scenes(void *scenes, const void *given, fl_environment *environment, fl_error *err)
{
    const fl_voc_params *params = given;
    fl_scenes *all = scenes;
    fl_arena temporary = { 0 };
    fl_voc_names ids = { 0 };
    all->checks_sizes = params->check_sizes && params->mindspore == FL_VOC_OWN;
    add_columns(all, params);
    fl_status status = fl_root_open(&all->root, params->path, "path", environment, err);
    if (status == FL_OK)
        status = list_ids(all, params, environment, &temporary, &ids, err);
    if (status == FL_OK)
        status = name_files(all, ids, has_masks(params), &environment->arena, err);
    if (status == FL_OK && has_objects(params))
        status = fl_voc_add_objects(all, ids, params, environment, &temporary, err);
    if (status == FL_OK && (params->skip_empty || params->mindspore == FL_VOC_DETECTION))
        fl_scenes_drop_empty(all);
    if (status == FL_OK)
        status = fl_listed_files_keep(all->images, all->count, &all->root, environment, err);
    if (status == FL_OK)
        status = try_other_extensions(all, environment, &temporary, err);
    if (status == FL_OK && all->masks)
        status = fl_listed_files_keep(all->masks, all->count, &all->root, environment, err);
    fl_arena_free(&temporary);
    return status == FL_OK ? fl_scenes_finish(all, "path", err) : status;
}

static fl_status voc_open(const void *given, fl_source *const *jobs, fl_environment *environment,
                          fl_source **out, fl_error *err)
{
    const fl_voc_params *params = given;
    if (params->mindspore != FL_VOC_OWN && (params->masks || !params->boxes || params->with_difficult))
        return fl_fail(err, FL_ERR_JOB,
                       "`mindspore` chooses the columns, so leave out `masks`, `boxes` and `with_difficult`");
    if (!has_objects(params) &&
        (params->with_difficult || params->skip_empty || params->class_indexing.count > 0))
        return fl_fail(err, FL_ERR_JOB,
                       "without boxes there are no objects, so leave out `with_difficult`, `skip_empty` and "
                       "`class_indexing`");
    return fl_scenes_open(list_scenes, params, environment, out, err);
}

static const fl_param voc_table[] = {
    FL_PARAM(PATH, fl_voc_params, path, .required = true,
             .help = "The folder with JPEGImages and Annotations, such as VOCdevkit/VOC2012."),
    FL_PARAM(
        TEXT, fl_voc_params, split, .preset = "train", .lists_rows = true,
        .help =
            "The list in ImageSets/Main, or with `masks` in ImageSets/Segmentation. 'all' needs no list."),
    FL_PARAM(BOOL, fl_voc_params, masks, .preset = "false",
             .help = "Add 'masks', the file in SegmentationClass, which `decode` makes [H, W, 1] classes."),
    FL_PARAM(BOOL, fl_voc_params, boxes, .preset = "true",
             .help = "Without them there is no 'labels' either, and no XML is read."),
    FL_PARAM(BOOL, fl_voc_params, skip_difficult, .preset = "false", .lists_rows = true,
             .help = "Leave out the objects that are marked as difficult."),
    FL_PARAM(BOOL, fl_voc_params, with_difficult, .preset = "false",
             .help = "Add 'difficult', which evaluation needs."),
    FL_PARAM(BOOL, fl_voc_params, one_based, .preset = "false", .lists_rows = true,
             .help = "The first pixel is 1, as in VOC itself, so take 1 from xmin and ymin. By default boxes "
                     "are as written, as in torchvision."),
    FL_PARAM(BOOL, fl_voc_params, skip_empty, .preset = "false", .lists_rows = true,
             .help = "Leave out the images that have no object."),
    FL_PARAM(TABLE, fl_voc_params, class_indexing, .entry = &fl_class_entry, .lists_rows = true,
             .help = "The label of each class, as {cat: 0, dog: 1}. Other objects are left out. By default "
                     "the names count from 1, in sorted order."),
    FL_PARAM(BOOL, fl_voc_params, check_sizes, .preset = "true",
             .help = "An image of another size than its annotations say is a bad row."),
    FL_PARAM(BOOL, fl_voc_params, with_path, .preset = "false", .help = "Add 'path', the image's."),
    FL_PARAM(CHOICE, fl_voc_params, mindspore, .preset = "false",
             .choices = (const char *const[]){ "false", "detection", "segmentation", NULL },
             .help = "Give the rows and columns of MindSpore's VOCDataset for this task instead. They do not "
                     "follow the image."),
    FL_PARAM(BOOL, fl_voc_params, with_stem, .preset = "false",
             .help = "Add '_meta-filename', the image's name in the list, as MindSpore does."),
    { 0 },
};

const fl_def fl_source_voc = {
    .role = FL_ROLE_SOURCE,
    .name = "voc",
    .summary = "Read a dataset in Pascal VOC's layout as 'image', the file's bytes; 'boxes', as x1, y1, x2, "
               "y2; and 'labels'.",
    .version = 1,
    .params = voc_table,
    .open = voc_open,
    .detect = &fl_voc_detector,
};

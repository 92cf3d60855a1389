/* COCO's annotations are told by their start, and their images are found by the first one's name. */
#include "readers/coco/coco.h"
#include "readers/detect/splits.h"

#define AMONG_IMAGES "_annotations.coco.json"

enum {
    MOST_ENTRIES = 10000
};

/* A job has `images` and `annotations` too, but as paths. */
static bool starts_as_coco(fl_detection *detection, const fl_match *file)
{
    static const char *const keys[] = { "\"images\"", "\"annotations\"", "\"categories\"", "\"licenses\"" };
    const char *start = fl_is_named(detection, file->path, "*.json")
                            ? (const char *)fl_detection_peek(detection, file, 1)
                            : NULL;
    const char *text = start ? fl_detection_text(detection, "%.*s", (int)detection->read_size, start) : "";
    for (size_t i = 0;
         i < FL_COUNT_OF(keys) && !strstr(text, "\"source\":{") && !strstr(text, "\"source\": {"); i++) {
        const char *value = strstr(text, keys[i]);
        value = value ? value + strlen(keys[i]) : "";
        if (value[strspn(value, " \t\r\n:")] == '[')
            return true;
    }
    return false;
}

static fl_claim claim(fl_detection *detection, fl_match *file)
{
    return file->depth == 0 && starts_as_coco(detection, file) ? FL_CLAIM_BY_CONTENT : FL_CLAIM_NONE;
}

static const char *within(fl_detection *detection, const char *folder, const char *name)
{
    return fl_detection_text(detection, "%s%s%s", folder, *basename(folder) ? "/" : "", name);
}

/* With a slash at its end, or empty for the current directory. A URL can have no "..". */
static const char *folder_above(fl_detection *detection, const char *folder)
{
    size_t length = strlen(folder) - (*folder != '\0');
    const char *name = fl_detection_text(detection, "%.*s", (int)length, folder), *last = basename(name);
    if (!*last || strcmp(last, ".") == 0 || strcmp(last, "..") == 0)
        return within(detection, folder, "../");
    return fl_detection_text(detection, "%.*s", (int)(last - name), name);
}

static bool holds(fl_detection *detection, const char *folder, const char *name)
{
    fl_object_info info;
    fl_stat((fl_path){ &detection->environment, within(detection, folder, name) }, &info, &(fl_error){ 0 });
    return info.kind == FL_OBJECT_FILE;
}

/* The folder that has this image, beside the annotations or a level up; that of their split first. Or NULL.
 */
static const char *find_images(fl_detection *detection, const char *path, const char *image)
{
    const char *name = basename(path), *mark = strrchr(name, '_'), *split = mark ? mark + 1 : name;
    split = fl_detection_text(detection, "%.*s", (int)strcspn(split, "."), split);
    const char *const places[] = { split,       within(detection, "images", split), "", "images", "data",
                                   "JPEGImages" };
    const char *folder = fl_detection_text(detection, "%.*s", (int)(name - path), path);
    for (int level = 0; level < 2; level++, folder = folder_above(detection, folder)) {
        for (size_t i = 0; i < FL_COUNT_OF(places); i++) {
            const char *place = within(detection, folder, places[i]);
            if (holds(detection, place, image))
                return *place ? place : ".";
        }
    }
    return NULL;
}

typedef struct candidate {
    const char *path, *images;
    bool has_boxes, has_keypoints;
} candidate;

static fl_status look_into(fl_detection *detection, candidate *file, fl_error *err)
{
    fl_coco *coco;
    fl_status status = fl_coco_load(file->path, (fl_coco_wishes){ .keypoints = true, .only_first = true },
                                    &detection->environment, &coco, NULL, err);
    if (status != FL_OK)
        return status;
    const fl_coco_image *image = coco->images.items;
    const fl_instance *instance = coco->instances.items;
    file->images = image && image->file_name ? find_images(detection, file->path, image->file_name) : NULL;
    file->has_boxes = instance && instance->has_box;
    file->has_keypoints = instance && instance->details.end > 0;
    return FL_OK;
}

/* Of COCO's download, the instances of the training split. */
static int fitness(fl_detection *detection, const char *path)
{
    return 2 * (int)fl_split_named_in(basename(path), NULL) + fl_is_named(detection, path, "*instances*");
}

/* The best file with boxes and images, in the folder or in its `annotations`. `other` may get another
 * split's. */
static candidate choose_in(fl_detection *detection, const char *folder, const char **other)
{
    fl_matches files = fl_detection_list(detection, folder, FL_LIST_OWN_FILES, MOST_ENTRIES), inner = { 0 };
    /* Roboflow's lies among the images, of which only some have been listed. */
    if (holds(detection, folder, AMONG_IMAGES))
        fl_matches_add(&files, (fl_match){ within(detection, folder, AMONG_IMAGES) },
                       &detection->environment.arena);
    fl_object_info info;
    const char *annotations = within(detection, folder, "annotations");
    fl_stat((fl_path){ &detection->environment, annotations }, &info, &(fl_error){ 0 });
    if (info.kind == FL_OBJECT_FOLDER)
        inner = fl_detection_list(detection, annotations, FL_LIST_OWN_FILES, MOST_ENTRIES);
    candidate best = { 0 };
    for (int wanted = 2 * FL_SPLIT_TRAIN + 1; wanted >= 0; wanted--) {
        for (size_t i = 0; i < files.count + inner.count; i++) {
            const fl_match *file = i < files.count ? &files.items[i] : &inner.items[i - files.count];
            if (!strcasestr(file->path, ".json") || fitness(detection, file->path) != wanted ||
                !starts_as_coco(detection, file))
                continue;
            candidate next = { file->path };
            if (!best.path && look_into(detection, &next, &(fl_error){ 0 }) == FL_OK && next.images &&
                next.has_boxes)
                best = next;
            else if (best.path && !*other && wanted / 2 < fitness(detection, best.path) / 2)
                *other = file->path;
        }
    }
    return best;
}

static bool claims_folder(fl_detection *detection, const char *folder)
{
    return choose_in(detection, folder, &(const char *){ NULL }).path != NULL;
}

static void configure(fl_detection *detection)
{
    fl_arena *arena = &detection->environment.arena;
    const char *other = NULL;
    candidate file = detection->folder ? choose_in(detection, detection->folder, &other)
                                       : (candidate){ detection->files.items[0].path };
    fl_error problem;
    fl_status status = detection->folder ? FL_OK : look_into(detection, &file, &problem);
    if (status != FL_OK)
        fl_detection_fail(detection, status, "%s", problem.message);
    else if (!file.images)
        fl_detection_fail(detection, FL_ERR_IO,
                          "the images of '%s' are not near it; write a job with `source: {coco: {images: "
                          "FOLDER, annotations: FILE}}`",
                          detection->paths[0]);
    if (detection->status != FL_OK)
        return;
    fl_value_add_text(arena, detection->parameters, "images", file.images);
    fl_value_add_text(arena, detection->parameters, "annotations", file.path);
    if (file.has_keypoints)
        fl_value_add_bool(arena, detection->parameters, "keypoints", true);
    if (other && detection->splits == FL_SPLITS_TRAINING)
        fl_value_add_text(arena, detection->result, "held_out", other);
    else if (other)
        fl_warn(&detection->environment, "only '%s' is read; name another file, such as '%s', for its split",
                file.path, other);
}

const fl_detector fl_coco_detector = { claim, configure, .claims_folder = claims_folder };

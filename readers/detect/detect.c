/* From the user's paths to a source. */

#include <limits.h>

#include "formats/companions.h"
#include "formats/extensions.h"
#include "readers/detect/splits.h"
#include "storage/glob.h"
#include "storage/spelling.h"

enum {
    MOST_FILES_TRIED = 10000
};

typedef struct choice {
    const fl_def *source;
    fl_claim claim;
    const fl_match *file;
} choice;

static choice claim_on(fl_detection *detection, fl_match *file, bool are_several)
{
    choice best = { 0 };
    for (const fl_def *const *def = detection->registry; *def && best.claim <= FL_CLAIM_DEFAULT; def++) {
        const fl_detector *detector = (*def)->detect;
        if (!detector || (detector->configure && !detector->takes_files && are_several))
            continue;
        fl_claim claim = detector->claim(detection, file);
        best = claim > best.claim ? (choice){ *def, claim, file } : best;
    }
    return best;
}

static int64_t size_of(fl_detection *detection, const fl_match *file)
{
    fl_object_info info;
    fl_status status = fl_stat((fl_path){ &detection->environment, file->path }, &info, &(fl_error){ 0 });
    return status == FL_OK ? info.stamp.size : 0;
}

/* The strongest claim on the files, or the first that is `enough`. */
static choice choose(fl_detection *detection, fl_matches files, fl_claim enough, bool are_several)
{
    choice best = { 0 };
    size_t i = 0;
    for (; i < files.count && best.claim < enough; i++) {
        choice next = claim_on(detection, &files.items[i], are_several);
        best = next.claim > best.claim ? next : best;
    }
    /* Of 00000.parquet and 00000.tar, the smaller only describes the other. */
    for (; best.claim == FL_CLAIM_BY_CONTENT && i < files.count &&
           fl_are_namesakes(best.file->path, files.items[i].path);
         i++) {
        choice next = claim_on(detection, &files.items[i], are_several);
        if (next.claim == best.claim && next.source != best.source &&
            size_of(detection, next.file) > size_of(detection, best.file))
            best = next;
    }
    return best;
}

const fl_def *fl_source_for_folder(fl_detection *detection, const char *folder)
{
    choice own = choose(detection, fl_detection_list(detection, folder, FL_LIST_OWN_FILES, MOST_FILES_TRIED),
                        FL_CLAIM_BY_NAME, false);
    for (const fl_def *const *def = detection->registry; *def && own.claim <= FL_CLAIM_LOOSE; def++)
        if ((*def)->detect && (*def)->detect->claims_folder &&
            (*def)->detect->claims_folder(detection, folder))
            return *def;
    if (own.claim > FL_CLAIM_AUXILIARY)
        return own.source;
    choice below =
        choose(detection, fl_detection_list(detection, folder, FL_LIST_ALL_FILES, MOST_FILES_TRIED),
               FL_CLAIM_LOOSE, false);
    return below.claim > own.claim ? below.source : own.source;
}

static const fl_def *source_named(const fl_detection *detection, const char *name)
{
    const fl_def *const *def = detection->registry;
    while (*def && !((*def)->detect && strcmp((*def)->name, name) == 0))
        def++;
    return *def;
}

static const fl_def *take_folder(fl_detection *detection, const char *folder)
{
    const fl_def *source = fl_source_for_folder(detection, folder);
    detection->is_whole = true;
    /* Shards are found at any depth, and their paths tell their splits. */
    detection->folder = source && (!source->detect->configure || source->detect->claims_folder)
                            ? folder
                            : fl_choose_split_folder(detection, folder);
    if (detection->folder != folder)
        source = fl_source_for_folder(detection, detection->folder);
    /* Its error says what the folder lacks. */
    return source ? source : source_named(detection, "image_folder");
}

/* Add the files named STEM-N-of-M, where STEM is `length` bytes of `path`. False if there is none. */
static bool add_shards_of(fl_detection *detection, const char *path, size_t length)
{
    size_t before = detection->files.count;
    const char *folder = fl_detection_text(detection, "%.*s", (int)(basename(path) - path), path);
    fl_matches all = fl_detection_list(detection, folder, FL_LIST_OWN_FILES, SIZE_MAX);
    for (size_t i = 0; i < all.count; i++) {
        const char *each = all.items[i].path;
        const fl_shard_name shard = fl_shard_name_of(each);
        if (strncmp(each, path, length) == 0 &&
            (shard.ending ? each[length] == '-' && shard.name + shard.stem == each + length + 1
                          : fl_is_named(detection, path, "*.mindrecord") && !path[length] &&
                                fl_is_named(detection, each + length, "+([0-9])")))
            fl_matches_add(&detection->files, (fl_match){ each }, &detection->environment.arena);
    }
    detection->is_whole |= detection->files.count > before;
    return detection->files.count > before;
}

static void add_missing(fl_detection *detection, const char *path, const fl_error *cause)
{
    const char *extension = strrchr(basename(path), '.');
    if (add_shards_of(detection, path, strlen(path)) ||
        (extension && (source_named(detection, extension + 1) || strcmp(extension, ".tar") == 0) &&
         add_shards_of(detection, path, (size_t)(extension - path))))
        return;
    fl_error problem;
    fl_status status =
        strpbrk(path, "*?[{") || strncmp(path, FL_PIPE_PREFIX, strlen(FL_PIPE_PREFIX)) == 0
            ? fl_glob(path, &detection->environment, &detection->files, &problem)
            : fl_fail(&problem, FL_ERR_IO, "cannot open '%s': %s; check the path", path, cause->message);
    if (status != FL_OK)
        fl_detection_fail(detection, status, "%s", problem.message);
    detection->has_patterns = true;
}

static const fl_def *take_paths(fl_detection *detection)
{
    bool are_several = detection->path_count > 1;
    for (int i = 0; i < detection->path_count && detection->status == FL_OK; i++) {
        char room[PATH_MAX];
        const char *path =
            fl_stored_spelling((fl_path){ &detection->environment, detection->paths[i] }, room);
        path = path == room ? fl_detection_text(detection, "%s", room) : path;
        fl_error cause;
        fl_object_info info;
        fl_status status = fl_stat((fl_path){ &detection->environment, path }, &info, &cause);
        if (info.kind == FL_OBJECT_FOLDER && !are_several)
            return take_folder(detection, path);
        fl_matches inside = info.kind == FL_OBJECT_FOLDER
                                ? fl_detection_list(detection, path, FL_LIST_ALL_FILES, SIZE_MAX)
                                : (fl_matches){ 0 };
        for (size_t j = 0; j < inside.count; j++)
            fl_matches_add(&detection->files, (fl_match){ inside.items[j].path },
                           &detection->environment.arena);
        are_several |= info.kind == FL_OBJECT_MISSING;
        if (info.kind == FL_OBJECT_MISSING)
            add_missing(detection, path, &cause);
        else if (status != FL_OK)
            fl_detection_fail(detection, status == FL_ERR_DATA ? FL_ERR_IO : status,
                              "cannot open '%s': %s; check the path", path, cause.message);
        else if (info.kind != FL_OBJECT_FOLDER)
            fl_matches_add(&detection->files, (fl_match){ path }, &detection->environment.arena);
    }
    for (size_t i = 0; are_several && i < detection->files.count; i++)
        if (fl_has_image_extension(detection->files.items[i].path))
            fl_detection_fail(detection, FL_ERR_IO,
                              "'%s' is an image among several paths; name one image, or their folder",
                              detection->files.items[i].path);
    fl_matches_sort(&detection->files);
    return choose(detection, detection->files, FL_CLAIM_BY_NAME, are_several).source;
}

void fl_detect(fl_detection *detection)
{
    fl_arena *arena = &detection->environment.arena;
    fl_value *source = fl_value_add(arena, detection->result, "source", FL_VALUE_MAP);
    detection->source = take_paths(detection);
    if (!detection->source)
        fl_detection_fail(detection, FL_ERR_IO, "there is no file in '%s'; check the path",
                          detection->paths[0]);
    if (detection->status != FL_OK ||
        !(detection->parameters = fl_value_add(arena, source, detection->source->name, FL_VALUE_MAP)))
        return;
    const fl_detector *detector = detection->source->detect;
    (detector->configure ? detector->configure : fl_configure_shards)(detection);
}

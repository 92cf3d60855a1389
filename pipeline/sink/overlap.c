#include "pipeline/sink/overlap.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "storage/glob.h"

typedef struct checker {
    const fl_output_location *location;
    char folder[PATH_MAX]; /* Resolved. */
    fl_error *err;
} checker;

/* As realpath(), but what does not exist yet is taken as written. The root is "". */
static void resolve(const char *path, char out[PATH_MAX])
{
    char next[2 * PATH_MAX];
    if (fl_is_url(path)) {
        if (fl_real_name(path, out, NULL) != FL_OK)
            *out = '\0';
        for (char *letter = out; *letter && *letter != ':'; letter++)
            *letter = (char)tolower((unsigned char)*letter);
        return;
    }
    if (*path == '/' || !realpath(".", out) || strcmp(out, "/") == 0)
        *out = '\0';
    for (size_t length; *(path += strspn(path, "/")); path += length) {
        length = strcspn(path, "/");
        char *slash = strrchr(out, '/');
        if (length == 2 && strncmp(path, "..", 2) == 0) {
            *(slash ? slash : out) = '\0';
        } else if (length != 1 || *path != '.') {
            snprintf(next, sizeof next, "%s/%.*s", out, (int)length, path);
            if (!realpath(next, out))
                snprintf(out, PATH_MAX, "%.*s", PATH_MAX - 1, next);
            else if (strcmp(out, "/") == 0)
                *out = '\0';
        }
    }
}

/* A list's `root` is only where its paths start, so an output below it is not read. */
static bool overlaps_folder(const checker *self, const char *folder, bool is_listed)
{
    bool is_tree = !self->location->owns;
    return (is_listed && fl_path_lies_within(self->folder, folder)) ||
           (is_tree && fl_path_lies_within(folder, self->folder));
}

static bool is_owned(const checker *self, const char *file)
{
    return self->location->owns && fl_path_lies_within(file, self->folder) && file[strlen(self->folder)] &&
           self->location->owns(self->location, file + strlen(self->folder) + 1);
}

/* Whether the pattern would match a file that is yet to be written. */
static bool matches_new_file(const checker *self, const char *pattern)
{
    const char *any_folders = strstr(pattern, "/**");
    char path[2 * PATH_MAX], widened[PATH_MAX];
    if (any_folders && any_folders[3] == '/') {
        snprintf(widened, sizeof widened, "%.*s*/%s", (int)(any_folders - pattern), pattern, any_folders + 4);
        pattern = widened;
    }
    for (int i = 0; i < self->location->names.count; i++) {
        snprintf(path, sizeof path, "%s/%s", self->folder, self->location->names.values[i]);
        size_t fixed = any_folders ? strcspn(pattern, "*?[") : 0;
        bool is_below = !any_folders || pattern != widened || path[strnlen(path, fixed)] == '/';
        if (is_below && fnmatch(pattern, path, any_folders ? 0 : FNM_PATHNAME) == 0)
            return true;
    }
    return false;
}

/* Each value of the pattern's braces is a pattern of its own. */
static bool matches_output(const checker *self, const char *pattern)
{
    fl_environment temporary = { 0 };
    fl_matches matches = { 0 };
    bool is_found = false;
    if (fl_glob(pattern, &temporary, &matches, NULL) == FL_OK) {
        char real[PATH_MAX];
        for (const fl_match *match = matches.items; match < matches.items + matches.count && !is_found;
             match++) {
            resolve(match->path, real);
            is_found = is_owned(self, real);
            if (match == matches.items || match->pattern != match[-1].pattern) {
                resolve(match->pattern, real);
                is_found |= matches_new_file(self, real);
            }
        }
    }
    fl_environment_free(&temporary);
    return is_found;
}

/* Whether both are local, or lie in one bucket. That spares the requests for any other input. */
static bool may_meet(const char *input, const char *folder)
{
    if (!fl_is_url(input) || !fl_is_url(folder))
        return fl_is_url(input) == fl_is_url(folder);
    const char *bucket = strstr(input, "://") + strlen("://");
    return strncmp(input, folder, (size_t)(bucket - input) + strcspn(bucket, "/{")) == 0;
}

static fl_status check_path(const checker *self, const fl_param *param, const char *path)
{
    char real[PATH_MAX];
    resolve(path, real);
    if (!may_meet(real, self->folder))
        return FL_OK;
    fl_object_info info;
    bool overlaps;
    if (fl_stat((fl_path){ .name = path }, &info, NULL) == FL_OK)
        overlaps = info.kind == FL_OBJECT_FOLDER
                       ? overlaps_folder(self, real, strcmp(param->name, "root") != 0)
                       : is_owned(self, real);
    else
        overlaps = matches_new_file(self, real) || matches_output(self, path);
    if (!overlaps)
        return FL_OK;
    return fl_fail(self->err, FL_ERR_JOB,
                   "the output in '%s' would be inside the input '%s', or hold it; choose a path outside it",
                   self->location->folder, path);
}

static fl_status check_node(const checker *self, const fl_node *node)
{
    fl_status status = FL_OK;
    for (const fl_param *param = node->def->params; param && param->name && status == FL_OK; param++) {
        const void *field = (const char *)node->params + param->offset;
        fl_texts paths = param->kind == FL_KIND_PATHS ? *(const fl_texts *)field
                         : param->kind == FL_KIND_PATH
                             ? (fl_texts){ *(const char *const *)field != NULL, field }
                             : (fl_texts){ 0 };
        for (int i = 0; i < paths.count && status == FL_OK; i++)
            status = check_path(self, param, paths.values[i]);
        fl_nodes children = param->kind == FL_KIND_STAGES ? (fl_nodes){ 0 } : fl_node_children(node, param);
        for (int i = 0; i < children.count && status == FL_OK; i++)
            status = check_node(self, &children.nodes[i]);
    }
    return status;
}

fl_status fl_check_overlap(const fl_node *source, const fl_output_location *location, fl_error *err)
{
    checker self = { location, .err = err };
    resolve(location->folder, self.folder);
    return check_node(&self, source);
}

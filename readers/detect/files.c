/* Listing and reading for detection. A file that cannot be read is left for the job to report. */
#include <errno.h>
#include <fnmatch.h>

#include <zlib.h>

#include "base/names.h"
#include "readers/detect/detection.h"

void fl_detection_fail(fl_detection *detection, fl_status status, const char *format, ...)
{
    if (detection->status != FL_OK)
        return;
    va_list arguments;
    va_start(arguments, format);
    fl_error_vset(detection->err, format, arguments);
    va_end(arguments);
    detection->status = status;
}

/* A fault of the store itself must not pass for an empty folder, or for a file of another format. */
static bool succeeds(fl_detection *detection, fl_status status, const char *path, const fl_error *cause)
{
    if (status != FL_OK && status != FL_ERR_DATA)
        fl_detection_fail(detection, status, "cannot read '%s': %s", path, cause->message);
    return status == FL_OK;
}

bool fl_is_named(fl_detection *detection, const char *path, const char *pattern)
{
    errno = 0;
    int result = fnmatch(pattern, basename(path), FNM_EXTMATCH | FNM_CASEFOLD);
    detection->environment.arena.failed |= errno == ENOMEM; /* It would pass for a mismatch. */
    return result == 0;
}

bool fl_are_namesakes(const char *a, const char *b)
{
    const char *a_dot = strrchr(basename(a), '.'), *b_dot = strrchr(basename(b), '.');
    return a_dot && b_dot && a_dot - a == b_dot - b && strncmp(a, b, (size_t)(a_dot - a)) == 0;
}

const uint8_t *fl_detection_peek(fl_detection *detection, const fl_match *file, size_t size)
{
    if (detection->read_path != file->path && detection->status == FL_OK) {
        fl_error cause;
        fl_read read = { detection->read_bytes, .size = sizeof detection->read_bytes };
        fl_status status = fl_read_once((fl_path){ &detection->environment, file->path }, &read, &cause);
        detection->read_path = file->path;
        detection->read_size = succeeds(detection, status, file->path, &cause) ? read.got : 0;
    }
    return size <= detection->read_size ? detection->read_bytes : NULL;
}

const char *fl_detection_inflate(fl_detection *detection, const fl_match *file, uint8_t *out, size_t size)
{
    const int gzip_or_zlib = 32 + MAX_WBITS;
    const uint8_t *start = fl_detection_peek(detection, file, 1);
    z_stream stream = { .next_in = detection->read_bytes,
                        .avail_in = (uInt)detection->read_size,
                        .avail_out = (uInt)size };
    stream.next_out = out;
    int result = inflateInit2(&stream, gzip_or_zlib);
    if ((result == Z_OK ? inflate(&stream, Z_SYNC_FLUSH) : result) == Z_MEM_ERROR)
        fl_detection_fail(detection, FL_ERR_NO_MEMORY, "out of memory");
    inflateEnd(&stream);
    return !start || stream.avail_out > 0 ? NULL : start[0] == 0x1f ? "GZIP" : "ZLIB";
}

typedef struct walk {
    fl_detection *detection;
    fl_listed what;
    size_t entries_left;
    bool is_for_reading; /* And not just a sample. */
    fl_matches found;
} walk;

/* A folder that is being listed. */
typedef struct level {
    const struct level *above;
    const char *path;
    int depth;
    uint64_t id[2];
} level;

static bool is_loop(const level *folder)
{
    for (const level *above = folder->above; above && (folder->id[0] || folder->id[1]); above = above->above)
        if (memcmp(above->id, folder->id, sizeof folder->id) == 0)
            return true;
    return false;
}

static void walk_folder(walk *self, level *folder);

static void walk_entry(walk *self, const level *folder, const fl_folder_entry *entry)
{
    fl_object_info info = entry->info;
    bool wants_files = self->what != FL_LIST_OWN_FOLDERS;
    if (fl_is_passed_over(entry->name) || (info.kind == FL_OBJECT_FILE && !wants_files))
        return;
    const char *slash = *basename(folder->path) ? "/" : "";
    const char *path = fl_detection_text(self->detection, "%s%s%s", folder->path, slash, entry->name);
    fl_error cause;
    if (info.kind == FL_OBJECT_UNKNOWN)
        succeeds(self->detection, fl_stat((fl_path){ &self->detection->environment, path }, &info, &cause),
                 path, &cause);
    /* What cannot be examined counts too, so that a lost shard is an error and not a gap. */
    bool is_file = info.kind == FL_OBJECT_FILE || info.kind == FL_OBJECT_UNKNOWN ||
                   (info.kind == FL_OBJECT_MISSING && info.is_link);
    if (wants_files ? is_file : info.kind == FL_OBJECT_FOLDER)
        fl_matches_add(&self->found, (fl_match){ path, .depth = folder->depth + 1 },
                       &self->detection->environment.arena);
    else if (info.kind == FL_OBJECT_FOLDER && self->what == FL_LIST_ALL_FILES)
        walk_folder(self, &(level){ folder, path, folder->depth + 1 });
}

/* An inner folder that cannot be listed is no error, since it may be another user's. */
static void report_unlisted(const walk *self, const level *folder, fl_status status, fl_error *cause)
{
    fl_environment *environment = &self->detection->environment;
    bool is_needed = !folder->above && self->what != FL_LIST_OWN_FOLDERS;
    if (status != FL_ERR_DATA || (is_needed && !fl_is_missing((fl_path){ environment, folder->path }, cause)))
        fl_detection_fail(self->detection, fl_cannot("list", folder->path, status, cause), "%s",
                          cause->message);
    else if (self->is_for_reading)
        fl_warn(environment, "ignored the folder '%s': %s", folder->path, cause->message);
}

static void walk_folder(walk *self, level *folder)
{
    fl_detection *detection = self->detection;
    fl_arena names = { 0 };
    fl_file listing = { 0 };
    fl_page page = { &names };
    for (size_t pages = 0; !page.is_last && self->entries_left > 0 && detection->status == FL_OK; pages++) {
        fl_error cause;
        page.entries = NULL;
        fl_status status =
            fl_list_page((fl_path){ &detection->environment, folder->path }, &listing, &page, &cause);
        if (status != FL_OK) {
            report_unlisted(self, folder, status, &cause);
            break;
        }
        if (pages == 0)
            memcpy(folder->id, page.folder_id, sizeof folder->id);
        if (is_loop(folder))
            break;
        for (const fl_folder_entry *entry = page.entries; entry; entry = entry->next) {
            self->entries_left -= self->entries_left > 0;
            walk_entry(self, folder, entry);
        }
    }
    fl_file_close(&listing);
    fl_arena_free(&names);
}

fl_matches fl_detection_list(fl_detection *detection, const char *folder, fl_listed what, size_t most)
{
    walk self = { detection, what, most, what == FL_LIST_ALL_FILES && most == SIZE_MAX };
    /* A web server shows no folders. */
    if (!fl_url_is_web(folder))
        walk_folder(&self, &(level){ NULL, folder });
    fl_matches_sort(&self.found);
    return self.found;
}

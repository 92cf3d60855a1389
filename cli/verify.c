/* `feedline verify` */
#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <xxhash.h>

#include "cli/dataset/findings.h"
#include "cli/dataset/probe.h"
#include "cli/memory.h"

static const char record_mark[] = ", record ";

typedef struct verifier {
    const dataset *data;
    const census *first;
    findings found;
    char **paths; /* What the places point to. The records of a file share one. */
    size_t path_count;
} verifier;

static place keep_place(verifier *self, const char *path, size_t length, int64_t record)
{
    const char *last = self->path_count ? self->paths[self->path_count - 1] : "";
    if (!self->path_count || strncmp(last, path, length) != 0 || last[length]) {
        self->paths = grow(self->paths, self->path_count, sizeof *self->paths);
        last = self->paths[self->path_count++] = checked(strndup(path, length));
    }
    return (place){ last, record };
}

/* Read "PATH, record N" or "PATH" from the first `length` bytes of `text`. */
static place read_place(verifier *self, const char *text, size_t length)
{
    size_t digits = length, mark = strlen(record_mark);
    while (digits > 0 && text[digits - 1] >= '0' && text[digits - 1] <= '9')
        digits--;
    if (digits < length && digits >= mark && memcmp(text + digits - mark, record_mark, mark) == 0)
        return keep_place(self, text, digits - mark, strtoll(text + digits, NULL, 10));
    return keep_place(self, text, length, -1);
}

/* The message is "PLACE: CAUSE", and both may have colons of their own. */
static void note_unreadable(const char *message, void *user)
{
    verifier *self = user;
    const char *end = strstr(message, ": cannot read the file: "), *record = strstr(message, record_mark);
    if (record && dataset_is(self->data, "tfrecord"))
        end = strstr(record, ": ");
    end = end ? end : strstr(message, ": ");
    place where = read_place(self, message, end ? (size_t)(end - message) : 0);
    add_finding(&self->found.bad, where, copy_text(end ? end + 2 : message));
    self->found.rows++;
    self->found.bad_rows++;
}

/* A row that is one file needs no column's name. */
static char *cause_in(const verifier *self, const facts *one, const char *cause)
{
    if (dataset_is(self->data, "image_folder") || !*one->format)
        return copy_text(cause);
    if (one->length == 1)
        return format_text("%s: %s", one->name, cause);
    return format_text("%s[%" PRId64 "]: %s", one->name, one->part, cause);
}

static bool ends_as(const char *name, const char *pattern)
{
    return fnmatch(pattern, name, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

static bool names_format(const char *name, const char *format)
{
    return ends_as(name, strcmp(format, "JPEG") == 0  ? "?(*.)@(jp?(e)g|jpe|jfif|mpo)"
                         : strcmp(format, "PNG") == 0 ? "?(*.)png"
                                                      : "?(*.)webp");
}

static const facts *entry_named(const scanned_row *row, const char *name)
{
    for (size_t i = 0; name && i < row->count; i++)
        if (strcmp(row->entries[i].name, name) == 0)
            return &row->entries[i];
    return NULL;
}

static void check_name(verifier *self, const scanned_row *row, const facts *image, place where)
{
    if (!image || !is_picture(image) || strcmp(image->format, "pixels") == 0)
        return;
    const facts *stated = entry_named(row, "image/format");
    /* A list's row with several files has them all in its origin. */
    bool is_one_file = dataset_is(self->data, "image_folder") ||
                       (dataset_is(self->data, "file_list") && !strstr(row->origin, " and "));
    const char *extension = is_one_file ? strrchr(basename(row->origin), '.') : NULL;
    if (extension && !names_format(extension, image->format))
        add_finding(&self->found.misnamed, where, format_text("it is a %s image", image->format));
    else if (stated && stated->values[0] && *stated->values[0] &&
             !names_format(stated->values[0], image->format))
        add_finding(
            &self->found.misnamed, where,
            format_text("it is a %s image, and image/format says '%s'", image->format, stated->values[0]));
}

/* Returns whether it is sound. */
static bool check_entry(verifier *self, const facts *one, place where)
{
    const feature *usual = one->steps < 0 && one->length > 0 ? census_feature(self->first, one->name) : NULL;
    if (*one->remark)
        add_finding(&self->found.warnings, where, cause_in(self, one, one->remark));
    if (*one->problem)
        add_finding(&self->found.bad, where, cause_in(self, one, one->problem));
    else if (usual && usual->with_values > 0 && strcmp(usual->type, one->type) != 0)
        add_finding(&self->found.bad, where,
                    format_text("feature '%s' holds %s values here, but %s in the first records", one->name,
                                one->type, usual->type));
    else
        return true;
    return false;
}

/* A sum, since writers put a record's features in any order. */
static void hash_row(const scanned_row *row, uint64_t hash[2])
{
    hash[0] = hash[1] = 0;
    for (const facts *one = row->entries; one < row->entries + row->count; one++) {
        XXH128_hash_t part =
            XXH3_128bits_withSeed(one->hash, 2 * sizeof *one->hash,
                                  XXH3_64bits(one->name, strlen(one->name)) + (uint64_t)one->steps);
        hash[0] += part.low64;
        hash[1] += part.high64;
    }
}

static void check_row(const scanned_row *row, void *user)
{
    verifier *self = user;
    findings *found = &self->found;
    place where = read_place(self, row->origin, strlen(row->origin));
    const facts *image = entry_named(row, self->data->image_column),
                *label = entry_named(row, self->data->label_column);
    bool is_sound = true;
    for (size_t i = 0; i < row->count; i++)
        is_sound &= check_entry(self, &row->entries[i], where);
    const feature *usual = census_feature(self->first, self->data->image_column);
    bool needs_image = usual ? 2 * usual->with_values >= self->first->rows : self->data->image_column != NULL;
    if (is_sound && needs_image && (!image || image->length == 0)) {
        add_finding(&found->bad, where,
                    format_text("feature '%s' is missing, and the other records have their image there",
                                self->data->image_column));
        is_sound = false;
    }
    found->rows++;
    found->bad_rows += !is_sound;
    if (!is_sound)
        return;
    check_name(self, row, image, where);
    found->sound = grow(found->sound, found->sound_count, sizeof *found->sound);
    sound_row *kept = &found->sound[found->sound_count++];
    *kept = (sound_row){ .place = where,
                         .label = label && fabs(label->range[0]) < 0x1p62 ? (int64_t)label->range[0] : -1 };
    hash_row(image ? &(scanned_row){ NULL, image, 1 } : row, kept->hash);
}

static int verify(const options *given)
{
    fl_error err;
    dataset data;
    census first;
    verifier self = { &data, &first };
    fl_status status = dataset_open(given, EVERY_PART, &data, &first, &err);
    const scan how = { .check = true,
                       .values = census_feature(&first, "image/format"),
                       .doing = "checking",
                       .on_row = check_row,
                       .on_unreadable = note_unreadable,
                       .user = &self };
    if (status == FL_OK)
        status = scan_dataset(&data, &how, &err);
    if (status == FL_OK) {
        sort_findings(&self.found);
        (has_flag(given, "json") ? print_findings_json : print_findings)(&self.found);
    }
    int exit_status = status != FL_OK           ? report_failure(status, &err)
                      : self.found.bad_rows > 0 ? EXIT_FAILED
                                                : EXIT_SUCCESS;
    findings_free(&self.found);
    for (size_t i = 0; i < self.path_count; i++)
        free(self.paths[i]);
    free(self.paths);
    census_free(&first);
    dataset_free(&data);
    return exit_status;
}

static const flag flags[] = {
    WORKERS_FLAG,
    { "json", NULL, "Print the report as one JSON object" },
    { 0 },
};

const command verify_command = {
    .name = "verify",
    .operands = { PATH_OPERAND },
    .summary = "Decode everything, and list bad, misnamed and duplicate files or records",
    .details = "The exit status is 1 if any is bad.\n" PATH_OR_JOB_DETAILS,
    .example = "data/train",
    .flags = flags,
    .run = verify,
};

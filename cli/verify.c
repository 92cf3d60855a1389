/* `feedline verify` */
#include <math.h>

#include "cli/dataset/open.h"
#include "cli/verify/findings.h"

static const char record_mark[] = ", record ";

typedef struct verifier {
    const dataset *data;
    findings found;
    const char *last_path; /* The records of a file share one copy of its path. */
} verifier;

static place keep_place(verifier *self, const char *path, size_t length, int64_t record)
{
    if (strncmp(self->last_path, path, length) != 0 || self->last_path[length])
        self->last_path = format_text("%.*s", (int)length, path);
    return (place){ self->last_path, record };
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
    if (record && !end && !dataset_is(self->data, "image_folder"))
        end = strstr(record, ": ");
    end = end ? end : strstr(message, ": ");
    place where = read_place(self, message, end ? (size_t)(end - message) : 0);
    add_finding(&self->found.bad, where, end ? end + 2 : message);
    self->found.rows++;
    self->found.bad_rows++;
}

/* A row that is one file needs no column's name. */
static const char *cause_in(const verifier *self, const facts *one, const char *cause)
{
    if (dataset_is(self->data, "image_folder") || !*one->format)
        return cause;
    if (one->length == 1)
        return format_text("%s: %s", one->name, cause);
    return format_text("%s[%" PRId64 "]: %s", one->name, one->part, cause);
}

static bool names_format(const char *name, const char *format)
{
    const char *named = fl_image_format_for_name(name);
    return named && (strcmp(named, format) == 0 || (strcmp(named, "PNM") == 0 && is_like(format, "P?M")));
}

static const facts *entry_named(const examined_row *row, const char *name)
{
    for (size_t i = 0; name && i < row->count; i++)
        if (strcmp(row->entries[i].name, name) == 0)
            return &row->entries[i];
    return NULL;
}

static void check_name(verifier *self, const examined_row *row, const facts *image, place where)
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

static void note_traits(verifier *self, const facts *one, place where)
{
    if (is_deep(one->depth))
        add_finding(&self->found.deep, where,
                    cause_in(self, one, fl_phrase_of("its samples are %s", one->depth).text));
    if (one->transparent)
        add_finding(&self->found.transparent, where, cause_in(self, one, "it has transparent pixels"));
    if (one->orientation > 1)
        add_finding(
            &self->found.turned, where,
            cause_in(self, one, fl_phrase_of("its EXIF orientation is %d", (int)one->orientation).text));
}

/* Returns whether it is sound. */
static bool check_entry(verifier *self, const facts *one, place where)
{
    const feature *usual =
        one->steps < 0 && one->length > 0 ? find_feature(self->data->first, one->name) : NULL;
    note_traits(self, one, where);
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
static fl_hash hash_entries(const facts *entries, size_t count)
{
    fl_hash sum = { 0 };
    for (const facts *one = entries; one < entries + count; one++) {
        fl_hash part = { one->hash[0] + (uint64_t)one->steps, one->hash[1] };
        fl_hash_text(&part, one->name);
        sum = (fl_hash){ sum.low + part.low, sum.high + part.high };
    }
    return sum;
}

static void check_row(const examined_row *row, void *user)
{
    verifier *self = user;
    findings *found = &self->found;
    place where = read_place(self, row->origin, strlen(row->origin));
    const facts *image = entry_named(row, self->data->image_column),
                *label = entry_named(row, self->data->label_column);
    bool is_sound = true;
    for (size_t i = 0; i < row->count; i++)
        is_sound &= check_entry(self, &row->entries[i], where);
    const feature *usual = find_feature(self->data->first, self->data->image_column);
    bool needs_image =
        usual ? 2 * usual->with_values >= self->data->first->rows : self->data->image_column != NULL;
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
    /* Not in the arena, which would keep each smaller copy too. */
    if ((found->sound_count & (found->sound_count - 1)) == 0)
        found->sound = checked(reallocarray(found->sound, 2 * found->sound_count + 1, sizeof(sound_row)));
    found->sound[found->sound_count++] =
        (sound_row){ image ? hash_entries(image, 1) : hash_entries(row->entries, row->count), where,
                     label && fabs(label->range[0]) < 0x1p62 ? (int64_t)label->range[0] : -1 };
}

static int verify(const options *given)
{
    fl_error err;
    dataset data;
    fl_status status = dataset_open(given, FL_SPLITS_ALL, &data, &err);
    if (status != FL_OK)
        return report_status(status, &err);
    verifier self = { &data, .last_path = "" };
    const examination how = { .check = true,
                              .values = find_feature(data.first, "image/format"),
                              .doing = "checking",
                              .on_row = check_row,
                              .on_unreadable = note_unreadable,
                              .user = &self };
    status = examine_dataset(&data, &how, &err);
    sort_findings(&self.found);
    if (status == FL_OK && has_flag(given, "json"))
        puts(to_json(findings_to_value(&self.found)));
    else if (status == FL_OK)
        print_findings(&self.found);
    free(self.found.sound);
    return status == FL_OK && self.found.bad_rows > 0 ? EXIT_FAILED : report_status(status, &err);
}

static const flag flags[] = {
    { WORKERS_FLAG },
    { JSON_FLAG },
    { 0 },
};

const command verify_command = {
    .name = "verify",
    .operands = { { PATH_OPERAND } },
    .summary = "Decode everything, and list bad, misnamed and duplicate files or records",
    .details = "The exit status is 1 if any is bad.\n" PATH_OR_JOB_DETAILS,
    .example = "data/train",
    .flags = flags,
    .run = verify,
};

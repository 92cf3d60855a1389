#include "writers/image_folder/names.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/names.h"
#include "formats/codecs.h"
#include "formats/extensions.h"

typedef struct text {
    const char *bytes;
    size_t length;
} text;

/* The column that the job names, or else the first of the usual ones that exists, or -1. */
static fl_status find_column(const fl_schema *schema, const char *given, const char *const *usual, int *slot,
                             fl_error *err)
{
    if (given)
        return fl_schema_find(schema, given, slot, err);
    for (*slot = -1; *slot < 0 && *usual; usual++)
        *slot = fl_schema_slot(schema, *usual);
    return FL_OK;
}

static int first_with_images(const fl_schema *schema)
{
    for (int slot = 0; slot < schema->count; slot++)
        if (schema->columns[slot].holds_images)
            return slot;
    return 0;
}

fl_status fl_namer_init(fl_namer *namer, const fl_folder_output_params *params, const fl_rows *rows,
                        fl_error *err)
{
    static const char *const images[] = { "image", "image/encoded", NULL };
    /* ImageNet's texts are not unique, so its synsets come first. */
    static const char *const classes[] = {
        "image/class/synset", "image/class/text", "class_name", "label", "image/class/label", "cls", NULL
    };
    static const char *const names[] = { "image/filename", "file_name", "filename", NULL };
    const fl_schema *schema = &rows->schema;
    *namer = (fl_namer){ params, rows };
    fl_status status = find_column(schema, params->column, images, &namer->image_slot, err);
    if (status == FL_OK)
        status = find_column(schema, params->class_column, classes, &namer->class_slot, err);
    if (status == FL_OK)
        status = find_column(schema, params->name_column, names, &namer->name_slot, err);
    if (status != FL_OK)
        return status;
    if (namer->image_slot < 0)
        namer->image_slot = first_with_images(schema);
    namer->names_labels = namer->class_slot >= 0 && !params->class_column;
    for (int i = 0; params->class_column && classes[i]; i++)
        namer->names_labels |= strcmp(params->class_column, classes[i]) == 0;
    if (params->numbered && params->name_column)
        return fl_fail(err, FL_ERR_JOB, "give `numbered` or `name_column`, and not both");
    if (params->extension &&
        (strchr(params->extension, '/') || !params->extension[strspn(params->extension, ".")]))
        return fl_fail(err, FL_ERR_JOB, "extension: expected one such as jpg, got '%s'", params->extension);
    return FL_OK;
}

static bool as_text(const fl_tensor *tensor, text *out)
{
    const fl_type *type = &tensor->type;
    *out = (text){ tensor->data, tensor->size };
    if (type->dtype == FL_STRING ? fl_type_elements(type) != 1 : type->dtype != FL_U8 || type->rank != 1)
        return false;
    while (out->length > 0 && out->bytes[out->length - 1] == '\0')
        out->length--;
    return true;
}

static bool as_number(const fl_tensor *tensor, int64_t *out)
{
    bool is_one = (fl_dtype_is_integer(tensor->type.dtype) || tensor->type.dtype == FL_BOOL) &&
                  fl_type_elements(&tensor->type) == 1;
    if (is_one)
        fl_cast(out, FL_I64, tensor->data, tensor->type.dtype, 1);
    return is_one;
}

/* A number is padded, so that the folders sort as the labels do. */
static fl_status text_of(fl_namer *namer, const fl_row *row, int slot, text *out, fl_error *err)
{
    const fl_rows *rows = namer->rows;
    int64_t number;
    const fl_group group = fl_schema_group(&rows->schema, slot);
    if (group.depth > 0 || fl_group_is_null(&group, row->columns))
        return fl_refuse_row(row, err,
                             "the column '%s' is null or a list, so it gives no name; filter such rows out, "
                             "or choose another column",
                             rows->schema.columns[slot].name);
    if (as_text(&row->columns[slot], out))
        return FL_OK;
    if (!as_number(&row->columns[slot], &number))
        return fl_refuse_row(
            row, err,
            "the column '%s' is %s, and a name needs one text or whole number; choose another "
            "with `class_column` or `name_column`",
            rows->schema.columns[slot].name, fl_type_text(&row->columns[slot].type).text);
    bool is_named = slot == namer->class_slot && namer->names_labels && number >= 0 &&
                    number < rows->class_count && rows->classes[number];
    out->bytes = is_named ? rows->classes[number] : fl_arena_printf(&namer->scratch, "%05" PRId64, number);
    out->length = out->bytes ? strlen(out->bytes) : 0;
    return out->bytes ? FL_OK : fl_fail_memory(err);
}

/* Whether it goes only downwards, through visible names. */
static bool is_plain_path(text name)
{
    for (size_t i = 0; i < name.length; i++) {
        bool starts_name = i == 0 || name.bytes[i - 1] == '/';
        if (name.bytes[i] == '\0' || (starts_name && (name.bytes[i] == '.' || name.bytes[i] == '/')))
            return false;
    }
    return name.bytes[name.length - 1] != '/' && !fl_path_has_clutter(name.bytes, name.length);
}

static const char *confined(fl_namer *namer, text name, bool keeps_folders)
{
    if (keeps_folders && is_plain_path(name))
        return fl_arena_text(&namer->scratch, name.bytes, name.length);
    const char *slash = memrchr(name.bytes, '/', name.length), *last = slash ? slash + 1 : name.bytes;
    const char *plain = fl_plain_name(last, (size_t)(name.bytes + name.length - last), &namer->scratch);
    if (plain && keeps_folders && !namer->has_warned_of_path) {
        namer->has_warned_of_path = true;
        fl_warn(
            namer->rows->environment,
            "the name '%.*s' is no plain path within a folder, so it becomes '%s'; others are cut likewise",
            (int)FL_MIN(name.length, NAME_MAX), name.bytes, plain);
    }
    return plain;
}

/* NULL if the bytes are in no format that can be decoded. */
static const char *extension_of_content(const fl_tensor *image)
{
    static const char *const extensions[] = {
        "jpg", "png", "webp", "tif", "bmp", "gif", "pbm", "pgm", "ppm"
    };
    for (size_t i = 0; fl_image_is_likely(image->data, image->size) && i < FL_COUNT_OF(extensions); i++)
        if (strcmp(fl_image_format_for_name(extensions[i]), fl_image_format_name(image->data, image->size)) ==
            0)
            return extensions[i];
    return NULL;
}

static bool names_another_format(const char *extension, const char *content)
{
    const char *named = fl_image_format_for_name(extension);
    return strcmp(named, fl_image_format_for_name(content)) != 0 && strcmp(named, "PNM") != 0;
}

/* Without an image's extension, a file would not be listed when the folder is read. */
static const char *with_extension(fl_namer *namer, const char *name, const fl_tensor *image)
{
    const char *wanted = namer->params->extension, *content = extension_of_content(image);
    const char *dot = fl_has_image_extension(basename(name)) ? strrchr(name, '.') : NULL;
    if (wanted)
        return fl_arena_printf(&namer->scratch, "%.*s.%s", (int)(dot ? (size_t)(dot - name) : strlen(name)),
                               name, wanted + strspn(wanted, "."));
    if (dot && content && !namer->has_warned_of_format && names_another_format(dot + 1, content)) {
        namer->has_warned_of_format = true;
        fl_warn(namer->rows->environment,
                "'%s' keeps its name, though its content is .%s; feedline reads it all the same, and "
                "`extension` renames such files",
                name, content);
    }
    return dot || !content ? name : fl_arena_printf(&namer->scratch, "%s.%s", name, content);
}

static fl_status name_of(fl_namer *namer, const fl_row *row, int64_t number, const char **out, fl_error *err)
{
    text name = { 0 };
    /* A batch knows only where its first row came from. */
    bool is_named = !namer->rows->is_batched && row->origin && row->origin->reader->file_name;
    const char *original = is_named ? row->origin->reader->file_name(row->origin, row->index) : NULL;
    int path_slot = fl_schema_slot(&namer->rows->schema, "path"), slot = namer->name_slot;
    if (slot < 0 && !original)
        slot = path_slot;
    fl_status status = FL_OK;
    if (slot >= 0 && !namer->params->numbered)
        status = text_of(namer, row, slot, &name, err);
    else if (original && !namer->params->numbered)
        name = (text){ original, strlen(original) };
    if (status != FL_OK)
        return status;
    /* The column `path` starts outside the class's folder, so only its last name counts. */
    *out = name.length > 0 ? confined(namer, name, slot < 0 || slot != path_slot)
                           : fl_arena_printf(&namer->scratch, "%08" PRId64, number);
    return *out ? FL_OK : fl_fail_memory(err);
}

fl_status fl_namer_path(fl_namer *namer, const fl_row *row, int64_t number, const fl_tensor *image,
                        int64_t item, const char **path, fl_error *err)
{
    fl_arena_reset(&namer->scratch);
    fl_status status = name_of(namer, row, number, path, err);
    if (status != FL_OK)
        return status;
    const char *dot = fl_has_image_extension(basename(*path)) ? strrchr(*path, '.') : strchr(*path, '\0');
    if (item >= 0)
        *path =
            fl_arena_printf(&namer->scratch, "%.*s_%05" PRId64 "%s", (int)(dot - *path), *path, item, dot);
    if (!*path || !(*path = with_extension(namer, *path, image)))
        return fl_fail_memory(err);
    if (namer->class_slot < 0)
        return FL_OK;
    text class;
    status = text_of(namer, row, namer->class_slot, &class, err);
    if (status != FL_OK)
        return status;
    const char *folder = fl_plain_name(class.bytes, class.length, &namer->scratch);
    *path = folder ? fl_arena_printf(&namer->scratch, "%s/%s", folder, *path) : NULL;
    return *path ? FL_OK : fl_fail_memory(err);
}

#include "readers/arrays/npy_file.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/names.h"
#include "readers/arrays/zip.h"
#include "readers/unfinished.h"

#define EXTENSION ".npy"

typedef struct opener {
    fl_environment *environment;
    fl_arena temporary;
    const fl_data_file *file;
    fl_zip *zip; /* NULL for an .npy file. */
    const char *wanted;
    bool is_required;
    fl_stored_arrays *out;
    fl_error *err;
} opener;

/* An .npy file, by itself or in an archive. */
typedef struct member {
    const fl_zip_member *zipped;
    const char *name, *place;
    const char *field; /* The one that is wanted, or "" for all. */
    bool is_one_of_many;
} member;

/* What follows `outer` and a dot in `name`: "" if they are the same, and NULL if it does not start so. */
static const char *within(const char *name, const char *outer)
{
    size_t length = strlen(outer);
    if (fl_same_name(name, outer))
        return "";
    return strncmp(name, outer, length) == 0 && name[length] == '.' ? name + length + 1 : NULL;
}

static fl_status read_start(const opener *self, const member *one, void *out, uint64_t size, uint64_t *offset)
{
    *offset = 0;
    if (!one->zipped)
        return fl_data_file_peek(self->file, 0, size, out, self->err);
    fl_status status = fl_zip_read(self->zip, one->zipped, out, size, offset, self->err);
    if (status != FL_OK)
        fl_error_prefix(self->err, "%s", one->place);
    return status;
}

/* As numpy.load does, since no row of it can be read by itself. */
static fl_status load(const opener *self, const member *one, uint64_t size, fl_data_file *file)
{
    uint64_t most = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE) / 2, offset;
    if (size > most)
        return fl_fail(
            self->err, FL_ERR_DATA,
            "%s: it is compressed or in Fortran order, and its %s are beyond the limit of half of this "
            "machine's memory; save numpy.ascontiguousarray(array) with numpy.save",
            one->place, fl_size_text(size).text);
    uint8_t *bytes = malloc(size + 1);
    fl_status status = bytes ? fl_arena_on_free(&self->environment->arena, free, bytes, self->err)
                             : fl_fail_memory(self->err);
    file->bytes = bytes;
    file->size = size;
    return status == FL_OK ? read_start(self, one, bytes, size, &offset) : status;
}

static fl_status check_size(const opener *self, const member *one, const fl_npy_contents *contents,
                            uint64_t size)
{
    if (contents->is_scalar)
        return fl_fail(self->err, FL_ERR_DATA,
                       "%s: it holds one scalar; save an array whose first axis is the rows", one->place);
    for (int i = 0; i < contents->count; i++) {
        const fl_type row = fl_type_of_item(contents->arrays[i].type);
        if (fl_type_bytes(&row) > FL_MAX_LOADED_BYTES)
            return fl_fail(self->err, FL_ERR_DATA,
                           "%s: a row of %s is beyond the limit of %s; save smaller rows", one->place,
                           fl_type_text(&row).text, fl_size_text(FL_MAX_LOADED_BYTES).text);
    }
    uint64_t room = size - contents->offset, stride = contents->arrays->strides[0];
    if (contents->size <= room)
        return FL_OK;
    return fl_fail(
        self->err, FL_ERR_DATA,
        "%s: the file is cut short: it holds %" PRIu64 " of its %" PRId64 " rows; save or fetch it again",
        one->place, contents->is_fortran ? 0 : room / FL_MAX(stride, 1), contents->arrays->type.shape[0]);
}

static fl_status add_arrays(const opener *self, const member *one, const fl_npy_contents *contents,
                            const fl_data_file *file, uint64_t offset)
{
    fl_arena *arena = &self->environment->arena;
    fl_suggestion suggestion = { .typed = one->field };
    bool has_field = false;
    for (int i = 0; i < contents->count; i++) {
        has_field |= *one->field && within(contents->arrays[i].name, one->field);
        fl_suggestion_offer(&suggestion, contents->arrays[i].name);
    }
    if (!has_field && *one->field && self->is_required)
        return fl_fail(self->err, FL_ERR_JOB, "%s has nothing called '%s'; %s", one->place, one->field,
                       *contents->arrays->name ? fl_suggestion_text(&suggestion).text
                                               : "correct or remove `from`");
    for (const fl_npy_array *each = contents->arrays; each < contents->arrays + contents->count; each++) {
        if (has_field && !within(each->name, one->field))
            continue;
        const char *outer = one->is_one_of_many ? one->name : "";
        fl_stored_array array = { fl_arena_printf(arena, "%s%s%s", outer, *outer && *each->name ? "." : "",
                                                  each->name),
                                  one->place, file, *each };
        array.layout.name = array.name;
        array.layout.offset += offset;
        fl_stored_array *items =
            fl_arena_grow(arena, self->out->items, (size_t)self->out->count, sizeof array);
        if (!items || !array.name)
            return fl_fail_memory(self->err);
        (self->out->items = items)[self->out->count++] = array;
    }
    return FL_OK;
}

static fl_status open_member(opener *self, const member *one)
{
    char start[FL_NPY_LONGEST_HEADER];
    uint64_t size = one->zipped ? one->zipped->size : self->file->size, offset;
    fl_status status = read_start(self, one, start, FL_MIN(size, sizeof start), &offset);
    if (status != FL_OK)
        return status;
    fl_npy_contents contents;
    status = fl_npy_describe(start, FL_MIN(size, sizeof start), &self->temporary, &contents, self->err);
    if (contents.is_scalar && one->is_one_of_many && status != FL_ERR_NO_MEMORY) {
        fl_warn(self->environment,
                "%s is a scalar, and so no column; to be rid of this warning, name the columns", one->place);
        return FL_OK;
    }
    if (status != FL_OK) {
        fl_error_prefix(self->err, "%s", one->place);
        return status;
    }
    status = check_size(self, one, &contents, size);
    if (status != FL_OK)
        return status;
    /* Each has a file of its own, since workers keep a window for each. */
    fl_data_file *file = fl_arena_new(&self->environment->arena, 1, sizeof *file);
    if (!file)
        return fl_fail_memory(self->err);
    memcpy(file, self->file, sizeof *file);
    bool is_loaded = one->zipped ? one->zipped->is_compressed || file->bytes || contents.is_fortran
                                 : contents.is_fortran && !file->bytes;
    status = is_loaded ? load(self, one, size, file) : FL_OK;
    return status == FL_OK ? add_arrays(self, one, &contents, file, is_loaded ? 0 : offset) : status;
}

/* numpy.load gives the other members as bytes, which have no rows. */
static member *list_members(opener *self, int *count)
{
    member *members = fl_arena_new(&self->temporary, (size_t)self->zip->count + 1, sizeof *members);
    *count = 0;
    for (int i = 0; members && i < self->zip->count; i++) {
        const fl_zip_member *each = &self->zip->members[i];
        const char *dot = strrchr(each->name, '.');
        if (dot && strcmp(dot, EXTENSION) == 0)
            members[(*count)++] =
                (member){ each, fl_arena_text(&self->temporary, each->name, (size_t)(dot - each->name)) };
    }
    return self->temporary.failed ? NULL : members;
}

static fl_status open_archive(opener *self)
{
    const char *path = self->file->object.path;
    fl_status status = fl_zip_open(self->file, &self->temporary, &self->zip, self->err);
    if (status != FL_OK) {
        fl_error_prefix(self->err, "%s", path);
        return status;
    }
    int count;
    member *members = list_members(self, &count), *chosen = NULL;
    if (!members)
        return fl_fail_memory(self->err);
    fl_suggestion suggestion = { .typed = self->wanted };
    for (member *each = members; each < members + count; each++) {
        fl_suggestion_offer(&suggestion, each->name);
        if (within(self->wanted, each->name) && (!chosen || strlen(each->name) > strlen(chosen->name)))
            chosen = each;
    }
    if (!chosen && count > 1 && (self->is_required || count > FL_MAX_COLUMNS))
        return fl_fail(self->err, FL_ERR_JOB, "%s has no array '%s'; %s", path, self->wanted,
                       fl_suggestion_text(&suggestion).text);
    for (member *each = members; each < members + count && status == FL_OK; each++) {
        if (chosen && each != chosen)
            continue;
        each->is_one_of_many = !chosen && count > 1;
        each->field = chosen ? within(self->wanted, each->name) : count == 1 ? self->wanted : "";
        each->place = fl_arena_printf(&self->environment->arena, "'%s', array '%s'", path, each->name);
        status = each->place ? open_member(self, each) : fl_fail_memory(self->err);
    }
    if (status == FL_OK && self->out->count == 0)
        return fl_fail(self->err, FL_ERR_DATA,
                       "%s: the archive has no array with rows; write it with numpy.savez", path);
    return status;
}

fl_status fl_npy_file_open(const char *path, const char *name, bool is_required, fl_environment *environment,
                           fl_stored_arrays *out, fl_error *err)
{
    *out = (fl_stored_arrays){ 0 };
    opener self = { environment, .wanted = name, is_required, out, err };
    char mark[2] = "";
    const char *place = fl_arena_printf(&environment->arena, "'%s'", path);
    fl_status status = place ? fl_check_finished_file(path, environment, err) : fl_fail_memory(err);
    if (status == FL_OK)
        status = fl_data_file_open(path, environment, &self.file, err);
    if (status == FL_OK)
        status = fl_data_file_peek(self.file, 0, FL_MIN(self.file->size, sizeof mark), mark, err);
    if (status == FL_OK)
        status = memcmp(mark, "PK", sizeof mark) == 0
                     ? open_archive(&self)
                     : open_member(&self, &(member){ NULL, "", place, name });
    fl_arena_free(&self.temporary);
    return status;
}

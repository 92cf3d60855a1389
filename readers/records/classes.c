#include "readers/records/classes.h"

#include <inttypes.h>
#include <string.h>

#include "base/numbers.h"
#include "readers/classes.h"
#include "readers/companions.h"

static fl_status name_classes(fl_nodes entries, fl_arena *arena, fl_source *source, fl_error *err)
{
    for (int i = 0; i < entries.count; i++)
        source->class_count = (int)FL_MAX(source->class_count, fl_class_label(&entries.nodes[i]) + 1);
    const char **names = fl_arena_new(arena, (size_t)source->class_count, sizeof *names);
    for (int i = 0; names && i < entries.count; i++) {
        const char **name = &names[fl_class_label(&entries.nodes[i])], *key = entries.nodes[i].key;
        *name = *name ? fl_arena_printf(arena, "%s, %s", *name, key) : key;
    }
    source->classes = names;
    source->classes_are_given = true;
    return arena->failed ? fl_fail_memory(err) : FL_OK;
}

static fl_status renumber(const fl_source *stored, fl_nodes entries, const char *path, fl_arena *arena,
                          fl_renumbering *out, fl_error *err)
{
    if (stored->class_count == 0)
        return fl_fail(err, FL_ERR_JOB,
                       "class_indexing: '%s' has no class names beside it; write it with feedline from an "
                       "image folder or a list",
                       path);
    int64_t *labels = fl_arena_new(arena, (size_t)stored->class_count, sizeof *labels);
    if (!labels)
        return fl_fail_memory(err);
    for (int i = 0; i < stored->class_count; i++) {
        const char *name = stored->classes[i];
        labels[i] = -1;
        for (int j = 0; name && labels[i] < 0 && j < entries.count; j++)
            labels[i] =
                fl_class_is_called(name, entries.nodes[j].key) ? fl_class_label(&entries.nodes[j]) : -1;
        if (name && labels[i] < 0)
            return fl_fail(err, FL_ERR_JOB,
                           "class_indexing lacks '%s', a class of '%s'; add it, and filter its label out if "
                           "it is not wanted",
                           name, path);
    }
    *out = (fl_renumbering){ labels, stored->class_count };
    return FL_OK;
}

static fl_status begin_renumbering(const fl_record_files *files, fl_nodes entries, fl_arena *arena,
                                   fl_source *source, fl_record_classes *out, fl_error *err)
{
    fl_dtype dtype = out->slot < 0 ? FL_ANY_DTYPE : source->schema.columns[out->slot].type.dtype;
    if (!fl_dtype_is_integer(dtype) || fl_dtype_size(dtype) < sizeof(int32_t))
        return fl_fail(err, FL_ERR_JOB,
                       "class_indexing needs the column 'label' or 'image/class/label', with integers of 32 "
                       "bits or more");
    out->of_file = fl_arena_new(arena, (size_t)files->count, sizeof *out->of_file);
    return out->of_file ? name_classes(entries, arena, source, err) : fl_fail_memory(err);
}

static bool may_have_labels(const fl_schema *schema)
{
    bool has_integers = false;
    for (int i = 0; i < schema->count; i++)
        has_integers |=
            fl_dtype_is_integer(schema->columns[i].type.dtype) && schema->columns[i].type.dtype != FL_U8;
    return has_integers || fl_schema_label_slot(schema) >= 0;
}

fl_status fl_record_classes_read(const fl_record_files *files, fl_nodes class_indexing,
                                 fl_environment *environment, fl_source *source, fl_record_classes *out,
                                 fl_error *err)
{
    fl_arena *arena = &environment->arena;
    *out = (fl_record_classes){ fl_schema_label_slot(&source->schema) };
    fl_status status =
        class_indexing.count > 0 ? begin_renumbering(files, class_indexing, arena, source, out, err) : FL_OK;
    for (int i = 0; i < files->count && status == FL_OK; i++) {
        const fl_record_file *file = &files->files[i];
        if (file->stem && !fl_is_first_of_its_output(file)) {
            if (out->of_file)
                out->of_file[i] = out->of_file[i - 1];
            continue;
        }
        fl_source stored = { 0 };
        const char *path = file->stem ? fl_arena_printf(arena, "%s" FL_CLASSES_SUFFIX, file->stem) : NULL;
        status = path ? fl_classes_load(path, environment, &stored.classes, &stored.class_count, err) : FL_OK;
        if (arena->failed)
            return fl_fail_memory(err);
        fl_error clash;
        if (status == FL_OK && out->of_file) {
            status = renumber(&stored, class_indexing, file->object->path, arena, &out->of_file[i], err);
        } else if (status == FL_OK &&
                   (status = fl_classes_unite(source, &stored, arena, &clash)) == FL_ERR_JOB) {
            source->class_count = 0;
            return may_have_labels(&source->schema)
                       ? fl_fail(err, status,
                                 "'%s' and an earlier file have different classes: %s; number them all with "
                                 "class_indexing, or read them apart",
                                 file->object->path, clash.message)
                       : FL_OK;
        }
    }
    return arena->failed ? fl_fail_memory(err) : status;
}

fl_status fl_record_classes_apply(const fl_record_classes *self, const fl_record_file *file,
                                  fl_tensor *columns, fl_error *err)
{
    const fl_renumbering *renumbering = &self->of_file[file->number];
    fl_tensor *labels = &columns[self->slot];
    fl_dtype dtype = labels->type.dtype;
    for (size_t at = 0; at < labels->size; at += fl_dtype_size(dtype)) {
        int64_t label;
        fl_cast(&label, FL_I64, (char *)labels->data + at, dtype, 1);
        if (label < 0 || label >= renumbering->count || renumbering->labels[label] < 0)
            return fl_fail(err, FL_ERR_DATA,
                           "its label, %" PRId64 ", has no name for class_indexing to go by", label);
        fl_cast((char *)labels->data + at, dtype, &renumbering->labels[label], FL_I64, 1);
    }
    return FL_OK;
}

void fl_record_classes_hash(const fl_record_classes *self, const fl_record_files *files, fl_hash *hash)
{
    for (int i = 0; self->of_file && i < files->count; i++)
        fl_hash_bytes(hash, self->of_file[i].labels, (size_t)self->of_file[i].count * sizeof(int64_t));
}

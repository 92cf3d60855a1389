#include "readers/webdataset/packing.h"

#include <stdio.h>
#include <stdlib.h>

#include "formats/tar_samples.h"
#include "readers/webdataset/archive.h"

enum {
    MOST_MEMBERS = 200000,
    MOST_REMOTE_MEMBERS = 500, /* They are read through. */
    REMOTE_LEAD = 4 << 20,
    MOST_INFLATED = 256 << 20,
    SET_PLACES = 1 << 19 /* For a key and a field of each member. */
};

/* True if it was not in the set. */
static bool add_text(uint64_t *set, const char *text, size_t length)
{
    fl_hash hash = { 0 };
    fl_hash_bytes(&hash, text, length);
    uint64_t mark = hash.high | 1, place = hash.low % SET_PLACES;
    while (set[place] && set[place] != mark)
        place = (place + 1) % SET_PLACES;
    bool is_new = !set[place];
    set[place] = mark;
    return is_new;
}

/* A key may come again for another sample, which then has one of the first's fields too. */
static void walk(fl_archive *archive, int most, uint64_t *set, fl_packing *out)
{
    const fl_tar_input input = fl_archive_input(archive);
    fl_tar_member member = { .end = 0 };
    char key[FL_TAR_LONGEST_NAME + 1] = "";
    int64_t links = 0;
    bool is_a_rest = false;
    size_t length;
    for (int count = 0; count < most && (!archive->inflater || member.end < MOST_INFLATED) &&
                        !archive->input.user->environment->cancelled &&
                        fl_sample_next_member(input, member.end, &member, &length, &links,
                                              &(fl_phrase){ 0 }) == FL_TAR_MEMBER;
         count++) {
        if (strncmp(key, member.name, length) != 0 || key[length]) {
            if (is_a_rest)
                break;
            *(char *)mempcpy(key, member.name, length) = '\0';
            is_a_rest = !add_text(set, key, length);
        }
        is_a_rest &= add_text(set, member.name, member.name_length);
    }
    *out = (fl_packing){ true, is_a_rest, links > 0 };
    snprintf(out->key, sizeof out->key, "%.*s", (int)sizeof out->key - 1, key);
}

static fl_status examine(fl_environment *environment, const fl_record_file *file, fl_packing *out,
                         fl_error *err)
{
    fl_arena arena = { 0 };
    fl_object_user user = { environment, .lead = REMOTE_LEAD };
    fl_archive *archive = fl_archive_open(file, &user, &arena);
    uint64_t *set = calloc(SET_PLACES, sizeof *set);
    fl_status status = archive && set ? FL_OK : fl_fail_memory(err);
    if (status == FL_OK)
        walk(archive,
             fl_is_url(file->object->real_path) && !archive->inflater ? MOST_REMOTE_MEMBERS : MOST_MEMBERS,
             set, out);
    if (status == FL_OK && archive->input.status != FL_OK && archive->input.status != FL_ERR_DATA)
        status = fl_fail(err, archive->input.status, "cannot read '%s': %s", file->object->path,
                         archive->input.cause.message);
    out->is_known = status == FL_OK;
    free(set);
    fl_object_user_rest(&user);
    fl_arena_free(&arena);
    return status;
}

fl_status fl_packings_init(fl_packings *self, int files, fl_environment *environment, fl_error *err)
{
    *self = (fl_packings){ environment, PTHREAD_MUTEX_INITIALIZER,
                           fl_arena_new(&environment->arena, (size_t)files, sizeof *self->of_file) };
    return self->of_file ? FL_OK : fl_fail_memory(err);
}

fl_status fl_packing_of(fl_packings *self, const fl_record_file *file, fl_packing *out, fl_error *err)
{
    fl_packing *kept = &self->of_file[file->number];
    pthread_mutex_lock(&self->lock);
    fl_status status = kept->is_known ? FL_OK : examine(self->environment, file, kept, err);
    *out = *kept;
    pthread_mutex_unlock(&self->lock);
    return status;
}

fl_phrase fl_packing_advice(const fl_packing *packing)
{
    if (packing->is_scattered)
        return fl_phrase_of("the members of a sample, such as '%s', are not adjacent in the archive; pack it "
                            "again with `tar --sort=name`",
                            packing->key);
    return fl_phrase_of("%s", packing->has_links
                                  ? "the archive has links, which are not read; pack it again with "
                                    "`tar --dereference --hard-dereference`"
                                  : "");
}

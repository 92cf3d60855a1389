#include "writers/ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/files.h"
#include "core/numbers.h"
#include "writers/census.h"

#define VERSION_LINE "feedline output 1\n"

typedef struct header {
    char text[128];
} header;

static header header_of(const fl_ledger_request *request)
{
    header start = { "" };
    snprintf(start.text, sizeof start.text,
             VERSION_LINE "job %016" PRIx64 "%016" PRIx64 "\nsource %016" PRIx64 "%016" PRIx64 "\n",
             request->job.high, request->job.low, request->source.high, request->source.low);
    return start;
}

static uint64_t offset_of(int64_t slot)
{
    return sizeof(header) + (uint64_t)slot * sizeof(fl_ledger_entry);
}

uint64_t fl_ledger_name_of(const char *path)
{
    fl_hash hash = { 0 };
    fl_hash_text(&hash, path);
    return FL_MAX(hash.low, 1);
}

int fl_ledger_read(const fl_ledger *ledger, int64_t slot, fl_ledger_entry *entry)
{
    *entry = (fl_ledger_entry){ 0 };
    return fl_read_at(ledger->fd, entry, sizeof *entry, offset_of(slot), &(size_t){ 0 });
}

int fl_ledger_write(const fl_ledger *ledger, int64_t slot, const fl_ledger_entry *entry)
{
    return fl_write_at(ledger->fd, entry, sizeof *entry, offset_of(slot));
}

fl_phrase fl_ledger_draft_name(const fl_ledger *ledger, int64_t slot)
{
    return fl_phrase_of("%s.partial%" PRId64, ledger->site->ledger_name, slot);
}

fl_status fl_ledger_fail(const fl_ledger *ledger, const char *path, int number, fl_error *err)
{
    bool is_full = number == ENOSPC || number == EDQUOT;
    return fl_fail(err, FL_ERR_IO, "cannot write '%s%s': %s; %s", fl_site_prefix(ledger->site).message, path,
                   fl_strerror(number),
                   is_full           ? "make room and run the job again, which keeps the finished files"
                   : number == EFBIG ? "raise the limit on a file's size, or use more shards"
                                     : "correct that and run the job again, or choose another path");
}

/* False if another process holds any of it. A file system without locks never says so. */
static bool lock(const fl_ledger *ledger, int command, short type, uint64_t start, uint64_t length)
{
    struct flock range = { .l_type = type, .l_start = (off_t)start, .l_len = (off_t)length };
    return TEMP_FAILURE_RETRY(fcntl(ledger->fd, command, &range)) == 0 ||
           (errno != EAGAIN && errno != EACCES);
}

static bool lock_slots(const fl_ledger *ledger, short type, int64_t first, int64_t end)
{
    return first == end || lock(ledger, F_OFD_SETLK, type, offset_of(first),
                                end == FL_ENDLESS ? 0 : offset_of(end) - offset_of(first));
}

static void lock_header(const fl_ledger *ledger, short type)
{
    lock(ledger, F_OFD_SETLKW, type, 0, sizeof(header));
}

void fl_ledger_release(const fl_ledger *ledger)
{
    lock(ledger, F_OFD_SETLK, F_UNLCK, 0, 0);
}

fl_status fl_ledger_tally(const fl_ledger *ledger, int64_t slots, bool *is_whole, uint64_t *notes,
                          fl_error *err)
{
    lock_header(ledger, F_WRLCK);
    *is_whole = true;
    *notes = 0;
    for (int64_t slot = 0; slot < slots && *is_whole; slot++) {
        fl_ledger_entry entry;
        int number = fl_ledger_read(ledger, slot, &entry);
        if (number != 0)
            return fl_ledger_fail(ledger, ledger->site->ledger_name, number, err);
        *is_whole = entry.name != 0;
        *notes |= entry.notes;
    }
    return FL_OK;
}

static int load(const fl_ledger *ledger, header *start, fl_census *census)
{
    struct stat status;
    size_t got;
    int number = fl_read_at(ledger->fd, start->text, sizeof *start, 0, &got);
    if (number != 0 || fstat(ledger->fd, &status) != 0)
        return number ? number : errno;
    if (got < sizeof *start || strncmp(start->text, VERSION_LINE, strlen(VERSION_LINE)) != 0)
        return 0;
    size_t count = ((size_t)status.st_size - sizeof *start) / sizeof *census->entries;
    census->entries = calloc(count + 1, sizeof *census->entries);
    census->count = (int64_t)count;
    return census->entries
               ? fl_read_at(ledger->fd, census->entries, count * sizeof *census->entries, offset_of(0), &got)
               : ENOMEM;
}

static fl_status refuse(const fl_ledger *ledger, const fl_census *census, const char *reason, fl_error *err)
{
    return fl_fail(err, FL_ERR_IO,
                   "'%s%s' exists, and %s; choose another path, or overwrite it with --force (`force: true`)",
                   fl_site_prefix(ledger->site).message, census->example, reason);
}

static fl_status refuse_busy(const fl_ledger *ledger, fl_error *err)
{
    return fl_fail(err, FL_ERR_IO,
                   "another process is writing this output in '%s'; wait for it, or if it is another rank, "
                   "add `shard: auto` to the job",
                   ledger->site->folder);
}

static fl_status take_over(fl_ledger *ledger, const header *old, fl_census *census,
                           fl_environment *environment, fl_error *err)
{
    header start = header_of(&ledger->request);
    if (!lock_slots(ledger, F_WRLCK, 0, FL_ENDLESS))
        return refuse_busy(ledger, err);
    census->first = 0;
    census->end = FL_ENDLESS;
    int number = fl_census_take(census, FL_CENSUS_COUNT);
    if (number == 0 && census->recorded + census->strangers > 0 && !ledger->request.force) {
        bool is_same_job =
            memcmp(old->text, start.text, (size_t)(strstr(start.text, "source") - start.text)) == 0;
        return refuse(ledger, census,
                      is_same_job && census->recorded > 0
                          ? "the job's source has changed since it was written"
                          : "this job did not write it",
                      err);
    }
    if (number == 0 && census->strangers > 0 && !ledger->site->claims)
        fl_warn(environment, "'%s' holds files that feedline did not write; those not overwritten will stay",
                ledger->site->folder);
    if (number == 0)
        number = fl_census_take(census, FL_CENSUS_REMOVE_ALL);
    if (number == 0)
        number = ftruncate(ledger->fd, 0) != 0 ? errno : fl_write_at(ledger->fd, &start, sizeof start, 0);
    lock_slots(ledger, F_UNLCK, 0, FL_ENDLESS);
    lock_slots(ledger, F_WRLCK, ledger->request.first, ledger->request.end);
    return number == 0 ? FL_OK : fl_ledger_fail(ledger, ledger->site->ledger_name, number, err);
}

static int start_again(const fl_ledger *ledger, fl_census *census)
{
    int number = fl_census_take(census, FL_CENSUS_REMOVE_OWN);
    for (int64_t slot = census->first; number == 0 && slot < FL_MIN(census->end, census->count); slot++)
        number = fl_ledger_write(ledger, slot, &(fl_ledger_entry){ 0 });
    return number;
}

static fl_status join(fl_ledger *ledger, fl_census *census, fl_arena *arena, fl_error *err)
{
    const fl_ledger_request *request = &ledger->request;
    if (!lock_slots(ledger, F_WRLCK, request->first, request->end))
        return refuse_busy(ledger, err);
    census->is_finished = fl_arena_new(arena, (size_t)census->count, sizeof *census->is_finished);
    int number = census->is_finished ? fl_census_take(census, FL_CENSUS_COUNT) : ENOMEM;
    if (number == 0 && census->recorded > 0 && !request->is_repeatable && !request->force)
        return refuse(ledger, census, "a function with no version may have given other rows then", err);
    if (request->resumes && request->is_repeatable && !request->force) {
        ledger->is_finished = census->is_finished;
        ledger->known = census->count;
    } else if (number == 0) {
        number = start_again(ledger, census);
    }
    return number == 0 ? FL_OK : fl_ledger_fail(ledger, ledger->site->ledger_name, number, err);
}

/* A refusal leaves nothing behind. Files are looked for first, since a rank makes the ledger before any. */
static fl_status open_file(fl_ledger *ledger, fl_error *err)
{
    const char *name = ledger->site->ledger_name;
    fl_census census = { ledger };
    bool is_new = faccessat(ledger->folder_fd, name, F_OK, AT_SYMLINK_NOFOLLOW) != 0;
    int number = is_new && !ledger->request.force ? fl_census_take(&census, FL_CENSUS_COUNT) : 0;
    if (number != 0)
        return fl_ledger_fail(ledger, "", number, err);
    int flags = O_RDWR | O_NOFOLLOW | O_CLOEXEC | (census.strangers > 0 ? 0 : O_CREAT);
    ledger->fd = openat(ledger->folder_fd, name, flags, 0666);
    if (ledger->fd < 0 && errno == ENOENT && census.strangers > 0)
        return refuse(ledger, &census, "this job did not write it", err);
    return ledger->fd < 0 ? fl_ledger_fail(ledger, name, errno, err) : FL_OK;
}

static void close_ledger(void *object)
{
    fl_ledger *ledger = object;
    /* A forked child would otherwise keep the locks. */
    if (ledger->fd >= 0) {
        fl_ledger_release(ledger);
        close(ledger->fd);
    }
    close(ledger->folder_fd);
    tdestroy(ledger->new_names, free);
}

fl_status fl_ledger_open(const fl_site *site, const fl_ledger_request *request, fl_environment *environment,
                         fl_ledger **out, fl_error *err)
{
    fl_ledger *ledger = *out = fl_arena_new(&environment->arena, 1, sizeof *ledger);
    if (!ledger)
        return fl_fail_memory(err);
    int number = fl_make_directories(site->folder, 0777);
    int folder_fd = number ? -1 : open(site->folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    *ledger = (fl_ledger){ site, *request, folder_fd, -1 };
    if (folder_fd < 0)
        return fl_ledger_fail(ledger, "", number ? number : errno, err);
    fl_status status = fl_arena_on_free(&environment->arena, close_ledger, ledger, err);
    if (status == FL_OK)
        status = open_file(ledger, err);
    if (status != FL_OK)
        return status;

    lock_header(ledger, F_WRLCK);
    header found = { "" }, wanted = header_of(request);
    fl_census census = { ledger, .first = request->first, .end = request->end };
    number = load(ledger, &found, &census);
    if (number != 0)
        status = fl_ledger_fail(ledger, site->ledger_name, number, err);
    else if (memcmp(&found, &wanted, sizeof found) == 0)
        status = join(ledger, &census, &environment->arena, err);
    else
        status = take_over(ledger, &found, &census, environment, err);
    lock_header(ledger, F_UNLCK);
    free(census.entries);
    return status;
}

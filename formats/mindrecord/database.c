#include "formats/mindrecord/database.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"
#include "base/text.h"

/* SQLite has locks for the whole process, which a child must not inherit held. So a fork waits. */
static pthread_rwlock_t in_use = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

static void hold_users(void)
{
    pthread_rwlock_wrlock(&in_use);
}

static void release_users(void)
{
    pthread_rwlock_unlock(&in_use);
}

static void forget_users(void)
{
    in_use = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
}

typedef struct open_file {
    sqlite3_file file;
    fl_database *database;
} open_file;

static fl_database *owner_of(sqlite3_file *file)
{
    return ((open_file *)file)->database;
}

static int file_read(sqlite3_file *file, void *bytes, int wanted, sqlite3_int64 offset)
{
    fl_database *self = owner_of(file);
    size_t size = FL_MIN((uint64_t)wanted, self->file.size - FL_MIN((uint64_t)offset, self->file.size));
    memset((char *)bytes + size, 0, (size_t)wanted - size);
    /* Storage may be slow, and SQLite holds none of those locks here. */
    pthread_rwlock_unlock(&in_use);
    if (size > 0 && self->status == FL_OK)
        self->status = self->file.read(self->file.user, bytes, size, (uint64_t)offset, &self->cause);
    pthread_rwlock_rdlock(&in_use);
    return self->status != FL_OK   ? SQLITE_IOERR_READ
           : size < (size_t)wanted ? SQLITE_IOERR_SHORT_READ
                                   : SQLITE_OK;
}

static int file_write(sqlite3_file *file, const void *bytes, int size, sqlite3_int64 offset)
{
    fl_database *self = owner_of(file);
    if (!self->file.write)
        return SQLITE_READONLY;
    if (self->status == FL_OK)
        self->status = self->file.write(self->file.user, bytes, (size_t)size, (uint64_t)offset, &self->cause);
    self->file.size = FL_MAX(self->file.size, (uint64_t)(offset + size));
    return self->status == FL_OK ? SQLITE_OK : SQLITE_IOERR_WRITE;
}

static int file_size(sqlite3_file *file, sqlite3_int64 *size)
{
    *size = (sqlite3_int64)owner_of(file)->file.size;
    return SQLITE_OK;
}

/* Only undoing a failed write shortens a file, and that one is thrown away. */
static int file_truncate(sqlite3_file *file, sqlite3_int64 size)
{
    return SQLITE_IOERR_TRUNCATE;
}

static int file_close(sqlite3_file *file)
{
    return SQLITE_OK;
}

/* Nobody else has the file, so it needs no locks, and syncing is the owner's. */
static int file_ignore(sqlite3_file *file, int argument)
{
    return SQLITE_OK;
}

static int file_is_reserved(sqlite3_file *file, int *result)
{
    *result = 0;
    return SQLITE_OK;
}

static int file_control(sqlite3_file *file, int operation, void *argument)
{
    return SQLITE_NOTFOUND;
}

static int file_traits(sqlite3_file *file)
{
    return owner_of(file)->file.write ? 0 : SQLITE_IOCAP_IMMUTABLE;
}

static int system_open(sqlite3_vfs *system, const char *name, sqlite3_file *file, int flags, int *granted)
{
    static const sqlite3_io_methods methods = { .iVersion = 1,
                                                .xClose = file_close,
                                                .xRead = file_read,
                                                .xWrite = file_write,
                                                .xTruncate = file_truncate,
                                                .xSync = file_ignore,
                                                .xFileSize = file_size,
                                                .xLock = file_ignore,
                                                .xUnlock = file_ignore,
                                                .xCheckReservedLock = file_is_reserved,
                                                .xFileControl = file_control,
                                                .xDeviceCharacteristics = file_traits };
    void *database = NULL;
    bool is_main = flags & SQLITE_OPEN_MAIN_DB && sscanf(name, "%p", &database) == 1;
    *(open_file *)file = (open_file){ { is_main ? &methods : NULL }, database };
    if (granted)
        *granted = flags;
    return is_main ? SQLITE_OK : SQLITE_CANTOPEN;
}

static int system_delete(sqlite3_vfs *system, const char *name, int syncs)
{
    return SQLITE_OK;
}

static int system_access(sqlite3_vfs *system, const char *name, int flags, int *exists)
{
    *exists = 0;
    return SQLITE_OK;
}

static int system_full_name(sqlite3_vfs *system, const char *name, int capacity, char *out)
{
    snprintf(out, (size_t)capacity, "%s", name);
    return SQLITE_OK;
}

static int system_time(sqlite3_vfs *system, double *days)
{
    return SQLITE_ERROR;
}

static char system_name[32];

static sqlite3_vfs file_system = { .iVersion = 1,
                                   .szOsFile = sizeof(open_file),
                                   .mxPathname = 64,
                                   .zName = system_name,
                                   .xOpen = system_open,
                                   .xDelete = system_delete,
                                   .xAccess = system_access,
                                   .xFullPathname = system_full_name,
                                   .xCurrentTime = system_time };

/* Two copies of this library may share one SQLite. */
static void set_up(void)
{
    snprintf(system_name, sizeof system_name, "feedline-%p", (void *)&file_system);
    pthread_atfork(hold_users, release_users, forget_users);
}

/* A database's name is its address. Registering may fail for lack of memory, and may be repeated. */
int fl_database_open(fl_database *self, fl_database_file file)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    pthread_rwlock_rdlock(&in_use);
    *self = (fl_database){ .file = file };
    int flags = file.write ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE : SQLITE_OPEN_READONLY;
    int result = sqlite3_vfs_register(&file_system, false);
    if (result == SQLITE_OK)
        result = sqlite3_open_v2(fl_phrase_of("%p", (void *)self).text, &self->connection,
                                 flags | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_PRIVATECACHE, system_name);
    return result;
}

fl_status fl_database_close(fl_database *self, int result, fl_error *err)
{
    fl_status status = self->status != FL_OK ? fl_fail_with(err, self->status, &self->cause)
                       : result == SQLITE_OK ? FL_OK
                       : result == SQLITE_NOMEM
                           ? fl_fail_memory(err)
                           : fl_fail(err, FL_ERR_DATA, "SQLite: %s", sqlite3_errstr(result));
    sqlite3_close(self->connection);
    pthread_rwlock_unlock(&in_use);
    return status;
}

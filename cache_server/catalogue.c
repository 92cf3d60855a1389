/*
 * LMDB trusts its file: damage kills the process with SIGBUS or SIGABRT before any checksum is seen. So a
 * child reads the file first, and the server never writes to a file that it did not just create. The
 * catalogue is small and changes only when a session or cache comes or goes.
 */
#include "cache_server/catalogue.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <lmdb.h>

#include "base/clock.h"
#include "cache_server/caches.h"
#include "cache_server/log.h"

/* Raise it with any change to the records below, to cache_identity, or to FL_SPILL_VERSION. */
#define CATALOGUE_VERSION 2
#define FILE_NAME "catalogue.mdb"
#define MAP_BYTES (16 << 20)
#define CHECK_SECONDS 20

/* Each value is an array, followed by its fl_hash. */
static const char version_key[] = "version", sessions_key[] = "sessions", caches_key[] = "caches";

typedef struct database {
    MDB_env *environment;
    MDB_txn *transaction;
    MDB_dbi table;
} database;

typedef struct file_path {
    char text[PATH_MAX + 32];
} file_path;

static file_path path_of(const server *self, const char *suffix)
{
    file_path path;
    snprintf(path.text, sizeof path.text, "%s/" FILE_NAME "%s", self->spill_path, suffix);
    return path;
}

/* The directory is locked already. */
static int database_open(database *db, const char *path, unsigned flags)
{
    *db = (database){ 0 };
    int result = mdb_env_create(&db->environment);
    if (result == 0)
        result = mdb_env_set_mapsize(db->environment, MAP_BYTES);
    if (result == 0)
        result = mdb_env_open(db->environment, path, MDB_NOSUBDIR | MDB_NOLOCK | flags, 0600);
    if (result == 0)
        result = mdb_txn_begin(db->environment, NULL, flags, &db->transaction);
    return result == 0 ? mdb_dbi_open(db->transaction, NULL, 0, &db->table) : result;
}

static void database_close(database *db)
{
    mdb_txn_abort(db->transaction);
    mdb_env_close(db->environment);
}

static int put(database *db, const char *key, const void *bytes, size_t size)
{
    fl_hash checksum = { 0 };
    fl_hash_bytes(&checksum, bytes, size);
    MDB_val value = { size + sizeof checksum, NULL };
    int result =
        mdb_put(db->transaction, db->table, &(MDB_val){ strlen(key), (void *)key }, &value, MDB_RESERVE);
    if (result == 0)
        memcpy(mempcpy(value.mv_data, bytes, size), &checksum, sizeof checksum);
    return result;
}

static int get(database *db, const char *key, void *bytes, size_t capacity, size_t *size)
{
    fl_hash checksum = { 0 };
    MDB_val value;
    int result = mdb_get(db->transaction, db->table, &(MDB_val){ strlen(key), (void *)key }, &value);
    if (result != 0)
        return result;
    if (value.mv_size < sizeof checksum || value.mv_size - sizeof checksum > capacity)
        return MDB_CORRUPTED;
    *size = value.mv_size - sizeof checksum;
    fl_hash_bytes(&checksum, memcpy(bytes, value.mv_data, *size), *size);
    return memcmp((char *)value.mv_data + *size, &checksum, sizeof checksum) == 0 ? 0 : MDB_CORRUPTED;
}

static int write_file(const server *self, const char *path)
{
    cache_identity *identities = calloc(self->cache_count + 1, sizeof *identities);
    if (!identities)
        return ENOMEM;
    for (size_t i = 0; i < self->cache_count; i++)
        identities[i] = self->caches[i]->identity;
    database db;
    int result = database_open(&db, path, 0);
    if (result == 0)
        result = put(&db, version_key, &(uint64_t){ CATALOGUE_VERSION }, sizeof(uint64_t));
    if (result == 0)
        result = put(&db, sessions_key, self->sessions, self->session_count * sizeof *self->sessions);
    if (result == 0)
        result = put(&db, caches_key, identities, self->cache_count * sizeof *identities);
    if (result == 0) {
        result = mdb_txn_commit(db.transaction);
        db.transaction = NULL;
    }
    database_close(&db);
    free(identities);
    return result;
}

void catalogue_save(server *self)
{
    if (!self->options.persist)
        return;
    file_path path = path_of(self, ""), fresh = path_of(self, ".new");
    unlink(fresh.text);
    int result = write_file(self, fresh.text);
    if (result == 0 && rename(fresh.text, path.text) != 0)
        result = errno;
    self->catalogue_is_stale = result != 0;
    if (result == 0) {
        fsync(self->spill_fd);
        return;
    }
    unlink(fresh.text);
    log_write(LOG_ERROR, "cannot write '%s': %s; new sessions and caches may not survive a restart",
              path.text, mdb_strerror(result));
}

static bool is_known(uint64_t version)
{
    return version >= 1 && version <= CATALOGUE_VERSION;
}

/* In format 1 each cache had a file of its own, named after its fingerprint. */
static cache_identity identity_at(const char *bytes, size_t size)
{
    cache_identity identity = { .is_former = true, .created = fl_wall_time() };
    memcpy(&identity, bytes, size);
    if (size < sizeof identity)
        identity.shelf = identity.fingerprint;
    return identity;
}

/* A catalogue of a later version is not damaged: it gives 0, and nothing but the version. */
static int read_file(server *self, const char *path, uint64_t *version)
{
    cache_identity *identities = calloc(FL_MAX_CACHES, sizeof *identities);
    if (!identities)
        return ENOMEM;
    size_t version_size, sessions_size = 0, caches_size = 0;
    database db;
    int result = database_open(&db, path, MDB_RDONLY);
    if (result == 0)
        result = get(&db, version_key, version, sizeof *version, &version_size);
    if (result == 0 && is_known(*version))
        result = get(&db, sessions_key, self->sessions, sizeof self->sessions, &sessions_size);
    if (result == 0 && is_known(*version))
        result = get(&db, caches_key, identities, FL_MAX_CACHES * sizeof(cache_identity), &caches_size);
    database_close(&db);
    self->session_count = sessions_size / sizeof *self->sessions;
    size_t size = *version == 1 ? offsetof(cache_identity, shelf) : sizeof(cache_identity);
    for (size_t at = 0; result == 0 && at + size <= caches_size; at += size) {
        cache_identity identity = identity_at((const char *)identities + at, size);
        self->event_count = FL_MAX(self->event_count, identity.opened);
        result = cache_add(self, &identity) ? 0 : ENOMEM;
    }
    free(identities);
    return result;
}

/* Returns 0 or an errno value. */
static int try_reading(server *self, const char *path, bool *is_sound)
{
    pid_t child = fork();
    if (child == 0) {
        /* Its death is an answer, and should leave no message or core dump. */
        close(STDERR_FILENO);
        setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
        alarm(CHECK_SECONDS);
        _exit(read_file(self, path, &(uint64_t){ 0 }) != 0);
    }
    int outcome;
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &outcome, 0)) < 0)
        return errno;
    *is_sound = outcome == 0;
    return 0;
}

fl_status catalogue_load(server *self, fl_error *err)
{
    file_path path = path_of(self, ""), aside = path_of(self, ".damaged");
    bool is_sound = false;
    int result = access(path.text, R_OK) != 0 ? errno : try_reading(self, path.text, &is_sound);
    if (result == ENOENT)
        return FL_OK;
    uint64_t version = CATALOGUE_VERSION;
    if (result == 0 && is_sound)
        result = read_file(self, path.text, &version);
    else if (result == 0 && rename(path.text, aside.text) != 0)
        result = errno;
    if (result != 0)
        return fl_fail(err, FL_ERR_IO, "cannot read '%s': %s; fix that, or remove it to start afresh",
                       path.text, mdb_strerror(result));
    if (!is_known(version))
        return fl_fail(err, FL_ERR_IO,
                       "'%s' has format %" PRIu64
                       ", and this feedline reads formats up to %d; use the feedline that "
                       "wrote it, or remove its directory to start afresh",
                       path.text, version, CATALOGUE_VERSION);
    self->has_earlier_sessions = is_sound;
    if (!is_sound)
        fl_error_set(&self->warnings[self->warning_count++],
                     "the catalogue was damaged and is set aside as '%s'; its sessions and rows are lost, so "
                     "make new sessions with -g",
                     aside.text);
    return FL_OK;
}

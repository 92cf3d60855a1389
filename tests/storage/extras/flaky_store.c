/*
 * `STORE(fl_store_flaky)`: flaky:///PATH is the local /PATH, but with FLAKY="CALLS EVERY FAULT [SUFFIX]"
 * every so many of these calls fail. CALLS has letters of list, stat, open and read. FAULT is "passing" or
 * "fatal". With SUFFIX, only calls on such names count.
 */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "storage/store.h"

static fl_address local(fl_address address)
{
    return (fl_address){ address.text + strlen("flaky://"), -1 };
}

static fl_status strike(char call, const char *name, fl_error *err)
{
    static atomic_int count;
    char calls[8], every[8], fault[8], suffix[32] = "";
    const char *setting = getenv("FLAKY");
    if (!setting || sscanf(setting, "%7s %7s %7s %31s", calls, every, fault, suffix) < 3 ||
        !strchr(calls, call) || strlen(name) < strlen(suffix) ||
        strcmp(name + strlen(name) - strlen(suffix), suffix) != 0 || ++count % strtol(every, NULL, 10) != 0)
        return FL_OK;
    return *fault == 'p' ? fl_fail(err, FL_PASSING, "slow down")
                         : fl_fail(err, FL_ERR_IO, "the key has expired");
}

static fl_status flaky_list(fl_address folder, fl_handle *cursor, fl_page *page, fl_error *err)
{
    fl_status status = strike('l', folder.text, err);
    if (status != FL_OK) {
        fl_page_add(page, "half a page.jpg", (fl_object_info){ FL_OBJECT_FILE });
        return status;
    }
    return fl_store_local.list(local(folder), cursor, page, err);
}

static fl_status flaky_stat(fl_address address, fl_object_info *info, fl_error *err)
{
    fl_status status = strike('s', address.text, err);
    return status != FL_OK ? status : fl_store_local.stat(local(address), info, err);
}

static fl_status flaky_open(fl_address address, fl_handle *handle, fl_error *err)
{
    fl_status status = strike('o', address.text, err);
    return status != FL_OK ? status : fl_store_local.open(local(address), handle, err);
}

/* Reads of a file's start are spared by a lasting fault, so that the job gets as far as its rows. */
static fl_status flaky_read_at(fl_handle handle, fl_read *read, fl_error *err)
{
    const char *spared = getenv("FLAKY_FROM");
    fl_status status = spared && read->offset < strtoull(spared, NULL, 10) ? FL_OK : strike('r', "", err);
    if (status != FL_OK)
        memset(read->bytes, 0xee, read->size);
    return status != FL_OK ? status : fl_store_local.read_at(handle, read, err);
}

static void flaky_close(fl_handle handle)
{
    fl_store_local.close(handle);
}

const fl_store fl_store_flaky = { "flaky",    .patience = 2, flaky_list, flaky_stat,
                                  flaky_open, flaky_read_at, flaky_close };

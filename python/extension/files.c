/* URLs: single files, and feedline/_file_systems.py as the library's file system for other schemes. */
#include "python/extension/native.h"

#include <stdio.h>

static PyObject *server;

bool file_system_is_used;

PyObject *public_name(PyObject *module, PyObject *arguments)
{
    const char *path;
    char *name;
    fl_error err;
    if (!PyArg_ParseTuple(arguments, "y", &path))
        return NULL;
    fl_status status = fl_public_name(path, &name, &err);
    PyObject *result = status == FL_OK ? PyUnicode_DecodeFSDefault(name) : raise_failure(status, &err);
    free(name);
    return result;
}

PyObject *load_file(PyObject *module, PyObject *arguments)
{
    const char *path;
    Py_ssize_t limit;
    char *bytes;
    size_t size;
    fl_error err;
    if (!PyArg_ParseTuple(arguments, "yn", &path, &limit))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    fl_status status = fl_load_file(path, (size_t)limit, &bytes, &size, &err);
    PyEval_RestoreThread(thread);
    PyObject *result =
        status == FL_OK ? PyBytes_FromStringAndSize(bytes, (Py_ssize_t)size) : raise_failure(status, &err);
    free(bytes);
    return result;
}

/* It takes no GIL, which a thread that waits for this one may hold. */
void print_progress(const char *message)
{
    fprintf(stderr, "feedline: %s\n", message);
}

typedef struct request {
    const char *verb, *url;
    uint64_t offset;
    const void *given;
    size_t size; /* Of what is given, or else of what is wanted. */
    /* Where the answer goes. */
    fl_file_callback found;
    void *context, *bytes;
    size_t *got;
} request;

static bool take_entries(const request *asked, PyObject *list)
{
    for (Py_ssize_t i = 0; i < PyList_Size(list); i++) {
        fl_file_facts entry;
        long long size;
        if (!PyArg_ParseTuple(PyList_GetItem(list, i), "yLz", &entry.name, &size, &entry.version))
            return false;
        entry.size = size;
        asked->found(&entry, asked->context);
    }
    return !PyErr_Occurred();
}

static bool take_bytes(const request *asked, PyObject *answer)
{
    char *bytes;
    Py_ssize_t size;
    if (PyBytes_AsStringAndSize(answer, &bytes, &size) != 0)
        return false;
    *asked->got = (size_t)size < asked->size ? (size_t)size : asked->size;
    memcpy(asked->bytes, bytes, *asked->got);
    return true;
}

static fl_status ask(request asked, fl_error *err)
{
    if (is_finalizing())
        return FL_ERR_CANCELLED;
    PyGILState_STATE before = PyGILState_Ensure();
    file_system_is_used = true;
    PyObject *answer, *result = asked.given   ? PyObject_CallFunction(server, "syy#", asked.verb, asked.url,
                                                                      asked.given, (Py_ssize_t)asked.size)
                                : asked.bytes ? PyObject_CallFunction(server, "syKn", asked.verb, asked.url,
                                                                      (unsigned long long)asked.offset,
                                                                      (Py_ssize_t)asked.size)
                                              : PyObject_CallFunction(server, "sy", asked.verb, asked.url);
    int status = FL_OK;
    const char *message;
    bool is_good = result && PyArg_ParseTuple(result, "iO", &status, &answer);
    if (is_good && status != FL_OK && (is_good = PyArg_Parse(answer, "y", &message)))
        snprintf(err->message, sizeof err->message, "%s", message);
    else if (is_good)
        is_good = asked.found ? take_entries(&asked, answer) : !asked.bytes || take_bytes(&asked, answer);
    if (!is_good)
        PyErr_WriteUnraisable(server);
    Py_XDECREF(result);
    PyGILState_Release(before);
    return is_good ? (fl_status)status : FL_ERR_IO;
}

static fl_status describe(const char *url, fl_file_callback found, void *context, fl_error *err)
{
    return ask((request){ "describe", url, .found = found, .context = context }, err);
}

static fl_status list(const char *url, fl_file_callback found, void *context, fl_error *err)
{
    return ask((request){ "list", url, .found = found, .context = context }, err);
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static fl_status read_range(const char *url, uint64_t offset, size_t size, void *bytes, size_t *got,
                            fl_error *err)
{
    return ask((request){ "read", url, offset, .size = size, .bytes = bytes, .got = got }, err);
}

static fl_status write_whole(const char *url, const void *bytes, size_t size, fl_error *err)
{
    return ask((request){ "write", url, .given = bytes, .size = size }, err);
}

static fl_status remove_file(const char *url, fl_error *err)
{
    return ask((request){ "remove", url }, err);
}

PyObject *set_file_system(PyObject *module, PyObject *callable)
{
    static const fl_file_system system = { describe, list, read_range, write_whole, remove_file };
    server = Py_NewRef(callable);
    fl_set_file_system(&system);
    Py_RETURN_NONE;
}

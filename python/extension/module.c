#include "python/extension/workers.h"

PyTypeObject *column_type, *function_type, *job_type, *iterator_type, *snapshot_type, *parts_type,
    *buffer_type;
static PyTypeObject *mindrecord_type;

PyObject *raise_failure(fl_status status, const fl_error *err)
{
    PyObject *type = status == FL_ERR_NO_MEMORY ? PyExc_MemoryError : PyExc_RuntimeError;
    PyObject *error = PyObject_CallFunction(type, "s", err->message);
    PyObject *token = error ? PyLong_FromUnsignedLongLong(err->token) : NULL;
    if (token && PyObject_SetAttrString(error, "token", token) == 0)
        PyErr_SetObject(type, error);
    Py_XDECREF(token);
    Py_XDECREF(error);
    return NULL;
}

PyObject *text_or_failure(fl_status status, char *text, const fl_error *err)
{
    PyObject *result = status == FL_OK ? PyUnicode_FromString(text) : raise_failure(status, err);
    free(text);
    return result;
}

void free_object(PyObject *self)
{
    PyTypeObject *type = Py_TYPE(self);
    PyObject_Free(self);
    Py_DECREF(type);
}

static PyObject *describe_ops(PyObject *module, PyObject *unused)
{
    char *json;
    fl_error err;
    fl_status status = fl_describe_ops(&json, &err);
    return text_or_failure(status, json, &err);
}

static PyObject *check_input(PyObject *module, PyObject *arguments)
{
    PyObject *path;
    fl_error err;
    if (!PyArg_ParseTuple(arguments, "O&", PyUnicode_FSConverter, &path))
        return NULL;
    fl_status status = fl_check_input(PyBytes_AsString(path), &err);
    bool is_allowed = workers_check_input(PyBytes_AsString(path));
    Py_DECREF(path);
    return is_allowed ? none_or_failure(status, &err) : NULL;
}

static PyObject *check_pattern(PyObject *module, PyObject *arguments)
{
    const char *pattern;
    fl_error err;
    if (!PyArg_ParseTuple(arguments, "y", &pattern))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    fl_status status = fl_check_pattern(pattern, &err);
    PyEval_RestoreThread(thread);
    return none_or_failure(status, &err);
}

static PyObject *file_is_at_rest(PyObject *module, PyObject *arguments)
{
    const char *path;
    return PyArg_ParseTuple(arguments, "y", &path) ? PyBool_FromLong(fl_file_is_at_rest(path)) : NULL;
}

static bool add_type(PyObject *module, PyType_Spec *spec, PyTypeObject **type)
{
    *type = (PyTypeObject *)PyType_FromSpec(spec);
    return *type && PyModule_AddType(module, *type) == 0;
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
    static PyMethodDef methods[] = { { "describe_ops", describe_ops, METH_NOARGS },
                                     { "check_input", check_input, METH_VARARGS },
                                     { "check_pattern", check_pattern, METH_VARARGS },
                                     { "file_is_at_rest", file_is_at_rest, METH_VARARGS },
                                     { "mindrecord_describe", mindrecord_describe, METH_VARARGS },
                                     { "mindrecord_check", mindrecord_check, METH_VARARGS },
                                     { "public_name", public_name, METH_VARARGS },
                                     { "load_file", load_file, METH_VARARGS },
                                     { "load_snapshot", load_snapshot, METH_VARARGS },
                                     { "set_file_system", set_file_system, METH_O },
                                     { "serve", workers_serve, METH_VARARGS },
                                     { 0 } };
    static PyModuleDef definition = { PyModuleDef_HEAD_INIT, "feedline._native", NULL, -1, methods };
    fl_on_progress(print_progress);
    PyObject *module = PyModule_Create(&definition);
    if (module && add_type(module, &column_spec, &column_type) &&
        add_type(module, &function_spec, &function_type) && add_type(module, &job_spec, &job_type) &&
        add_type(module, &iterator_spec, &iterator_type) &&
        add_type(module, &snapshot_spec, &snapshot_type) && add_type(module, &parts_spec, &parts_type) &&
        add_type(module, &buffer_spec, &buffer_type) &&
        add_type(module, &mindrecord_spec, &mindrecord_type) &&
        PyModule_AddStringConstant(module, "version", fl_version()) == 0)
        return module;
    Py_XDECREF(module);
    return NULL;
}

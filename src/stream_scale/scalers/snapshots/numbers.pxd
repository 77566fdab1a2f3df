cpdef object plain(object part, Py_ssize_t depth=*)

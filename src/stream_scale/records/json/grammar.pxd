from stream_scale.records.c_types cimport Bits, Byte, Bytes, Text

cdef Py_ssize_t fault(Py_ssize_t at) noexcept nogil
cdef Py_ssize_t too_deep(Py_ssize_t depth) noexcept nogil
cdef Py_ssize_t space_end(Bytes text, Py_ssize_t at) noexcept nogil
cdef Py_ssize_t string_end(Bytes text, Py_ssize_t at) noexcept nogil
cdef Py_ssize_t number_end(Bytes text, Py_ssize_t at) noexcept nogil
cdef Py_ssize_t constant_end(Bytes text, Py_ssize_t at) noexcept nogil
cdef Py_ssize_t value_end(Bytes text, Py_ssize_t at, Py_ssize_t depth, int* is_lax) noexcept nogil

cdef Py_ssize_t _container_end(Bytes text, Py_ssize_t at, Py_ssize_t depth, int* is_lax) noexcept nogil
cdef Py_ssize_t _digits_end(Bytes text, Py_ssize_t at) noexcept nogil
cdef Py_ssize_t _next_stop(Bytes text, Py_ssize_t at, Bits stops) noexcept nogil
cdef Bits _non_digits(Bytes text) noexcept nogil
cdef Py_ssize_t _escape_end(Bytes text, Py_ssize_t at) noexcept nogil
cdef Py_ssize_t _character_end(Bytes text, Py_ssize_t at) noexcept nogil
cdef bint _spells(Bytes text, Text word, Py_ssize_t size) noexcept nogil
cdef bint _is_digit(Byte letter) noexcept nogil
cdef Bits _word(Bytes text) noexcept nogil
cdef Bits _each(Bits byte) noexcept nogil
cdef Py_ssize_t _first(Bits marks) noexcept nogil

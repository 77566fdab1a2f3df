cimport cython

from stream_scale.records.c_types cimport Bits, Byte, Bytes, ByteView, IndexView, Output, ReadOnlyView
from stream_scale.records.json.found cimport Found
from stream_scale.records.json.grammar cimport (
    constant_end, fault, number_end, space_end, string_end, value_end
)
from stream_scale.records.json.keys cimport KeyAt, KeyTable


@cython.final
cdef class JsonScanner:
    cdef KeyTable _keys
    cdef Found _cells
    cdef Found _notes
    cdef bytearray _copy
    cdef Bytes _text
    cdef Py_ssize_t _start
    cdef long long _record
    cdef long long _first_record
    cdef int _columns
    cdef int _last_met
    cdef int _is_lax
    cdef bint _has_null_parent
    cdef bint _repeats
    cdef bint _takes_last
    cdef bint _has_news
    cdef bint _has_quoted
    cdef double _cells_a_byte
    cdef double _notes_a_byte

    cdef Py_ssize_t _rows(
        self, Bytes data, IndexView starts, IndexView sizes, IndexView verdicts,
        Py_ssize_t row, Py_ssize_t end, bint stops_at_news
    ) except -1 nogil
    cdef Py_ssize_t _message(self, Py_ssize_t size) except -1 nogil
    cdef Py_ssize_t _object(self, Py_ssize_t at, Py_ssize_t parent, Py_ssize_t depth) except -1 nogil
    cdef Py_ssize_t _list(self, Py_ssize_t at, Py_ssize_t parent, Py_ssize_t depth) except -1 nogil
    cdef inline Py_ssize_t _value(self, Py_ssize_t at, Py_ssize_t index, Py_ssize_t depth) except -1 nogil
    cdef Byte _kind_of_text(self, Py_ssize_t at, Py_ssize_t end) noexcept nogil
    cdef Py_ssize_t _new_key(self, Py_ssize_t parent, Py_ssize_t at, Py_ssize_t end) except -1 nogil
    cdef Py_ssize_t _new_position(self, Py_ssize_t parent, Py_ssize_t place) except -1 nogil
    cdef list _fields_met(self)


cdef Py_ssize_t _after_space(Bytes text, Py_ssize_t at) noexcept nogil
cdef bint _starts_with(Bytes text, Bytes start, Py_ssize_t size) noexcept nogil

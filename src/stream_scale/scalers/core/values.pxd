cdef bint read_number(object value, double* number) except -1
cpdef bint is_nothing(object value) except -1
cpdef double seconds(object t) except? -1
cdef double seconds_or_nan(object t) except? -1

cpdef double finite(object value, double least=*, double most=*) except? -1
cpdef long long whole(object value, double most=*) except -1

ctypedef unsigned char Byte
ctypedef unsigned long long Bits
ctypedef float Single
ctypedef const char* Text
ctypedef const unsigned char* Bytes
ctypedef char* Output
ctypedef unsigned char[::1] ByteView
ctypedef Py_ssize_t[::1] IndexView
ctypedef Py_ssize_t[:, :] SpanView
ctypedef double[::1] FloatView
ctypedef double[:, :] MatrixView
ctypedef const unsigned char[::1] ReadOnlyView

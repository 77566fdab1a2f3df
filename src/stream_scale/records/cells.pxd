from stream_scale.records.c_types cimport Byte, Bytes, ByteView, FloatView, IndexView, MatrixView

ctypedef const double[::1] NumbersView
ctypedef const double[:, :] AnyNumbers
ctypedef const unsigned char[:, :] AnyMask
ctypedef unsigned char[:, ::1] KindsView

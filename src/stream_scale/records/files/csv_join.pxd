from stream_scale.records.c_types cimport Bits, Byte, Bytes, ByteView, Output, ReadOnlyView

ctypedef const int[::1] Offsets
ctypedef const unsigned char* TwoPlaces[2]

from stream_scale.records.c_types cimport Bits, ByteView, Bytes, FloatView, IndexView, ReadOnlyView, Single, SpanView

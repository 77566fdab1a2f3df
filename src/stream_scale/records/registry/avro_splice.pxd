from stream_scale.records.c_types cimport ByteView, FloatView, IndexView, Output, ReadOnlyView, SpanView, Text

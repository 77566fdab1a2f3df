from stream_scale.sketches.memory cimport doubles

from stream_scale.scalers.core.columns cimport Columns
from stream_scale.sketches.memory cimport doubles
from stream_scale.sketches.moments cimport Moments, add_to_four
from stream_scale.sketches.summary cimport Summary

from stream_scale.mappings.affine cimport Affine
from stream_scale.mappings.mapping cimport Mapping
from stream_scale.mappings.norms cimport normalize
from stream_scale.scalers.core.columns cimport Columns
from stream_scale.sketches.memory cimport doubles
from stream_scale.sketches.sketch cimport Sketch

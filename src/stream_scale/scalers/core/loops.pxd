from stream_scale.mappings.mapping cimport Mapping
from stream_scale.mappings.norms cimport normalize_tile
from stream_scale.scalers.core.columns cimport Columns
from stream_scale.scalers.core.features cimport Feature
from stream_scale.sketches.memory cimport aligned, doubles
from stream_scale.sketches.sketch cimport Sketch

from stream_scale.mappings.affine cimport Affine, AffineCycle
from stream_scale.mappings.mapping cimport Mapping
from stream_scale.scalers.core.banks cimport Bank, Engine
from stream_scale.scalers.core.columns cimport Columns
from stream_scale.scalers.core.features cimport Feature
from stream_scale.scalers.core.row_groups cimport Grouping
from stream_scale.scalers.core.slots cimport Slot
from stream_scale.sketches.memory cimport doubles
from stream_scale.sketches.sketch cimport Sketch

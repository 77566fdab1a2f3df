from stream_scale.mappings.mapping cimport Mapping
from stream_scale.scalers.core.banks cimport Bank, Engine, new_feature
from stream_scale.scalers.core.features cimport Feature, FixedFeature
from stream_scale.scalers.core.slots cimport Slot
from stream_scale.sketches.sketch cimport Sketch

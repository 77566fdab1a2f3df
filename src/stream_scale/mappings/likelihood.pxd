from stream_scale.mappings.mapping cimport is_constant
from stream_scale.mappings.power cimport Power
from stream_scale.sketches.centroids cimport Centroids
from stream_scale.sketches.memory cimport allocate

cdef Power fit_power(Centroids centroids, bint box_cox, bint standardize, double lmbda)

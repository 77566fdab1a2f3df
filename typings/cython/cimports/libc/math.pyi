from math import copysign as copysign
from math import erfc as erfc
from math import exp as exp
from math import exp2 as exp2
from math import expm1 as expm1
from math import fabs as fabs
from math import isfinite as isfinite
from math import log as log
from math import log1p as log1p
from math import sqrt as sqrt

INFINITY: float
NAN: float

def asin(x: float) -> float: ...
def floor(x: float) -> float: ...

"""What one check found, and the settings that all checks share."""

import math
from dataclasses import dataclass

from scipy.special import ndtri

BROKEN_SCORE = 10.0
BROKEN_LOSS, BROKEN_FACTOR = 0.2, 10  # So many more missing values, or such a change of scale.
_USUAL_Z = 3.7  # That of fifty figures at a false-alarm rate of 1%.


@dataclass(frozen=True, slots=True)
class Finding:
    """An alarm. It is `broken` if the data looks faulty, and not merely different."""

    score: float
    reason: str
    broken: bool = False

    @classmethod
    def fault(cls, reason: str) -> "Finding":
        return cls(BROKEN_SCORE, reason, broken=True)


@dataclass(frozen=True, slots=True)
class Caution:
    """The monitor's two settings, as the bands use them."""

    false_alarm_rate: float
    min_effect: float

    @property
    def effect(self) -> float:
        """What the least changes that matter are multiplied by."""
        return self.min_effect / 0.05

    def z(self, figures: int) -> float:
        """How many standard errors chance may move any of so many figures."""
        return float(-ndtri(self.false_alarm_rate / (2 * max(figures, 50))))

    def width(self, usual: float, figures: int) -> float:
        """More figures, or a lower rate, widen the bands."""
        return 1 + (usual - 1) * (self.z(figures) / _USUAL_Z) ** 2

    def p_value(self, score: float) -> float:
        """A band gives no probability, so this is that of a normal figure so far out."""
        return math.exp(math.log(self.false_alarm_rate) * min(score, 1e3) ** 2) if score > 1 else 1

"""Pictures of fitted models, as scikit-learn's Display classes. They need matplotlib."""

from .codes import CodesDisplay
from .filters import FiltersDisplay
from .samples import SamplesDisplay
from .training import TrainingDisplay

__all__ = ["CodesDisplay", "FiltersDisplay", "SamplesDisplay", "TrainingDisplay"]

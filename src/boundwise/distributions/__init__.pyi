from .base import Distribution as Distribution
from .skewed import GeneralisedSkewNormal as GeneralisedSkewNormal
from .skewed import GeneralisedSkewStudent as GeneralisedSkewStudent
from .truncated import Normal as Normal
from .truncated import Student as Student
from .truncated import TruncatedNormal as TruncatedNormal
from .truncated import TruncatedStudent as TruncatedStudent

from .lines import curves as curves
from .rows import estimates as estimates
from .single import densities as densities
from .style import saved_to as saved_to
from .tolerance import sweep as sweep

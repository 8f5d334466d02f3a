"""Pictures of fits, risk and coverage. They need Matplotlib, which is imported only to draw."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

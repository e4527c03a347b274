"""The Python API: everything that the `search` command does, for scripts and notebooks.

Each name is imported when it is first used, so that a command loads only the libraries that it needs.
`__init__.pyi` lists them.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

"""Lazy imports for modules that must also run on Python 3.12, which has no `lazy import`.

After `__lazy_modules__ = lazy.EVERYTHING`, Python 3.15 runs each later import of that module when its name is first
used. So an editor or a request can stand in one module with its torch code, and the window still opens without torch.
Older Pythons ignore the line.
"""


class _Everything:
    def __contains__(self, module: object) -> bool:
        return True


EVERYTHING = _Everything()

"""Queries of a finished run. `model.py` and `base.py` hold the public interface, and each package is a feature.

Every feature reads the run folder through `stored`, block by block.
"""

from tallyvec.model.pickling import register_old_names

register_old_names()

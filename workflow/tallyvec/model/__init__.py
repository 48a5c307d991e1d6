"""This package queries a finished run. `model.py` and `base.py` hold the interface, and each subpackage a feature.

Every feature reads the run folder through `stored`, block by block.
"""

from tallyvec.model.pickling import register_old_names

register_old_names()

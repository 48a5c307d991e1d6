"""An earlier release's pickle of `model.vectors` names this module, and then `tallyvec.store.arrays.ZarrArray`."""

from tallyvec.model.stored.arrays import DenseView
from tallyvec.store import arrays
from tallyvec.store.arrays.dense import ZarrArray

__all__ = ["DenseView"]

vars(arrays)["ZarrArray"] = ZarrArray

"""`paddle.vision.datasets`."""

# ruff: noqa: F403
from oarlock.vision.datasets.cifar import *
from oarlock.vision.datasets.flowers import *
from oarlock.vision.datasets.folder import *
from oarlock.vision.datasets.mnist import *
from oarlock.vision.datasets.voc2012 import *

__all__ = [name for name, value in globals().items() if callable(value)]

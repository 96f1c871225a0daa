"""`paddle.vision.datasets`."""

from oarlock.vision.datasets.cifar import Cifar10, Cifar100
from oarlock.vision.datasets.flowers import Flowers
from oarlock.vision.datasets.folder import DatasetFolder, ImageFolder
from oarlock.vision.datasets.mnist import MNIST, FashionMNIST
from oarlock.vision.datasets.voc2012 import VOC2012

__all__ = [
    "DatasetFolder", "ImageFolder", "MNIST", "FashionMNIST", "Flowers", "Cifar10", "Cifar100",
    "VOC2012",
]  # fmt: skip

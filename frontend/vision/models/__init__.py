"""`paddle.vision.models`."""

# ruff: noqa: F403
from oarlock.vision.models.alexnet import *
from oarlock.vision.models.densenet import *
from oarlock.vision.models.googlenet import *
from oarlock.vision.models.inceptionv3 import *
from oarlock.vision.models.lenet import *
from oarlock.vision.models.mobilenetv1 import *
from oarlock.vision.models.mobilenetv2 import *
from oarlock.vision.models.mobilenetv3 import *
from oarlock.vision.models.resnet import *
from oarlock.vision.models.shufflenetv2 import *
from oarlock.vision.models.squeezenet import *
from oarlock.vision.models.vgg import *

__all__ = [name for name, value in globals().items() if callable(value)]

"""`paddle.signal`."""

from oarlock._ops.spectrograms import frame as frame
from oarlock._ops.spectrograms import istft, stft
from oarlock._ops.spectrograms import overlap_add as overlap_add

__all__ = ["istft", "stft"]

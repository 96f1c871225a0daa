"""Makes a model by its name, with the weights that Paddle publishes if they are wanted."""

from __future__ import annotations

import warnings
from typing import Any

from oarlock._core.lines import error, user_line
from oarlock.utils import download
from oarlock.vision.models._addresses import WEIGHTS


def _load(model: Any, name: str) -> None:
    """What does not fit keeps its initial values, as a head for other classes must."""
    from oarlock._formats.checkpoints import load

    url, md5sum = WEIGHTS[name]
    path = download._fetched(url, download.WEIGHTS_HOME, md5sum, name)
    stored, own = load(str(path), return_numpy=True), model.state_dict()
    fitting = {
        k: stored[k] for k, x in own.items() if k in stored and list(stored[k].shape) == x.shape
    }
    model.set_state_dict(fitting)
    if left := [key for key in own if key not in fitting]:
        text = f"{name}: {left} keep their initial values, as {path} has none of their shapes"
        warnings.warn_explicit(text, UserWarning, *user_line())


def built(name: str, pretrained: bool, family: Any, /, *args: Any, **keywords: Any) -> Any:
    if pretrained and name not in WEIGHTS:
        raise error(AssertionError, name, "Paddle publishes no weights; use pretrained=False")
    model = family(*args, **keywords)
    if pretrained:
        _load(model, name)
    return model


def variant(name: str, family: Any, *args: Any, **fixed: Any) -> Any:
    """The function of that name."""

    def make(pretrained: bool = False, **kwargs: Any) -> Any:
        return built(name, pretrained, family, *args, **fixed, **kwargs)

    make.__name__ = make.__qualname__ = name
    make.__module__ = family.__module__
    make.__doc__ = f"A `{family.__name__}`, with weights from ImageNet if `pretrained`."
    return make

"""Linear algebra."""

import numpy as np

import oarlock as paddle
from operators.spec import Call, Entry, reals

ENTRIES = [Entry(paddle.linalg.inv, np.linalg.inv, [Call(reals(2, 2) + 3 * np.eye(2))], brief=True)]

"""What only the stub of the driver can bring about. `test_cuda_calls.py` runs these."""

import numpy as np
import pytest

import oarlock as paddle
from gpu import stub_driver


def test_idle_memory_makes_room_for_code(gpu, monkeypatch):
    x = paddle.to_tensor([0.0])
    paddle.device.cuda.empty_cache()
    monkeypatch.setattr(stub_driver.gpu, "room", 0)
    with pytest.raises(MemoryError, match="driver is out of memory"):
        paddle.expm1(x)
    stub_driver.gpu.room = 1 << 16
    paddle.to_tensor(np.zeros(1 << 16, "int8"))
    assert stub_driver.gpu.room == 0
    assert paddle.expm1(x).item() == 0

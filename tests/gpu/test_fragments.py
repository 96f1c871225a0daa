"""Which thread holds which element, as the PTX ISA gives it for `mma.m16n8k16` and `ldmatrix`.

The kernels are written by hand, so that the emulator and the compiler cannot share a mistake.
"""

import numpy as np
import ptxas
import pytest

from oarlock.dialects.dtypes import DType, encode
from oarlock.runtime import buffers
from oarlock.runtime.gpu.arrays import DeviceArray, uploaded
from oarlock.runtime.gpu.driver import Launch

KERNEL = """
.version 7.8
.target sm_80
.address_size 64
.visible .entry warp(.param .u64 sources, .param .u64 results)
{
  .reg .b32 %s<12>, %d<4>, %lane;
  .reg .b64 %from, %to, %row;
  .shared .align 16 .b8 rows[512];
  mov.u32 %lane, %tid.x;
  ld.param.b64 %from, [sources];
  ld.param.b64 %to, [results];
  mov.b64 %row, rows;
  mad.wide.u32 %from, %lane, 48, %from;
  mad.wide.u32 %to, %lane, 16, %to;
  mad.wide.u32 %row, %lane, 16, %row;
  ld.global.v4.b32 {%s0, %s1, %s2, %s3}, [%from];
  ld.global.v4.b32 {%s4, %s5, %s6, %s7}, [%from+16];
  ld.global.v4.b32 {%s8, %s9, %s10, %s11}, [%from+32];
  st.shared.v4.b32 [%row], {%s0, %s1, %s2, %s3};
  bar.sync 0;
  INSTRUCTION;
  st.global.v4.b32 [%to], {%d0, %d1, %d2, %d3};
  ret;
}
"""

# For each thread, the row and the column of its elements, in the order of its registers.
GROUP, MEMBER = np.divmod(np.arange(32)[:, None], 4)
A = GROUP + np.array([0, 0, 8, 8, 0, 0, 8, 8]), 2 * MEMBER + np.array([0, 1, 0, 1, 8, 9, 8, 9])
B = 2 * MEMBER + np.array([0, 1, 8, 9]), GROUP
C = GROUP + np.array([0, 0, 8, 8]), 2 * MEMBER + np.array([0, 1, 0, 1])


def run_warp(device, instruction, *fragments):
    """A thread's fragments fill its registers from `%s0` on. Returns each one's four words."""
    code = KERNEL.replace("INSTRUCTION", instruction)
    if ptxas.IS_PRESENT:
        ptxas.assemble(code, ptxas.SM_80)
    words = np.hstack([np.ascontiguousarray(x).view("uint32") for x in fragments])
    sources = uploaded(np.pad(words, [(0, 0), (0, 12 - words.shape[1])]), device)
    results = DeviceArray(device, (32, 4), words.dtype)
    parameters = np.array([sources.address, results.address], np.int64)
    pointers = buffers.address(parameters) + np.array([0, 8])
    extents = [(sources.nbytes, False), (results.nbytes, True)]
    with device as driver:
        kernel = driver.kernel(driver.load(code.encode()), "warp")
        driver.launch(Launch(kernel, 1, 32, parameters, pointers, extents))
    return np.asarray(results)


@pytest.mark.parametrize("dtype", [DType.FLOAT16, DType.BFLOAT16], ids=str)
def test_the_fragments_of_a_product(dtype, gpu, rng):
    a, b, c = (rng.integers(-99, 99, shape) for shape in [(16, 16), (16, 8), (16, 8)])
    name = "f16" if dtype is DType.FLOAT16 else "bf16"
    instruction = (
        f"mma.sync.aligned.m16n8k16.row.col.f32.{name}.{name}.f32 "
        "{%d0, %d1, %d2, %d3}, {%s0, %s1, %s2, %s3}, {%s4, %s5}, {%s6, %s7, %s8, %s9}"
    )
    fragments = encode(a[A], dtype), encode(b[B], dtype), c[C].astype("float32")
    results = run_warp(gpu._gpu, instruction, *fragments).view("float32")
    np.testing.assert_array_equal(results, (a @ b + c)[C])


@pytest.mark.parametrize("count", [2, 4])
@pytest.mark.parametrize("trans", ["", ".trans"])
def test_the_fragments_that_a_warp_loads(count, trans, gpu):
    matrices = np.arange(256, dtype="uint16").reshape(4, 8, 8)
    registers = ", ".join(f"%d{k}" for k in range(count))
    instruction = f"ldmatrix.sync.aligned.m8n8.x{count}{trans}.shared.b16 {{{registers}}}, [%row]"
    results = run_warp(gpu._gpu, instruction, matrices.reshape(32, 8)).view("uint16")
    for k, matrix in enumerate(matrices[:count]):
        expected = (matrix.T if trans else matrix)[GROUP, 2 * MEMBER + np.arange(2)]
        np.testing.assert_array_equal(results[:, 2 * k : 2 * k + 2], expected)

"""Triton's softmax, matrix product and attention, without PyTorch, against NumPy."""

from typing import Any

import numpy as np
import triton
import triton.language as tl
from cuda.bindings import driver
from numpy.typing import NDArray

# Triton's language is not Python's, whatever the annotations say.
# mypy: allow-untyped-decorators


def checked(outcome: tuple[Any, ...]) -> Any:
    if outcome[0]:
        raise RuntimeError(outcome[0])
    return outcome[-1]


class Tensor:
    """As much of one as Triton needs."""

    def __init__(self, array: NDArray[Any]) -> None:
        self.array, self.dtype = array, array.dtype.name
        self.address = int(checked(driver.cuMemAlloc(array.nbytes)))
        checked(driver.cuMemcpyHtoD(self.address, array, array.nbytes))

    def data_ptr(self) -> int:
        return self.address

    def take(self) -> NDArray[Any]:
        """Reads it, and frees it."""
        checked(driver.cuMemcpyDtoH(self.array, self.address, self.array.nbytes))
        checked(driver.cuMemFree(self.address))
        return self.array.astype(np.float64)


@triton.jit
def softmax(x: tl.tensor, out: tl.tensor, width: tl.int32, block: tl.constexpr) -> None:
    columns = tl.arange(0, block)
    at = tl.program_id(0) * width + columns
    row = tl.load(x + at, mask=columns < width, other=-float("inf"))
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(out + at, powers / tl.sum(powers, 0), mask=columns < width)


@triton.jit
def product(a: tl.tensor, b: tl.tensor, out: tl.tensor, size: tl.constexpr, tile: tl.constexpr) -> None:
    rows = tl.program_id(0) * tile + tl.arange(0, tile)[:, None]
    columns = tl.program_id(1) * tile + tl.arange(0, tile)[None, :]
    total = tl.zeros((tile, tile), tl.float32)
    for start in range(0, size, 32):
        inner = start + tl.arange(0, 32)
        total += tl.dot(tl.load(a + rows * size + inner[None, :]), tl.load(b + inner[:, None] * size + columns))
    tl.store(out + rows * size + columns, total)


@triton.jit
def attention(
    q: tl.tensor, k: tl.tensor, v: tl.tensor, out: tl.tensor, width: tl.constexpr, tile: tl.constexpr
) -> None:
    """Causal, with a running softmax."""
    rows = tl.program_id(0) * tile + tl.arange(0, tile)
    lanes = tl.arange(0, width)[None, :]
    queries = tl.load(q + rows[:, None] * width + lanes)
    peak = tl.full((tile,), -float("inf"), tl.float32)
    weight = tl.zeros((tile,), tl.float32)
    total = tl.zeros((tile, width), tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * tile, tile):
        keys = start + tl.arange(0, tile)
        scores = tl.dot(queries, tl.trans(tl.load(k + keys[:, None] * width + lanes))) * width**-0.5
        scores = tl.where(keys[None, :] <= rows[:, None], scores, -float("inf"))
        higher = tl.maximum(peak, tl.max(scores, 1))
        powers, decay = tl.exp(scores - higher[:, None]), tl.exp(peak - higher)
        weight = weight * decay + tl.sum(powers, 1)
        total = total * decay[:, None] + tl.dot(powers.to(tl.float16), tl.load(v + keys[:, None] * width + lanes))
        peak = higher
    tl.store(out + rows[:, None] * width + lanes, total / weight[:, None])


def softmax_of(x: NDArray[Any]) -> NDArray[Any]:
    powers: NDArray[Any] = np.exp(x - x.max(1, keepdims=True))
    powers /= powers.sum(1, keepdims=True)
    return powers


def main() -> None:
    checked(driver.cuInit(0))
    checked(driver.cuCtxSetCurrent(checked(driver.cuDevicePrimaryCtxRetain(0))))
    capability = triton.runtime.driver.active.get_current_target().arch
    instruction = "wgmma.mma_async" if capability == 90 else "mma.sync"
    random = np.random.default_rng(1)

    def new(rows: int, columns: int, kind: type = np.float16) -> Tensor:
        return Tensor(random.standard_normal((rows, columns)).astype(kind))

    x, out = new(37, 300, np.float32), new(37, 300, np.float32)
    softmax[(37,)](x, out, 300, 512)
    np.testing.assert_allclose(out.take(), softmax_of(x.take()), rtol=1e-5)

    a, b, out = new(256, 256), new(256, 256), new(256, 256, np.float32)
    assert instruction in product[(2, 2)](a, b, out, 256, 128).asm["ptx"]
    np.testing.assert_allclose(out.take(), a.take() @ b.take(), atol=1e-3)

    q, k, v, out = new(256, 64), new(256, 64), new(256, 64), new(256, 64, np.float32)
    assert instruction in attention[(4,)](q, k, v, out, 64, 64).asm["ptx"]
    scores = np.where(np.tri(256, dtype=bool), q.take() @ k.take().T / 8, -np.inf)
    np.testing.assert_allclose(out.take(), softmax_of(scores) @ v.take(), atol=2e-3)
    print(f"Triton for sm_{capability}: softmax, and a product and attention with {instruction}, are right")


if __name__ == "__main__":
    main()

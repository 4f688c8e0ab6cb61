"""Trains a small convolutional network with tinygrad on CUDA, through its JIT and graphs. NumPy checks its outputs."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from tinygrad import Context, Device, Tensor, TinyJit, nn


def reference(images: NDArray[Any], filters: NDArray[Any], weights: NDArray[Any]) -> NDArray[Any]:
    features = np.einsum("nchwij,fcij->nfhw", sliding_window_view(images, (3, 3), (2, 3)), filters)
    pooled = np.maximum(features, 0).reshape(len(images), 8, 3, 2, 3, 2).max((3, 5))
    scores: NDArray[Any] = pooled.reshape(len(images), -1) @ weights.T
    return scores


def main() -> None:
    assert Device.DEFAULT == "CUDA"
    Tensor.manual_seed(1)
    random = np.random.default_rng(1)
    classes = random.integers(0, 4, 32, dtype=np.int32)
    pixels = (random.standard_normal((4, 1, 8, 8))[classes] + random.standard_normal((32, 1, 8, 8))).astype(np.float32)
    images, labels = Tensor(pixels).realize(), Tensor(classes).realize()
    convolution, linear = nn.Conv2d(1, 8, 3, bias=False), nn.Linear(72, 4, bias=False)
    optimiser = nn.optim.Adam([convolution.weight, linear.weight], lr=0.03)

    def scores() -> Tensor:
        return linear(convolution(images).relu().max_pool2d().flatten(1))

    def train() -> Tensor:
        optimiser.zero_grad()
        loss = scores().sparse_categorical_crossentropy(labels).backward()
        return loss.realize(*optimiser.schedule_step())

    step = TinyJit(train)
    with Context(TRAINING=1):
        losses = [step().item() for _ in range(20)]
    outputs = scores().numpy()
    np.testing.assert_allclose(outputs, reference(pixels, convolution.weight.numpy(), linear.weight.numpy()), atol=1e-4)
    assert losses[-1] < losses[0] / 10 and (outputs.argmax(1) == classes).all(), losses
    print(f"tinygrad: the loss went from {losses[0]:.3f} to {losses[-1]:.3f}, and the outputs are NumPy's")


if __name__ == "__main__":
    main()

"""Writes a tiny Llama with seeded weights, as GGUF: llama_model.py FILE"""

import struct
import sys
from pathlib import Path

import numpy as np

# With HIDDEN at twice WIDTH, build b7880 lets a fused product write over its own input, and the simulator reports that.
LAYERS, WIDTH, HIDDEN, HEADS, KV_HEADS, WORDS = 2, 256, 768, 4, 2, 253
ALIGNMENT = 32

Value = int | float | str | list[int] | list[float] | list[str]


def encode(value: Value) -> tuple[int, bytes]:
    """GGUF's number for the type, and the bytes."""
    if isinstance(value, list):
        items = [encode(item) for item in value]
        kind = 5 if isinstance(value[0], int) else items[0][0]  # the integers of a list are signed
        return 9, struct.pack("<IQ", kind, len(items)) + b"".join(data for _, data in items)
    if isinstance(value, str):
        return 8, struct.pack("<Q", len(value.encode())) + value.encode()
    return (4, struct.pack("<I", value)) if isinstance(value, int) else (6, struct.pack("<f", value))


def settings() -> dict[str, Value]:
    """A prompt becomes bytes. The words are what it generates."""
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{i:02X}>" for i in range(256)), *(f"▁w{i}" for i in range(WORDS))]
    return {
        "general.architecture": "llama",
        "llama.context_length": 256,
        "llama.block_count": LAYERS,
        "llama.embedding_length": WIDTH,
        "llama.feed_forward_length": HIDDEN,
        "llama.attention.head_count": HEADS,
        "llama.attention.head_count_kv": KV_HEADS,
        "llama.attention.layer_norm_rms_epsilon": 1e-5,
        "tokenizer.ggml.model": "llama",
        "tokenizer.ggml.tokens": tokens,
        "tokenizer.ggml.scores": [0.0] * len(tokens),
        "tokenizer.ggml.token_type": [2, 3, 3] + [6] * 256 + [1] * WORDS,
    }


def weights() -> dict[str, np.ndarray]:
    """They are exact as halves, so that both of the model's files compute the same."""
    random = np.random.RandomState(1)

    def matrix(rows: int, columns: int) -> np.ndarray:
        return (random.standard_normal((rows, columns)) / columns**0.5).astype(np.float16)

    vocabulary, kv_width = 259 + WORDS, WIDTH // HEADS * KV_HEADS
    tensors = {"token_embd": matrix(vocabulary, WIDTH) * 16, "output_norm": np.ones(WIDTH)}
    tensors["output"] = matrix(vocabulary, WIDTH)
    tensors["output"][:259] = 0
    for layer in range(LAYERS):
        tensors |= {f"blk.{layer}.{name}_norm": np.ones(WIDTH) for name in ("attn", "ffn")}
        for name, rows, columns in (
            ("attn_q", WIDTH, WIDTH),
            ("attn_k", kv_width, WIDTH),
            ("attn_v", kv_width, WIDTH),
            ("attn_output", WIDTH, WIDTH),
            ("ffn_gate", HIDDEN, WIDTH),
            ("ffn_up", HIDDEN, WIDTH),
            ("ffn_down", WIDTH, HIDDEN),
        ):
            tensors[f"blk.{layer}.{name}"] = matrix(rows, columns)
    return tensors


def main() -> None:
    tensors, data = weights(), b""
    header = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(settings()))
    for key, value in settings().items():
        kind, encoded = encode(value)
        header += encode(key)[1] + struct.pack("<I", kind) + encoded
    for name, tensor in tensors.items():
        shape = tensor.shape[::-1]
        header += encode(name + ".weight")[1] + struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape, 0, len(data))
        data += tensor.astype("<f4").tobytes()
    Path(sys.argv[1]).write_bytes(header + bytes(-len(header) % ALIGNMENT) + data)


if __name__ == "__main__":
    main()

"""Turns Granite's published files into an 8-bit ONNX graph and a list of tokens. `granite` runs it once.

The model is a ModernBERT whose vector is the state of its first token. Three steps keep 8 bits accurate:

- The hidden state is centred and rotated, which spreads its few very large values over all dimensions. The
  rotation and each layer norm's weights are folded into the neighbouring matrices, so they cost nothing.
- The feed-forward activations are scaled token by token, as some tokens' are far larger than the others'.
- Processors without VNNI add two neighbouring products in 16 bits. Weights are scaled so that these sums fit.
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import TensorProto, helper, numpy_helper

from memory_plugin.providers.granite import GRAPH, HIDDEN, MAX_TOKENS, TOKENS, Weights
from memory_plugin.providers.vectors import Vector

_FUSED = "com.microsoft"  # ONNX Runtime's own operators


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: str | ArrayLike, **attributes: Any) -> str:
        """An input is another node's name, or a constant."""
        return self.add_with_outputs(1, operator, *inputs, **attributes)[0]

    def add_with_outputs(
        self, count: int, operator: str, *inputs: str | ArrayLike, **attributes: Any
    ) -> list[str]:
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        results = [f"node{len(self.nodes)}_{number}" for number in range(count)]
        self.nodes.append(helper.make_node(operator, names, results, **attributes))
        return results

    def linear(self, state: str, weight: Vector) -> str:
        pair_sums = weight[:, ::2] + weight[:, 1::2]
        scales = np.abs(np.hstack([weight, pair_sums])).max(axis=1) / 127
        steps = np.rint(weight.T / scales).astype(np.int8)
        return self.add("DynamicQuantizeMatMul", state, steps, scales, domain=_FUSED)

    def constant(self, value: ArrayLike) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"constant{len(self.constants)}"))
        return self.constants[-1].name


def _model(config: dict[str, Any], weights: Weights) -> onnx.ModelProto:
    graph, width, heads = _Graph(), config["hidden_size"], config["num_attention_heads"]
    rotation = np.linalg.qr(np.random.default_rng(0).standard_normal((width, width)))[0].astype(np.float32)
    into_state = rotation - rotation.mean(axis=0)  # centres, then rotates

    def weight(name: str) -> Vector:
        return weights.rows(f"{name}.weight")

    def normalised(state: str, size: int, epsilon: float) -> list[str]:
        """The result, and the factor that each token was multiplied by."""
        ones = np.ones(size, np.float32)
        return graph.add_with_outputs(2, "SimplifiedLayerNormalization", state, ones, epsilon=epsilon)

    def linears(normed: str, matrix: Vector, parts: int) -> list[str]:
        """A product for each part is faster than one whose result is split."""
        return [graph.linear(normed, part) for part in np.split(matrix @ rotation, parts)]

    def rotary_tables(theta: float) -> list[str]:
        angles = np.outer(range(MAX_TOKENS), theta ** -np.linspace(0, 1, width // heads // 2, endpoint=False))
        return [graph.constant(wave(angles).astype(np.float32)) for wave in (np.cos, np.sin)]

    # A token attends only to its own text, and in most layers only to nearby tokens.
    distances = np.abs(np.subtract.outer(range(MAX_TOKENS), range(MAX_TOKENS)))
    window = np.where(distances <= config["local_attention"] // 2, 0, HIDDEN).astype(np.float32)
    nearby = graph.add("Add", "mask", graph.add("Slice", window, [0, 0], graph.add("Shape", "mask", start=2)))
    global_tables, local_tables = (
        rotary_tables(config[f"{kind}_rope_theta"]) for kind in ("global", "local")
    )

    epsilon = config["norm_eps"]
    embedded = graph.add("LayerNormalization", "tokens", weight("embeddings.norm"), epsilon=epsilon)
    state = graph.add("MatMul", embedded, into_state)
    for number in range(config["num_hidden_layers"]):
        layer, is_local = f"layers.{number}", number % config["global_attn_every_n_layers"]
        projection = weight(f"{layer}.attn.Wqkv")
        if number:
            normed = normalised(state, width, epsilon)[0]
            projection *= weight(f"{layer}.attn_norm")
        else:  # it has no norm, so it gets back the mean that centring took
            mean = graph.add("MatMul", embedded, np.full((width, 1), 1 / width, np.float32))
            normed = graph.add("Add", state, graph.add("Mul", mean, rotation.sum(axis=0)))
        query, key, value = linears(normed, projection, 3)
        tables, mask = (local_tables, nearby) if is_local else (global_tables, "mask")
        query, key = (
            graph.add("RotaryEmbedding", each, [0], *tables, domain=_FUSED) for each in (query, key)
        )
        attended = graph.add(
            "MultiHeadAttention", query, key, value, "", "", mask, num_heads=heads, domain=_FUSED
        )
        if number == config["num_hidden_layers"] - 1:  # from here on only each text's first token matters
            state, attended = (graph.add("Gather", each, "firsts", axis=1) for each in (state, attended))
        state = graph.add("Add", state, graph.linear(attended, into_state.T @ weight(f"{layer}.attn.Wo")))

        normed = normalised(state, width, epsilon)[0]
        inner, gate = linears(normed, weight(f"{layer}.mlp.Wi") * weight(f"{layer}.mlp_norm"), 2)
        active = graph.add("Mul", graph.add("QuickGelu", inner, alpha=1.0, domain=_FUSED), gate)  # SiLU
        active, factor = normalised(active, config["intermediate_size"], 1e-12)
        scaled = graph.linear(active, into_state.T @ weight(f"{layer}.mlp.Wo"))
        state = graph.add("Add", state, graph.add("Div", scaled, factor))
    vectors = graph.add("MatMul", state, rotation.T * weight("final_norm"))  # the caller normalises them

    inputs = [
        helper.make_tensor_value_info("tokens", TensorProto.FLOAT, [1, "length", width]),
        helper.make_tensor_value_info("mask", TensorProto.FLOAT, [1, 1, "length", "length"]),
        helper.make_tensor_value_info("firsts", TensorProto.INT64, ["texts"]),
    ]
    output = helper.make_tensor_value_info(vectors, TensorProto.FLOAT, [1, "texts", width])
    return helper.make_model(
        helper.make_graph(graph.nodes, "granite", inputs, [output], graph.constants),
        opset_imports=[helper.make_opsetid("", 18), helper.make_opsetid(_FUSED, 1)],
        ir_version=10,
    )


def _tokens(config: dict[str, Any], tokenizer: dict[str, Any]) -> dict[str, Any]:
    """A byte-level tokenizer spells unprintable bytes as the letters from U+0100 on; we want the bytes."""
    unprintable = [*range(33), *range(127, 161), 173]
    as_bytes = {256 + number: byte for number, byte in enumerate(unprintable)}
    ranks = tokenizer["model"]["vocab"]
    return {
        "pattern": tokenizer["pre_tokenizer"]["pretokenizers"][0]["pattern"]["Regex"],
        "vocabulary": [token.translate(as_bytes) for token in sorted(ranks, key=ranks.get)],
        "first": config["cls_token_id"],
        "last": config["sep_token_id"],
    }


def _convert(config_file: Path, tokenizer_file: Path, weights_file: Path, folder: Path) -> None:
    config, tokenizer = (json.loads(path.read_bytes()) for path in (config_file, tokenizer_file))
    kind = config.get("model_type"), config.get("hidden_activation"), tokenizer["model"].get("ignore_merges")
    if kind != ("modernbert", "silu", True):
        sys.exit(
            "it is not built like granite-embedding-97m-multilingual-r2; use onnx: or sentence-transformers:"
        )
    with (folder / TOKENS).open("w") as tokens, (folder / GRAPH).open("wb") as graph:
        json.dump(_tokens(config, tokenizer), tokens)
        graph.write(_model(config, Weights(weights_file)).SerializeToString())
        for file in (tokens, graph):  # or a power cut could leave the cache with half a file
            file.flush()
            os.fsync(file.fileno())


if __name__ == "__main__":
    _convert(*map(Path, sys.argv[1:]))

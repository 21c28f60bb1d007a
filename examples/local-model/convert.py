"""Convert a SmolLM2 checkpoint to an unquantised GGUF file, without torch.

Usage: convert.py CHECKPOINT_DIR OUTPUT.gguf

Handles what SmolLM2 ships and no more: the Llama architecture, one
model.safetensors of bfloat16 tensors, and its byte-level BPE tokenizer.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

# numpy has no bfloat16, so weights travel as their raw 16 bits.
Bits = NDArray[np.uint16]


def read_tensors(path: Path) -> Iterator[tuple[str, Bits]]:
    """Yield the tensors of a safetensors file as memory-mapped arrays."""
    with path.open("rb") as file:
        header_size = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(header_size))
    header.pop("__metadata__", None)
    data = np.memmap(path, dtype=np.uint8, mode="r", offset=8 + header_size)
    for name, entry in header.items():
        if entry["dtype"] != "BF16":
            sys.exit(f"{path}: {name} is {entry['dtype']}, expected BF16")
        start, end = entry["data_offsets"]
        yield name, data[start:end].view(np.uint16).reshape(entry["shape"])


def interleave_halves(weight: Bits, heads: int) -> Bits:
    """Reorder the rows of a query or key projection for llama.cpp.

    Within a head of n rows, the checkpoint's rotary embedding pairs row i with
    row i + n/2, whereas llama.cpp pairs neighbouring rows.
    """
    first, second = np.split(weight.reshape(heads, -1, weight.shape[1]), 2, axis=1)
    return np.stack([first, second], axis=2).reshape(weight.shape)


def add_hyperparameters(out: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    out.add_vocab_size(config["vocab_size"])
    out.add_context_length(config["max_position_embeddings"])
    out.add_block_count(config["num_hidden_layers"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(config["num_attention_heads"])
    out.add_head_count_kv(config["num_key_value_heads"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_rope_freq_base(config["rope_theta"])
    out.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def add_tokenizer(out: gguf.GGUFWriter, source: Path) -> None:
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    settings = json.loads((source / "tokenizer_config.json").read_bytes())
    ids: dict[str, int] = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.__getitem__)
    special = {t["content"] for t in tokenizer["added_tokens"] if t["special"]}

    out.add_tokenizer_model("gpt2")  # llama.cpp's name for byte-level BPE
    out.add_tokenizer_pre("smollm")  # which also splits numbers into digits
    out.add_token_list(tokens)
    kind = gguf.TokenType
    out.add_token_types([kind.CONTROL if t in special else kind.NORMAL for t in tokens])
    out.add_token_merges(tokenizer["model"]["merges"])
    out.add_bos_token_id(ids[settings["bos_token"]])
    out.add_eos_token_id(ids[settings["eos_token"]])
    out.add_unk_token_id(ids[settings["unk_token"]])
    out.add_pad_token_id(ids[settings["pad_token"]])
    out.add_add_bos_token(False)  # the chat template writes it
    out.add_chat_template(settings["chat_template"])


def add_weights(out: gguf.GGUFWriter, source: Path, config: dict[str, Any]) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, bits in read_tensors(source / "model.safetensors"):
        target = names.get_name(name, try_suffixes=(".weight",))
        if target is None:
            sys.exit(f"{source}: unknown tensor {name}")
        if name.endswith("q_proj.weight"):
            bits = interleave_halves(bits, config["num_attention_heads"])
        elif name.endswith("k_proj.weight"):
            bits = interleave_halves(bits, config["num_key_value_heads"])
        if bits.ndim == 1:
            # Norm weights must be float32, of which bfloat16 is the top half.
            out.add_tensor(target, (bits.astype(np.uint32) << 16).view(np.float32))
        else:
            out.add_tensor(target, bits, raw_dtype=gguf.GGMLQuantizationType.BF16)


def convert(source: Path, output: Path) -> None:
    config = json.loads((source / "config.json").read_bytes())
    if config["model_type"] != "llama" or config.get("rope_scaling"):
        sys.exit(f"{source}: expected a Llama model without RoPE scaling")
    out = gguf.GGUFWriter(output, "llama")
    out.add_name(source.name)
    out.add_file_type(gguf.LlamaFileType.MOSTLY_BF16)
    add_hyperparameters(out, config)
    add_tokenizer(out, source)
    add_weights(out, source, config)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    convert(Path(sys.argv[1]), Path(sys.argv[2]))

#!/usr/bin/env bash
# Serves SmolLM2-1.7B-Instruct, with function tools, at http://127.0.0.1:$PORT/v1.
# The first run fills $MODEL_DIR. It needs python3, about 10 GB of disk, and either
# llama.cpp on PATH or micromamba. Arguments are passed on to llama-server.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
dir=${MODEL_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/longhaul-real-model}
mkdir -p "$dir"
dir=$(cd "$dir" && pwd)
model=$dir/smollm2-1.7b-instruct-q8_0.gguf

PATH=$dir/llama/bin:$PATH
if ! command -v llama-server >/dev/null; then
  # Pinned because the way tool calls are parsed differs between builds.
  micromamba create -y -p "$dir/llama" --override-channels -c conda-forge 'llama.cpp=9222=cpu*'
fi

if [[ ! -f $model ]]; then
  build=$dir/build
  python3 -m venv "$build/venv"
  "$build/venv/bin/pip" install -q gguf==0.19.0 huggingface_hub safetensors ml_dtypes
  # conda-forge's llama.cpp has no conversion script, and a plain Llama needs little of one.
  "$build/venv/bin/python" - "$build" <<'PY'
import json, sys
from pathlib import Path
import gguf, huggingface_hub, safetensors
import ml_dtypes  # Lets NumPy read bfloat16.

build = Path(sys.argv[1])
src = build / "weights"
for file in ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"):
    huggingface_hub.hf_hub_download("HuggingFaceTB/SmolLM2-1.7B-Instruct", file, local_dir=src)
config = json.loads((src / "config.json").read_bytes())
tokenizer = json.loads((src / "tokenizer.json").read_bytes())
heads, layers = config["num_attention_heads"], config["num_hidden_layers"]

out = gguf.GGUFWriter(build / "f16.gguf", "llama")
out.add_block_count(layers)
out.add_head_count(heads)
out.add_context_length(config["max_position_embeddings"])
out.add_embedding_length(config["hidden_size"])
out.add_feed_forward_length(config["intermediate_size"])
out.add_rope_freq_base(config["rope_theta"])
out.add_layer_norm_rms_eps(config["rms_norm_eps"])

vocab = tokenizer["model"]["vocab"]
tokens = sorted(vocab, key=vocab.get)
control = {t["content"] for t in tokenizer["added_tokens"] if t["special"]}
out.add_tokenizer_model("gpt2")
out.add_tokenizer_pre("smollm")
out.add_token_list(tokens)
out.add_token_types([gguf.TokenType.CONTROL if t in control else gguf.TokenType.NORMAL for t in tokens])
gguf.SpecialVocab(src, load_merges=True).add_to_gguf(out)

names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
with safetensors.safe_open(src / "model.safetensors", "np") as weights:
    for name in weights.keys():
        w = weights.get_tensor(name)
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp's RoPE pairs adjacent rows; these weights pair the two halves of a head.
            w = w.reshape(heads, 2, -1, w.shape[1]).swapaxes(1, 2).reshape(w.shape)
        out.add_tensor(names.get_name(name, [".weight"]), w.astype("float32" if w.ndim == 1 else "float16"))
out.write_header_to_file()
out.write_kv_data_to_file()
out.write_tensors_to_file()
out.close()
PY
  # conda-forge's x86 build has no AVX2, and without it Q8_0 generates three times as fast as Q4.
  llama-quantize "$build/f16.gguf" "$build/quantized.gguf" Q8_0
  # Moved last so that an interrupted run leaves nothing that looks finished.
  mv "$build/quantized.gguf" "$model"
  rm -r "$build"
fi

# The model's own chat template drops tools. One slot keeps the whole context,
# and its prompt cache, for one conversation.
exec llama-server --model "$model" --alias smollm2 --host 127.0.0.1 --port "${PORT:-8089}" \
  --ctx-size 8192 --parallel 1 --jinja --chat-template-file "$here/template.jinja" "$@"

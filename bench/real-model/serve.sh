#!/usr/bin/env bash
# Serves SmolLM3-3B as "smollm3" at http://127.0.0.1:${PORT:-8089}/v1. Arguments are passed on to llama-server.
# SLOTS is how many requests it serves at once.
# It needs llama.cpp on PATH, best compiled for this processor. The first run fills $MODEL_DIR, for which it needs
# python3 and 15 GB of disk.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
dir=${MODEL_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/longhaul-real-model}
model=$dir/smollm3-3b-q4_0.gguf

if [ ! -f "$model" ]; then
  build=$dir/build
  python3 -m venv "$build/venv"
  "$build/venv/bin/pip" install --quiet gguf==0.19.0 huggingface_hub safetensors ml_dtypes
  "$build/venv/bin/python" "$here/convert.py" "$build/weights" "$build/f16.gguf"
  llama-quantize "$build/f16.gguf" "$build/quantized.gguf" Q4_0
  # Moved last, so that an interrupted run leaves nothing that looks finished.
  mv "$build/quantized.gguf" "$model"
  rm -r "$build"
fi

# The sampling is what the model's makers recommend.
exec llama-server --model "$model" --alias smollm3 --host 127.0.0.1 --port "${PORT:-8089}" --temp 0.6 --top-p 0.95 \
  --parallel "${SLOTS:-1}" --ctx-size $((8192 * ${SLOTS:-1})) --jinja --chat-template-file "$here/template.jinja" "$@"

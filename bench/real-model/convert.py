"""Writes SmolLM3-3B as GGUF, as packaged builds of llama.cpp lack a converter. Usage: convert.py WEIGHTS OUT"""
import json
import sys
from pathlib import Path

import gguf
import huggingface_hub
import ml_dtypes  # noqa: F401. It lets NumPy read bfloat16.
import safetensors

source = Path(sys.argv[1])
shards = [f"model-0000{number}-of-00002.safetensors" for number in (1, 2)]
for file in ("config.json", "tokenizer.json", "tokenizer_config.json", *shards):
    huggingface_hub.hf_hub_download("HuggingFaceTB/SmolLM3-3B", file, local_dir=source)
config = json.loads((source / "config.json").read_bytes())
tokenizer = json.loads((source / "tokenizer.json").read_bytes())
heads = {"q_proj.weight": config["num_attention_heads"], "k_proj.weight": config["num_key_value_heads"]}

out = gguf.GGUFWriter(sys.argv[2], "smollm3")
out.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
out.add_block_count(config["num_hidden_layers"])
out.add_head_count(config["num_attention_heads"])
out.add_head_count_kv(config["num_key_value_heads"])
out.add_context_length(config["max_position_embeddings"])
out.add_embedding_length(config["hidden_size"])
out.add_feed_forward_length(config["intermediate_size"])
out.add_rope_freq_base(config["rope_theta"])
out.add_layer_norm_rms_eps(config["rms_norm_eps"])

vocab = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
kinds = {
    token["content"]: gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
    for token in tokenizer["added_tokens"]
}
tokens = sorted(vocab, key=vocab.get)
out.add_tokenizer_model("gpt2")
out.add_tokenizer_pre("smaug-bpe")
out.add_token_list(tokens)
out.add_token_types([kinds.get(token, gguf.TokenType.NORMAL) for token in tokens])
special = gguf.SpecialVocab(source, load_merges=True)
special.chat_template = None
special.add_to_gguf(out)

names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.SMOLLM3, config["num_hidden_layers"])
for shard in shards:
    with safetensors.safe_open(source / shard, "np") as weights:
        for name in weights.keys():
            tensor = weights.get_tensor(name)
            if count := heads.get(name.split("self_attn.")[-1]):
                # GGUF's rotary embedding pairs adjacent rows. These weights pair the two halves of a head.
                tensor = tensor.reshape(count, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
            out.add_tensor(names.get_name(name, [".weight"]), tensor.astype("float32" if tensor.ndim == 1 else "float16"))
out.write_header_to_file()
out.write_kv_data_to_file()
out.write_tensors_to_file()
out.close()

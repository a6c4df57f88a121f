"""Serves all-MiniLM-L6-v2 (by Sentence Transformers, Apache 2.0) as an OpenAI-compatible /embeddings, on loopback.

Needs: pip install onnxruntime "tokenizers<0.23" huggingface_hub numpy
Prints its address, and exits when its input closes.
"""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

MODEL = "Xenova/all-MiniLM-L6-v2"
PADDING = 0
tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
session = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))


def embed(text):
    ids = numpy.array([[token for token in tokenizer.encode(text).ids if token != PADDING]], dtype=numpy.int64)
    inputs = {"input_ids": ids, "attention_mask": numpy.ones_like(ids), "token_type_ids": numpy.zeros_like(ids)}
    return session.run(None, inputs)[0][0].mean(axis=0).tolist()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        texts = json.loads(self.rfile.read(int(self.headers["content-length"])))["input"]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"data": [{"index": i, "embedding": embed(t)} for i, t in enumerate(texts)]}).encode())

    def log_message(self, *_):
        pass


server = HTTPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(f"http://127.0.0.1:{server.server_port}", flush=True)
sys.stdin.read()

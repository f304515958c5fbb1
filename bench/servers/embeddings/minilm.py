"""Serves all-MiniLM-L6-v2 on loopback as OpenAI's embeddings API, and keeps its vectors in the file `CACHE`."""

import json
import os
import sqlite3
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer, Truncation

# The ONNX copy of sentence-transformers/all-MiniLM-L6-v2, which reads 256 tokens and takes their mean.
REPOSITORY = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 256

settings = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
settings.padding = None
settings.truncation = Truncation(max_length=MAX_TOKENS)
tokenizer = settings.compile()
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
model = onnxruntime.InferenceSession(hf_hub_download(REPOSITORY, "onnx/model.onnx"), options)
cache = sqlite3.connect(os.environ["CACHE"])
cache.execute("CREATE TABLE IF NOT EXISTS vectors (text TEXT PRIMARY KEY, vector TEXT)")


def vector_json(text: str) -> str:
    if row := cache.execute("SELECT vector FROM vectors WHERE text = ?", [text]).fetchone():
        return str(row[0])
    tokens = numpy.array([tokenizer.encode(text).ids], dtype=numpy.int64)
    inputs = {"input_ids": tokens, "attention_mask": numpy.ones_like(tokens), "token_type_ids": tokens * 0}
    mean = model.run(None, inputs)[0][0].mean(axis=0)
    vector = json.dumps([round(number, 7) for number in mean.tolist()])
    cache.execute("INSERT INTO vectors VALUES (?, ?)", [text, vector])
    return vector


class Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_POST(self) -> None:
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        with cache:
            data = [f'{{"index":{index},"embedding":{vector_json(text)}}}' for index, text in enumerate(texts)]
        body = f'{{"data":[{",".join(data)}]}}'.encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()

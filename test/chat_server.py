"""An OpenAI-compatible server on loopback that misbehaves on request.

It answers from each request's schema, or passes the request on to a real server, which `RANA_TEST_LLM` names.
"""

import json
import os
import threading
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

UPSTREAM = os.environ.get("RANA_TEST_LLM")


def example(schema, root, word):
    if "$ref" in schema:
        return example(root["$defs"][schema["$ref"].rpartition("/")[2]], root, word)
    if "enum" in schema or "const" in schema:
        return schema.get("enum", [schema.get("const")])[-1]
    if schema["type"] == "object":
        return {name: example(part, root, word) for name, part in schema["properties"].items()}
    return [example(schema["items"], root, word)] if schema["type"] == "array" else schema["type"] == "boolean" or word


class ChatServer(ThreadingHTTPServer):
    """`trouble` gives what happens to the nth request: None, a status, seconds of silence, or the words to say."""

    def __init__(self, trouble=lambda number: None, word="kettle", upstream=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.trouble = trouble
        self.word = word
        self.upstream = upstream
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.answered, self.keys = [], [], set()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        pass  # A client was killed, or gave up.


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        server.requests.append(request := json.loads(body))
        server.keys.add(self.headers["Authorization"])
        trouble, schema = server.trouble(len(server.requests)), request["response_format"]["json_schema"]["schema"]
        if isinstance(trouble, float):
            return time.sleep(trouble)
        said = trouble if isinstance(trouble, str) else json.dumps(example(schema, schema, server.word))
        usage = {"prompt_tokens": 10, "completion_tokens": 2}
        answer = json.dumps({"choices": [{"message": {"content": said}}], "usage": usage}).encode()
        if trouble is None and server.upstream:
            passed = urllib.request.Request(
                f"{server.upstream}/chat/completions", body, {"Content-Type": "application/json"}
            )
            answer = urllib.request.urlopen(passed).read()
        self.send_response(trouble if isinstance(trouble, int) else 200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After", "0.01")
        self.end_headers()
        self.wfile.write(answer)
        if trouble is None:
            server.answered.append(body)

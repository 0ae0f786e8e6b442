"""A scripted model on loopback, in the protocols of the three coding tools. It is no real model.

In each conversation it has the tool write a file, then run a program, and then it signs off.
"""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FRESH, CACHED, OUTPUT = 1000, 4000, 200
"""The tokens that each reply reports."""
NOTE = "written by the tool\n"
PROGRAM = (
    "python3 -c \"p = 'state/x.txt'; x = int(open(p).read()); open(p, 'w').write(str(x + 1))\""
)
LAST_WORDS = "Done.\n\nTitle: Add one\nReasoning: Higher is better."


def messages(request, path):
    """Anthropic's, as Claude Code speaks it."""
    text = json.dumps(request["messages"])
    folder = re.search(r"working directory: ([^\s\\]+)", json.dumps(request))
    steps = [
        ("Write", {"file_path": f"{folder and folder[1]}/state/note{{n}}.txt", "content": NOTE}),
        ("Bash", {"command": PROGRAM}),
    ]
    step = text.count('"tool_result"')
    if step < len(steps) and request.get("tools"):
        block = {"type": "tool_use", "id": f"toolu_{step}", "name": steps[step][0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": numbered(steps[step][1], text)}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": LAST_WORDS}
    usage = {"input_tokens": FRESH, "cache_read_input_tokens": CACHED, "output_tokens": 1}
    start = {"id": f"msg_{step}", "type": "message", "role": "assistant", "content": []}
    reason = "tool_use" if block["type"] == "tool_use" else "end_turn"
    yield {"type": "message_start", "message": {**start, "model": request["model"], "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    end = {"delta": {"stop_reason": reason}, "usage": {"output_tokens": OUTPUT}}
    yield {"type": "message_delta", **end}
    yield {"type": "message_stop"}


def responses(request, path):
    """OpenAI's, as Codex speaks it."""
    text = json.dumps(request["input"])
    patch = f"*** Begin Patch\n*** Add File: state/note{{n}}.txt\n+{NOTE}*** End Patch\n"
    steps = [f"apply_patch <<'END'\n{patch}END", PROGRAM]
    step = text.count('"function_call_output"')
    if step < len(steps):
        item = {"type": "function_call", "call_id": f"call_{step}", "name": "exec_command"}
        item["arguments"] = numbered({"cmd": steps[step], "login": False}, text)
    else:
        content = [{"type": "output_text", "text": LAST_WORDS}]
        item = {"type": "message", "id": "msg_0", "role": "assistant", "content": content}
    usage = {
        "input_tokens": FRESH + CACHED,
        "input_tokens_details": {"cached_tokens": CACHED},
        "output_tokens": OUTPUT,
        "output_tokens_details": {"reasoning_tokens": OUTPUT // 2},
        "total_tokens": FRESH + CACHED + OUTPUT,
    }
    yield {"type": "response.created", "response": {"id": f"resp_{step}"}}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": f"resp_{step}", "usage": usage}}


def generate_content(request, path):
    """Google's, as Gemini CLI speaks it."""
    text = json.dumps(request["contents"])
    steps = [
        ("write_file", {"file_path": "state/note{n}.txt", "content": NOTE}),
        ("run_shell_command", {"command": PROGRAM}),
    ]
    step, part = text.count('"functionResponse"'), {"text": LAST_WORDS}
    if step < len(steps) and request.get("tools"):
        arguments = json.loads(numbered(steps[step][1], text))
        part = {"functionCall": {"name": steps[step][0], "args": arguments}}
    usage = {
        "promptTokenCount": FRESH + CACHED,
        "cachedContentTokenCount": CACHED,
        "candidatesTokenCount": OUTPUT // 2,
        "thoughtsTokenCount": OUTPUT // 2,
        "totalTokenCount": FRESH + CACHED + OUTPUT,
    }
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    yield {"candidates": [candidate], "usageMetadata": usage}


def numbered(arguments, conversation):
    """The number of the attempt comes from the brief, which proves that the brief arrived."""
    attempt = re.search(r"This is attempt (\d+)", conversation)
    return json.dumps(arguments).replace("{n}", attempt[1] if attempt else "")


PROTOCOLS = {"/messages": messages, "/responses": responses, "enerateContent": generate_content}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = self.path.partition("?")[0]
        answer = next((speak for end, speak in PROTOCOLS.items() if path.endswith(end)), None)
        if answer is None:
            return self.send_error(404)
        self.server.requests.append(request := json.loads(body))
        events = list(answer(request, path))
        is_streamed = not path.endswith(":generateContent")
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if is_streamed else "application/json")
        self.end_headers()
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            data = json.dumps(event)
            self.wfile.write((f"{name}data: {data}\n\n" if is_streamed else data).encode())
        return None

    def log_message(self, *_):
        pass


def serve():
    """The server, with its `url` and the `requests` that it has answered."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.url, server.requests = f"http://127.0.0.1:{server.server_port}", []
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server

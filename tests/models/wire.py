"""Scripted replies in each protocol, whole or streamed, as the SDKs' types describe them.

Each reports 700 tokens in, of which 400 were cached, and 300 out, of which 100 were reasoning.
"""

import json

ARGUMENTS = {"a": 2, "b": 3}


def halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def chat(request, text, tool=False):
    head = {"id": "c", "created": 0, "model": "m"}
    usage = {
        "prompt_tokens": 700,
        "completion_tokens": 300,
        "total_tokens": 1000,
        "prompt_tokens_details": {"cached_tokens": 400},
        "completion_tokens_details": {"reasoning_tokens": 100},
    }
    finish, arguments = "tool_calls" if tool else "stop", json.dumps(ARGUMENTS)
    call = {"id": "t", "type": "function", "function": {"name": "add", "arguments": arguments}}
    if not request.get("stream"):
        said = {"content": None, "tool_calls": [call]} if tool else {"content": text}
        choice = {"index": 0, "message": {"role": "assistant", **said}, "finish_reason": finish}
        return 200, {**head, "object": "chat.completion", "choices": [choice], "usage": usage}, {}
    calls = [{**call, "function": {"name": "add", "arguments": ""}}]
    calls += [{"function": {"arguments": half}} for half in halves(arguments)]
    deltas = [{"tool_calls": [{"index": 0, **piece}]} for piece in calls]
    deltas = deltas if tool else [{"content": half} for half in halves(text)]
    parts = [{"choices": [{"index": 0, "delta": d}]} for d in [{"role": "assistant"}, *deltas]]
    parts += [{"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]}]
    parts += [{"choices": [], "usage": usage}]
    chunks = [{**head, "object": "chat.completion.chunk", **part} for part in parts]
    return 200, iter([*chunks, b"data: [DONE]\n\n"]), {}


def responses(request, text, tool=False):
    part = {"type": "output_text", "text": text, "annotations": []}
    said = {"type": "message", "role": "assistant", "content": [part]}
    arguments = json.dumps(ARGUMENTS)
    call = {"type": "function_call", "call_id": "t", "name": "add", "arguments": arguments}
    item = {"id": "stored", "status": "completed", **(call if tool else said)}
    usage = {
        "input_tokens": 700,
        "output_tokens": 300,
        "total_tokens": 1000,
        "input_tokens_details": {"cached_tokens": 400},
        "output_tokens_details": {"reasoning_tokens": 100},
    }
    head = {"id": "r", "object": "response", "created_at": 0, "model": "m"}
    body = {**head, "status": "completed", "output": [item], "usage": usage}
    if not request.get("stream"):
        return 200, body, {}
    place = {"output_index": 0, "content_index": 0, "item_id": "stored"}
    texts = [("content_part.added", {"part": {**part, "text": ""}})]
    texts += [("output_text.delta", {"delta": half, "logprobs": []}) for half in halves(text)]
    events = [
        ("created", {"response": {**head, "status": "in_progress", "output": []}}),
        ("output_item.added", {"item": item if tool else {**item, "content": []}}),
        *([] if tool else texts),
        ("output_item.done", {"item": item}),
        ("completed", {"response": body}),
    ]
    numbered = [{"sequence_number": n, **place, **event} for n, (_, event) in enumerate(events)]
    kinds = [f"response.{kind}" for kind, _ in events]
    return 200, iter([{"type": k, **e} for k, e in zip(kinds, numbered, strict=True)]), {}


def messages(request, text, tool=False):
    head = {"id": "a", "type": "message", "role": "assistant", "model": "m"}
    usage = {"input_tokens": 300, "cache_read_input_tokens": 400, "output_tokens": 1}
    output = {"output_tokens": 300, "output_tokens_details": {"thinking_tokens": 100}}
    call = {"type": "tool_use", "id": "t", "name": "add", "input": ARGUMENTS}
    ending = {"stop_reason": "tool_use" if tool else "end_turn", "stop_sequence": None}
    if not request.get("stream"):
        content = [call if tool else {"type": "text", "text": text}]
        return 200, {**head, **ending, "content": content, "usage": usage | output}, {}
    start = {**call, "input": {}} if tool else {"type": "text", "text": ""}
    kind, field = ("input_json_delta", "partial_json") if tool else ("text_delta", "text")
    deltas = [{"type": kind, field: h} for h in halves(json.dumps(ARGUMENTS) if tool else text)]
    events = [
        {"type": "message_start", "message": {**head, "content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": start},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": ending, "usage": output},
        {"type": "message_stop"},
    ]
    return 200, iter(events), {}


WIRE = {"chat": chat, "responses": responses, "messages": messages}


def adding(server):
    """A script that asks for the tool `add`, and then says its result, in any protocol."""

    def step(request):
        is_messages = "input_schema" in json.dumps(request)
        reply = responses if "input" in request else messages if is_messages else chat
        return reply(request, "It is 5.", tool="five" not in json.dumps(request))

    server.script = [step]
    return server

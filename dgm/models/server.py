"""Sends one request to an OpenAI-compatible server. Only this file ever holds the key."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from email.utils import parsedate_to_datetime
from typing import Any

import openai

from dgm.errors import InputError
from dgm.models.answers import Answer, estimate_tokens, read_answer
from dgm.settings.mutators import Endpoint

DEFAULT_KEY = "OPENAI_API_KEY"
TIMEOUT = 600.0


class OpenAIServer:
    def __init__(self, endpoint: Endpoint) -> None:
        variable = endpoint.api_key_env or DEFAULT_KEY
        self._key = os.environ.get(variable, "").strip()
        url = endpoint.base_url or os.environ.get("OPENAI_BASE_URL")
        if not self._key and (endpoint.api_key_env or not url):
            local = "" if url else "; for a local server, give --base-url"
            raise InputError(f"{variable} is not set; export the key for {endpoint.model}{local}")
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"{variable} holds characters that cannot be part of a key")
        self._timeout = endpoint.request_timeout or TIMEOUT
        self._client = openai.OpenAI(
            api_key=self._key or "none", base_url=url, timeout=self._timeout, max_retries=0
        )

    def __call__(self, request: Mapping[str, Any]) -> Answer:
        rest = {name: value for name, value in request.items() if name not in ("model", "messages")}
        try:
            response = self._client.chat.completions.with_raw_response.create(
                model=request["model"], messages=request["messages"], extra_body=rest
            ).http_response
        except openai.APIStatusError as error:
            response = error.response
        except openai.APITimeoutError:
            # The server may well bill for it.
            late = f"no answer within {self._timeout:g} s (request_timeout)"
            return Answer(0, error=late, input_tokens=estimate_tokens(request))
        except openai.APIConnectionError as error:
            cause = self._redacted(str(error.__cause__ or error))
            return Answer(0, error=f"cannot reach {self._client.base_url}: {cause}")
        answer = read_answer(response.status_code, self._redacted(response.text), request)
        return replace(answer, wait=_requested_wait(response.headers))

    def _redacted(self, text: str) -> str:
        """A placeholder such as `ollama` is no secret, and may be a word of the reply."""
        return text.replace(self._key, "[key]") if len(self._key) > 8 else text


def _requested_wait(headers: Mapping[str, str]) -> float | None:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return None

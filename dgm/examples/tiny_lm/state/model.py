"""A small transformer over bytes."""

import time
from typing import Any

import torch  # type: ignore[import-not-found, unused-ignore]

WIDTH = 64
LAYERS = 2
CONTEXT = 32
BATCH = 32
RATE = 0.003

HEADS = 4
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
parts = torch.nn.ModuleDict()


def prepare() -> None:
    """Called before the clock starts, with no data, so that PyTorch can finish loading."""
    torch.optim.AdamW([torch.zeros(1, device=DEVICE, requires_grad=True)]).step()


def train(text: list[int], seconds: float, seed: int) -> None:
    end = time.monotonic() + seconds
    torch.manual_seed(seed)
    width = max(1, WIDTH // HEADS) * HEADS
    parts["byte"] = torch.nn.Embedding(256, width)
    parts["place"] = torch.nn.Embedding(CONTEXT, width)
    parts["layers"] = torch.nn.ModuleList(
        torch.nn.TransformerEncoderLayer(
            width, HEADS, 4 * width, dropout=0, batch_first=True, norm_first=True
        )
        for _ in range(LAYERS)
    )
    parts["head"] = torch.nn.Sequential(torch.nn.LayerNorm(width), torch.nn.Linear(width, 256))
    optimizer = torch.optim.AdamW(parts.to(DEVICE).parameters())
    windows = torch.tensor(text, device=DEVICE).unfold(0, CONTEXT + 1, 1)
    while (left := end - time.monotonic()) > 0:
        optimizer.param_groups[0]["lr"] = RATE * min(1, 2 * left / seconds)
        batch = windows[torch.randint(len(windows), (BATCH,))]
        loss = torch.nn.functional.cross_entropy(logits(batch[:, :-1]).mT, batch[:, 1:])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()


def predict(contexts: list[list[int]]) -> Any:
    with torch.no_grad():
        return logits(torch.tensor(contexts, device=DEVICE)[:, -CONTEXT:])[:, -1]


def logits(batch: Any) -> Any:
    length = batch.shape[1]
    mask = torch.nn.Transformer.generate_square_subsequent_mask(length, device=DEVICE)
    state = parts["byte"](batch) + parts["place"](torch.arange(length, device=DEVICE))
    for layer in parts["layers"]:
        state = layer(state, mask, is_causal=True)
    return parts["head"](state)

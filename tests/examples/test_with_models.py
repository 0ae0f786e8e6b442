"""The examples that need a model, against a scripted server."""

import shutil

import pytest

import dgm
from dgm.examples import EXAMPLES
from tests.support import evaluate, rows


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ("pass", None),
        ("rows[0][0] -= 2e-12", "circle 0 crosses a wall"),
        ("rows[7][2] += 3e-12", "overlap"),
        ("rows[0][2] = -1", "no positive radius"),
        ("rows.pop()", "expected 26"),
        ("rows[0][2] = True", "three finite numbers"),
        ("rows = [[float('nan')] * 2 + [2.637 / 26]] * 26", "finite numbers"),
    ],
)
def test_the_circle_checker_allows_no_slack(tmp_path, change, reason):
    shutil.copytree(EXAMPLES["circles"], tmp_path / "p")
    with (tmp_path / "p/state/packing.py").open("a") as file:
        file.write(f"rows = circles()\n{change}\ncircles = lambda: rows\n")
    outcome = evaluate(tmp_path / "p").outcome
    assert reason in outcome.reason if reason else outcome.score.value == pytest.approx(26 / 12)


def test_the_essay_is_marked_by_weights_that_no_prompt_holds(serve):
    def answer(request):
        prompt = request["messages"][0]["content"]
        if "You are marking" not in prompt:
            return "```\nA hiker goes downhill first.\n```"
        return "Because.\n**Mark:** " + ("10" if "hiker" in prompt and "example" in prompt else "5")

    server = serve(answer)
    run = dgm.run(
        "essay", model="scripted", base_url=server.url, attempts=1, settings={"score.noisy": False}
    )
    assert [row["score"] for row in rows(run)] == [5, 7]
    assert not any("weight" in prompt.lower() for prompt in server.prompts)

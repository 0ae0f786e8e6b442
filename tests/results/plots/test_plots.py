import pytest
from matplotlib.figure import Figure

import dgm
from archive.records import Failure
from dgm.results.plots.files import drawings_of, write_plots
from dgm.results.run import history_of
from tests.engine import test_objectives as objectives
from tests.results.scripted import HOSTILE, Script, valley

pytestmark = pytest.mark.filterwarnings("error")

SIGNATURES = {"png": b"\x89PNG", "svg": b"<?xml", "pdf": b"%PDF"}
USUAL = ["lineage", "progress", "diversity", "behavior", "failures"]
USUAL += ["gain", "scores", "steps", "trials", "time"]


def drawn(run, kind):
    ax = Figure(layout="constrained").subplots()
    assert run.plot(kind, ax=ax) is ax
    ax.figure.draw_without_rendering()
    return ax


def places(ax, label):
    (marks,) = (collection for collection in ax.collections if collection.get_gid() == label)
    return sorted(map(tuple, marks.get_offsets().tolist()))


def test_the_tree_marks_each_kind_of_attempt_at_its_generation():
    ax = drawn(valley().run, "lineage")
    expected = {
        "winner (7)": [3],
        "stepping stone": [1, 2],
        "in the archive": [0],
        "evicted": [1],
        "failed": [2, 2],
        "duplicate": [2],
    }
    assert {label: [x for x, _ in places(ax, label)] for label in expected} == expected
    assert {text.get_text() for text in ax.get_legend().texts} == {*expected, "winner's path"}


@pytest.mark.parametrize(
    ("direction", "sign", "better"), [("maximize", 1, "higher"), ("minimize", -1, "lower")]
)
def test_progress_follows_the_best_and_says_which_way_is_better(direction, sign, better):
    ax = drawn(valley(direction=direction).run, "progress")
    steps = [[0, sign * 5], [1, sign * 6], [7, sign * 9], [7, sign * 9]]
    assert ax.lines[0].get_xydata().tolist() == steps
    assert places(ax, "stepping stone") == [(2, sign * 2), (5, sign * 4)]
    assert ax.get_ylabel() == f"score ({better} is better)"


def test_two_numbers_of_behavior_are_mapped_as_they_are():
    assert places(drawn(valley().run, "behavior"), "stepping stone") == [(0, 3), (1, 4)]


def test_without_behavior_similar_texts_lie_together():
    script = Script()
    for id_, text in enumerate(["a b c d e", "a b c d f", "p q r s t u v", "p q r s t u w"]):
        script.add(0 if id_ else (), -id_, {"x": text})
    ax = drawn(script.run, "behavior")
    ((seed, _),) = places(ax, "winner (0)")
    near, *far = sorted(abs(x - seed) for x, _ in places(ax, "in the archive"))
    assert 5 * near < min(far)
    assert ax.get_xlabel().startswith("content, component 1")


def test_failures_are_counted_by_stage():
    script = valley()
    script.add(7, Failure("mutate", "again"))
    ax = drawn(script.run, "failures")
    assert [label.get_text() for label in ax.get_yticklabels()] == ["mutate", "compile"]
    assert [text.get_text() for text in ax.texts] == ["2 (25%)", "1 (12.5%)"]


def only_a_seed():
    script = Script()
    script.add((), 0)
    return script.run


def stages_and_crossover():
    script = Script()
    script.add((), 90, behavior=(1,))
    script.add(0, 1, stage=2, behavior=(1, 2, 3))
    script.add(0, 80)
    script.add((2, 1), 2, stage=2, cases={"a": 1})
    script.add(3, Failure(HOSTILE[90:], HOSTILE))
    return script.run


def hostile_metric():
    name = "$\\frac{$ \x1b"
    return dgm.evolve(
        {"x": "0"},
        lambda files, rng: {"x": files["x"] + "0"},
        lambda files: {name: 1, "behavior": [len(files["x"])]},
        attempts=2,
        settings={"score.name": name},
    )


@pytest.mark.parametrize("make", [only_a_seed, stages_and_crossover, hostile_metric])
def test_every_plot_copes_with_an_odd_run(make):
    run = make()
    assert all(drawn(run, kind).get_xlabel() for kind in drawings_of(history_of(run)))


def test_a_run_with_no_score_yet_says_so():
    with pytest.raises(dgm.InputError, match="nothing to draw yet"):
        Script().run.plot()


@pytest.mark.parametrize("format", SIGNATURES)
def test_a_run_gives_the_same_file_each_time(tmp_path, format):
    run = valley().run
    (first,), (second,) = (
        write_plots(drawings_of(history_of(run)), tmp_path / f"{n}.{format}", None, None)
        for n in "ab"
    )
    assert first.read_bytes().startswith(SIGNATURES[format])
    assert first.read_bytes() == second.read_bytes()
    assert b"/Type3" not in first.read_bytes()


def test_a_folder_gets_every_plot_and_a_file_the_one_it_is_named_after(tmp_path):
    run = valley().run
    assert [
        path.stem
        for path in write_plots(drawings_of(history_of(run)), tmp_path / "all", None, "svg")
    ] == USUAL
    (one,) = write_plots(drawings_of(history_of(run)), tmp_path / "failures.svg", None, None)
    assert one.read_bytes() == (tmp_path / "all" / "failures.svg").read_bytes()


@pytest.mark.parametrize(
    ("name", "kind", "format", "message"),
    [
        ("a.png", "pie", None, "unknown plot 'pie'; use lineage, "),
        ("a.gif", None, None, "as 'gif'; use png, svg, pdf"),
        ("a.png", None, "pdf", "does not end in .pdf"),
    ],
)
def test_a_bad_request_is_explained_and_writes_nothing(tmp_path, name, kind, format, message):
    with pytest.raises(dgm.InputError, match=message):
        list(write_plots(drawings_of(history_of(valley().run)), tmp_path / name, kind, format))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("third", [{}, {"score.objectives.seconds": "minimize"}])
def test_the_front_is_drawn_where_it_is_and_a_given_variant_is_framed(third):
    run = objectives.evolve(more=third, attempts=9, start_from={"x": "[0.25, 0]"})
    marks = {
        each.get_gid(): each.get_offsets().tolist() for each in drawn(run, "front").collections
    }
    front = run.front()[["score", "size"]].to_numpy().tolist()
    assert set(map(tuple, marks["on the front"])) == set(map(tuple, front))
    assert marks["another seed"] == [[0.5, 0.25]]

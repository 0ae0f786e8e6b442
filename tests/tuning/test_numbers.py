"""Which numbers are found in each kind of file, and that nothing else changes."""

import ast
import json
import re
import tomllib
from textwrap import dedent

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from archive.tree import Tree
from dgm.tuning.numbers import MOST_NUMBERS, Numbers


def numbers_of(files, is_mutable=bool, blocks=True):
    tree = Tree().rewritten({name: dedent(text) for name, text in files.items()})
    return Numbers.of(tree, tree, is_mutable, blocks)


def likely(name, text):
    return [number.value for number in numbers_of({name: text}).each if number.promise > 0.3]


def test_python_gives_its_settings_and_not_its_indexes_seeds_or_texts():
    source = """
        "Version 3.5 of the solver."
        RATE, SIZE = 1e-3, 1_000  # was 0.7
        SEED = 42
        MASK = 0xFF
        def solve(x, shift=-0.25, *, tries=0, exact=True):
            total = 0
            for i in range(1, len(x)):
                total += 0.9 * x[i - 1] ** 2 + x[0].sum(axis=1)
            assert total < 77
            print(f"{total:.3f} {total * 100}", 5.5)
            return minimize(total, rng=default_rng(7), options={"maxiter": 300})
        def plot_it():
            show(alpha=0.45)
    """
    assert likely("a.py", source) == [1e-3, 1000, -0.25, 0, 0.9, 300]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '{"rate": -0.5, "name": "v 1.5", "sizes": [64], "seed": 3, "on": true}'),
        ("a.yaml", "rate: &r -0.5 # 9\nagain: *r\nname: '1.5'\nsizes:\n- 64\nday: 2020-01-02\n"),
        ("a.toml", 'rate = -0.5 # 9\nname = "1.5"\nday = 2020-01-02\n[b2]\nsizes = [64]\nh = 0x10'),
        ("a.c", '#define RATE -0.5f\n/* n = 9; */ char *s = "n = 1.5;";\nint n = 64, m = a[3];'),
        ("a.rs", "const RATE: f64 = -0.5; // 9.5\nlet n = 64usize; for i in 0..9 { t.0 }"),
        ("a.go", "package a\nconst Rate = -0.5\nfunc f() { n := 64; for i := 5; i < 9; i++ {} }"),
        ("a.js", "const o = { rate: -0.5, n: 64 }; let s = `n = 1.5;`, h = 0x10;"),
        ("params.txt", "Try 9 things first.\nrate = -0.5\nn: 64\nzip = 01234\n"),
        ("x.csv", "a,b\n-0.5,64\n"),
    ],
)
def test_other_files_give_their_numbers_by_their_syntax(name, text):
    assert likely(name, text) == [-0.5, 64]


def test_files_that_may_not_change_are_unknown_or_are_broken_give_none():
    files = dict.fromkeys(["fixed.py", "tests/a.py", "test_a.py", "a.md", "a.xyz"], "x = 5")
    files |= {"bad.py": "x = 5 +", "bad.yaml": "a: [5", "package.json": '{"a": 5}'}
    assert numbers_of(files, lambda path: path != "fixed.py").each == ()


def test_only_what_is_between_markers_is_taken_where_they_apply():
    files = {"a.py": "A = 3\n# EVOLVE-BLOCK-START\nB = 4\n# EVOLVE-BLOCK-END\nC = 5\n"}
    assert (numbers_of(files).values, numbers_of(files, blocks=False).values) == ((4,), (3, 4, 5))


@pytest.mark.parametrize(
    "comment",
    [
        *("# tune: 0.1..9", "#Tune:0.1 to 9", "# tune: [0.1, 9]", "# TUNE = 9 - 0.1"),
        *("# tune: 0.1-9", "# step size, tune: log 1e-1 ... 9", "# range: (0.1, 9)"),
    ],
)
def test_a_comment_gives_a_range_beside_the_number_or_above_it(comment):
    for text in (f"a = f(2, b=0.5)  {comment}\n", f"{comment}\na = f(2, b=0.5)\n"):
        ranges = {n.value: (n.low, n.high) for n in numbers_of({"a.py": text}).each}
        assert ranges == {0.5: (0.1, 9), 2: (-float("inf"), float("inf"))}


@pytest.mark.parametrize("comment", ["# tune: no", "// Tune: OFF", "# do not tune", "# pinned"])
def test_a_comment_pins_its_own_line_only(comment):
    name = "a.py" if "#" in comment else "a.js"
    assert numbers_of({name: f"A = 3 {comment}\nB = 4\n"}).values == (4,)


def test_a_range_with_a_point_makes_a_whole_number_real_and_a_bad_range_is_named():
    found = numbers_of({"a.py": "A = 1 # tune: 0.5..2\nB = 1 # tune: 1..5\nC = 3 # tune: big\n"})
    assert [number.is_whole for number in found.each] == [False, True]
    assert [fault.partition(":")[0] for fault in found.faults] == ["a.py, line 3"]


def test_of_many_numbers_the_most_promising_are_taken():
    text = "".join(f"f(a[{n}])\n" for n in range(3, 1000)) + "RATE = 0.5\n"
    found = numbers_of({"a.py": text})
    assert (len(found.each), found.values[-1]) == (MOST_NUMBERS, 0.5)


SAMPLES = {
    "a.py": '\ufeffs = "é€"; A = 0.50\r\nB=[-3,+2e3]\r\n\x0cC = 1.5**B[0]  # é\r\n',
    "a.json": '{"é": 0.50,"b" : [-3, 2E3]}',
    "a.yaml": "é: 0.50   # note\r\nb: [-3, 2e3]\r\n",
    "a.toml": '"é" = 0.50\nb = [ -3, 2e3 ]\n',
}
PARSERS = {
    "a.py": lambda text: ast.parse(text.encode()),
    "a.json": json.loads,
    "a.yaml": yaml.safe_load,
    "a.toml": tomllib.loads,
}


@given(st.lists(st.floats(-1e30, 1e30), min_size=20, max_size=20))
def test_any_values_are_read_back_parse_and_leave_other_text_alone(drawn):
    tree = Tree().rewritten(SAMPLES)
    found = Numbers.of(tree, tree, bool, True)
    assert len(found.each) == 14
    assert found.with_values(found.values).hash == tree.hash
    pairs = zip(found.each, drawn, strict=False)
    values = tuple(max(n.low, float(round(v)) if n.is_whole else v) for n, v in pairs)
    tuned = found.with_values(values)
    assert found.values_in(tuned) == values
    for name, text in tuned.texts().items():
        parsed = PARSERS[name](text)
        blank = lambda text: re.sub(r"[-+]?\d[\d.]*([eE][-+]?\d+)?", "N", text)
        assert blank(text) == blank(SAMPLES[name])
        if name != "a.py":
            assert (type(parsed["é"]), type(parsed["b"][0])) == (float, int)


@given(st.sampled_from([*SAMPLES, "a.c", "a.txt"]), st.text('ab01.-e =:#[]"\n\r,', max_size=40))
def test_no_text_makes_the_search_for_numbers_fail(name, text):
    tree = Tree().rewritten({name: text})
    found = Numbers.of(tree, tree, bool, True)
    assert [float(text[n.start : n.end]) for n in found.each] == list(found.values)

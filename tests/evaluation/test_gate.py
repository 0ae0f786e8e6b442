import dgm
from tests.support import rows, write_problem

SCORER = """
def score(variant):
    return {"score": variant.call("solve.f"), "size": len(variant.read("solve.py"))}
"""
EDITS = [
    ("echo 1 > state/fixed.txt", "scope", "fixed.txt"),
    ("echo 1 > context/data.txt", "scope", "context/data.txt"),
    ("mkdir scoring; echo 1 > scoring/score.py", "scope", "scoring/score.py"),
    ("echo 1 >> problem.yaml", "scope", "problem.yaml"),
    ("ln -s /etc/passwd state/lib/link", "scope", "leads out"),
    ("ln -s ../../scoring state/lib/link", "scope", "leads out"),
    ("mv state .moved; ln -s .moved state", "scope", "state"),
    ("mkfifo state/lib/pipe", "scope", "not a file"),
    ("truncate -s 900G state/lib/sparse", "scope", "gate.max_size"),
    ("cd state/lib; touch $(seq 30)", "scope", "gate.max_files"),
    ("mkdir -p state/lib/$(seq -s/ 100)", "scope", "nested too deeply"),
    ("echo 'def f(' > state/solve.py", "compile", "solve.py, line 1"),
    ("echo '{' > state/lib/a.json", "compile", "lib/a.json"),
    ("echo 'if' > state/lib/a.sh", "compile", "compile command"),
    ("echo 'import subprocess' >> state/solve.py", "safety", "subprocess"),
    ("echo 'raise ValueError(7)' >> state/solve.py", "smoke", "ValueError: 7"),
    (": > state/solve.py", "score", "has no attribute 'f'"),
    ("seq -f '# %g' 99 >> state/solve.py", "guard", "size is"),
    ("echo 'def f(): return 2' > state/solve.py", None, None),
]


def test_each_stage_rejects_with_its_reason_and_the_childs_own_code_is_scored(tmp_path):
    cases = "\n".join(f"{n}) {edit};;" for n, (edit, *_) in enumerate(EDITS, 1))
    files = {
        "state/solve.py": "def f(): return 1\n",
        "state/fixed.txt": "",
        "state/lib/a.sh": "true",
        "context/data.txt": "",
        ".gitignore": "scoring/\n",
        "smoke.py": "import state.solve",
    }
    gate = {
        "compile": "sh -n state/lib/a.sh",
        "smoke": "python smoke.py",
        "forbid": "subprocess",
        "guards": ["size < 100"],
        "max_files": 20,
    }
    mutable = ["state/solve.py", "lib/"]
    problem = write_problem(tmp_path / "p", SCORER, files, gate=gate, mutable=mutable)
    run = dgm.run(problem, agent=f"case $DGM_ATTEMPT in {cases} esac", attempts=len(EDITS))
    for row, (edit, stage, reason) in zip(rows(run)[1:], EDITS, strict=True):
        assert row["stage"] == stage, (edit, row["reason"])
        assert not stage or reason in row["reason"]
        assert row["in_archive"] == (stage is None)
    assert run.best.score == 2

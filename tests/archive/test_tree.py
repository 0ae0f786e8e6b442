from hypothesis import given
from hypothesis import strategies as st

from archive.ledger import Ledger
from archive.records import Mutation
from archive.tree import File, Tree
from dgm.problems.checkout import Checkout

files = st.builds(
    File, st.sampled_from([b"a", b"b", b"\xff"]), st.sampled_from(["file", "executable", "link"])
)
names = st.sampled_from(["a", "b", "c d", "é", "\udcff"])
entries = st.recursive(
    files,
    lambda inner: st.builds(Tree, st.dictionaries(names, inner, min_size=1, max_size=3)),
    max_leaves=6,
)
trees = st.builds(Tree, st.dictionaries(names, entries, max_size=3))


@given(trees, trees)
def test_applying_a_difference_gives_its_target(old, new):
    assert old.apply(old.diff(new)).hash == new.hash
    assert (old.hash == new.hash) == (dict(old.files()) == dict(new.files()))


@given(st.lists(trees, min_size=1, max_size=4))
def test_a_reused_folder_holds_exactly_the_last_tree(tmp_path_factory, sequence):
    checkout = Checkout(tmp_path_factory.mktemp("work"))
    for tree in sequence:
        checkout.write(tree)
        assert Checkout(checkout.folder).read(lambda *_: None).hash == tree.hash
        (checkout.folder / "__pycache__/empty").mkdir(parents=True)
        (checkout.folder / "stray").write_text("left by a command")
        assert tree.diff(checkout.read(lambda *_: None)).keys() == {"stray"}


@given(trees)
def test_a_stored_tree_comes_back_whole(tree):
    ledger = Ledger.create(None)
    ledger.add_mutation(Mutation(0, (), 0, tree.hash), tree)
    assert dict(Ledger(ledger._db).content.get(tree.hash).files()) == dict(tree.files())
    assert not list(ledger.damage())

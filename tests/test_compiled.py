import gc
from types import SimpleNamespace

import pytest

from pyrfa.compiled import _Compiling


def compiling(module):
    function = SimpleNamespace(__module__=module)
    return SimpleNamespace(data={"dispatcher": SimpleNamespace(py_func=function)})


@pytest.mark.parametrize("was_collecting", [True, False])
def test_compiling_is_explained_once_and_leaves_the_collector_as_it_was(was_collecting, capsys):
    listener, ours, theirs = _Compiling(), compiling("pyrfa.trees"), compiling("elsewhere")
    (gc.enable if was_collecting else gc.disable)()
    try:
        listener.on_start(theirs)
        assert gc.isenabled() == was_collecting and not capsys.readouterr().err
        for event in (listener.on_start, listener.on_start, listener.on_end):
            event(ours)
            assert not gc.isenabled()
        listener.on_end(ours)
        assert gc.isenabled() == was_collecting
    finally:
        gc.enable()
    assert capsys.readouterr().err.count("compiling") == 1

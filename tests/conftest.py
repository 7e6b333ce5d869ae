from contextlib import nullcontext
from types import SimpleNamespace

import matplotlib
import pytest
from hypothesis import settings

from tests.parity.reference import MODES, Reference, report

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

REFERENCE = pytest.StashKey[Reference]()


def pytest_addoption(parser):
    parser.addoption("--r", choices=MODES, default="recorded", help="where R's results come from")


def pytest_configure(config):
    config.stash[REFERENCE] = Reference(config.getoption("--r"))


def pytest_sessionfinish(session, exitstatus):
    reference, config = session.config.stash[REFERENCE], session.config
    reference.close()
    whole_folder = config.args == ["tests/parity"] and not config.option.keyword
    if (
        reference.mode in ("record", "extend")
        and exitstatus == 0
        and whole_folder
        and reference.used
    ):
        reference.delete_unused()


def pytest_terminal_summary(terminalreporter, config):
    tests = [test for kind in ("passed", "failed") for test in terminalreporter.stats.get(kind, [])]
    sources = [source for test in tests for _, source in test.user_properties]
    for line in report(sources, each=config.stash[REFERENCE].mode != "recorded"):
        terminalreporter.write_line(line)


@pytest.fixture
def reference(request):
    return request.config.stash[REFERENCE]


@pytest.fixture
def r(request, reference):
    """Call a function of r_reference, live or from its recording."""

    def call(function, **arguments):
        result, source, versions = reference.call(function, arguments)
        request.node.user_properties.append(("R", (source, request.node.name, versions)))
        return result

    return call


@pytest.fixture
def live_r(reference):
    if reference.mode == "recorded":
        pytest.skip("needs R: run `make parity`")
    return reference.worker


@pytest.fixture
def r_side(request, reference, monkeypatch):
    """`pyrfa.parity.compare` gets R's side from the same source as all other tests."""

    def send(message):
        reply, source = reference.send(message)
        request.node.user_properties.append(("R", (source, request.node.name, reply["versions"])))
        return {"seconds": 0.0} | reply

    worker = nullcontext(SimpleNamespace(send=send))
    monkeypatch.setattr("pyrfa.parity.comparing.RWorker", lambda timeout: worker)

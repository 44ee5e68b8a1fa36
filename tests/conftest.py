"""Fixtures for the end-to-end tests. docs/dev/lab.md explains them."""

import os
import shutil
import signal
from collections.abc import Iterator
from pathlib import Path

import pytest

from lab import Host, Lab, Site, cache, crashes, why_unavailable
from lab.packages import Packager
from lab.power import VolatileDisk
from lab.rancher_standin import Management, Rancher
from lab.real_rancher import given_folder
from lab.requiring import require
from lab.scenes.rancher_node import Node

ROOT = Path(__file__).resolve().parents[1]

pytest.register_assert_rewrite(
    "lab.scenes.breakages",
    "lab.scenes.kill_table",
    "lab.scenes.mid_rollout",
    "lab.scenes.restless_fleet",
    "lab.scenes.stored",
    "lab.scenes.surviving",
)


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run the tests marked slow")
    parser.addoption("--portable", type=Path, help="test this folder, written by scripts/package")
    parser.addoption("--keep-lab", action="store_true", help="leave a failed test's lab running")


def pytest_configure(config):
    # A background job ignores SIGINT, and the commands that tests interrupt would inherit that.
    # Workers inherit the change. They cannot make it, as they may run outside the main thread.
    if not hasattr(config, "workerinput"):
        signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(config, items):
    wanted = {"slow": config.getoption("--all"), "portable": config.getoption("--portable")}
    wanted |= {"real_rancher": given_folder(), "alone": not hasattr(config, "workerinput")}
    for marker, selected in wanted.items():
        if not selected:
            config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker(marker)])
            items[:] = [item for item in items if not item.get_closest_marker(marker)]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.when == "call":
        for site in Site.open_sites:
            site.note_crashes()
    if crashed := crashes.take():
        report.sections.append(("crashes", "\n\n".join(crashed)))
        if not report.failed:
            report.outcome, report.longrepr = "failed", f"drover crashed: {crashed[0][:300]}"
    if not report.failed or report.when == "teardown":
        return
    for site in Site.open_sites:
        report.sections += site.logs().items()
        if isinstance(site, Lab) and item.config.getoption("--keep-lab"):
            site.keep()
            report.sections.append(("kept", f"in tests/: python3 -m lab clean {site.name}"))


def built(name: str) -> Path:
    path = ROOT / os.environ.get("DROVER_BUILD", "build/dev") / name
    if not path.is_file():
        pytest.fail(f"{path} is missing; run scripts/build, or set DROVER_BUILD", pytrace=False)
    return path


@pytest.fixture(scope="session")
def drover_binary() -> Path:
    return built("drover")


@pytest.fixture(scope="session")
def hub_binary() -> Path:
    return built("drover-hub")


@pytest.fixture
def site(tmp_path) -> Iterator[Site]:
    """Loopback. It needs no root."""
    with Site(tmp_path / "site") as made:
        yield made


def _lab() -> Iterator[Lab]:
    require(why_unavailable())
    with Lab() as made:
        yield made


lab = pytest.fixture(_lab, name="lab")
module_lab = pytest.fixture(_lab, name="module_lab", scope="module")


@pytest.fixture
def host(lab) -> Host:
    return lab.add_host()


@pytest.fixture
def volatile_disk(site) -> VolatileDisk:
    require(why_unavailable())
    return VolatileDisk(site)


@pytest.fixture(scope="session")
def tools() -> None:
    """For tests that run the cached programs on loopback."""
    require(cache.why_incomplete())


@pytest.fixture(scope="session")
def management(tools, tmp_path_factory) -> Iterator[Management]:
    with Site(tmp_path_factory.mktemp("management")) as own:
        Site.open_sites.remove(own)  # its logs would bury the rest of every failure's report
        yield Management(own)


@pytest.fixture
def rancher(site, management) -> Rancher:
    return Rancher(site, management)


@pytest.fixture
def lab_rancher(lab, management) -> Rancher:
    return Rancher(lab, management)


@pytest.fixture
def idle_node(site, rancher, drover_binary) -> Node:
    """drover under the Rancher stand-in, as a plain process that is not started yet."""
    return Node(site, rancher, drover_binary)


@pytest.fixture
def rancher_node(idle_node) -> Node:
    return idle_node.start()


@pytest.fixture(scope="session")
def packager(pytestconfig, tmp_path_factory) -> Iterator[Packager]:
    """Packs the binaries of --portable, or else those of the development build."""
    require(None if shutil.which("rpmbuild") else "run: sudo scripts/setup package")
    given = pytestconfig.getoption("--portable")
    binaries = given.resolve() if given else built("drover").parent
    made = Packager(tmp_path_factory.mktemp("pack"), binaries, portable=bool(given))
    yield made
    made.close()


@pytest.fixture(scope="session")
def dist(packager) -> Path:
    return packager.dist()

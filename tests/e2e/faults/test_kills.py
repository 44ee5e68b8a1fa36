"""SIGKILL and lost power at seeded random moments, while the agent runs and reports plans."""

import random
import time

import pytest

from lab.scenes.surviving import Survivor, server_named


@pytest.mark.parametrize(
    ("kind", "power", "kills"),
    [
        ("rancher", False, 20),
        ("hub", True, 20),
        pytest.param("rancher", False, 200, marks=pytest.mark.slow),
        pytest.param("hub", False, 60, marks=pytest.mark.slow),
        pytest.param("rancher", True, 20, marks=pytest.mark.slow),
    ],
)
def test_nothing_is_torn_rerun_or_lost(request, site, drover_binary, kind, power, kills):
    chance = random.Random(kills)
    disk = request.getfixturevalue("volatile_disk") if power else None
    node = Survivor(site, server_named(kind, site, request), drover_binary, disk and disk.path)
    node.join()
    hold = node.dir / "hold"
    script = f"sleep 0.02; while [ -e {hold} ]; do sleep 0.02; done"
    # A run is so short that every random kill can miss it. These plans run until their first kill.
    held = range(0, kills // 2, 5)

    def kill() -> None:
        node.process.kill()
        hold.unlink(missing_ok=True)
        if disk:
            node.wait_for_orphans()
            disk.lose_power()
        node.assert_nothing_is_torn()

    for number in range(kills // 2):
        if number in held:
            hold.touch()
        node.deliver(number, script, plan_state=number % 2 == 0)
        began = len(node.runs())
        node.start()
        # However slow the machine is, half of the plans get their first kill near the run.
        if chance.random() < 0.5 or number in held:
            node.wait(lambda began=began: len(node.runs()) > began, "the run to begin")
        for longest in (0.05, 0.3):
            # The moment is what is being varied, so here the test does sleep.
            time.sleep(chance.uniform(0, longest))
            kill()
            node.start()
        node.wait_done()
        kill()
        node.assert_plan_is_whole()

    node.start().wait_done()
    node.assert_nothing_is_rerun_or_lost(power_lost=power)
    run_again = {number for number, attempt in node.attempts() if attempt > 1}
    assert run_again >= set(held), "a plan that was killed inside its run did not run again"
    assert not [name for name in node.files() if name.endswith("applied.plan.drover.tmp")]

"""A code that an end-to-end test names has a test that follows its remedy.

This reads the tests' source, so it finds a code that was forgotten. Whether a test does what the
remedy says is for its reader to judge.
"""

import ast
import json
import re
from pathlib import Path

E2E = Path(__file__).resolve().parents[1]
# Beside these, each case of a table follows a remedy, since its finding must go.
FOLLOWING = ("fix/test_*.py", "*/test_stalls_*.py")
ELSEWHERE = {
    "cluster.artifacts-unavailable": "test_sums_are_fetched_from_a_url_and_a_failure_is_a_finding",
    "cluster.drain-blocked": "test_workers_are_cordoned_and_drained_before_they_restart",
    "cluster.first-node-wiped": "test_a_wiped_only_server_founds_nothing_until_it_is_approved",
    "cluster.step-stuck": "test_no_node_gets_another_version_before_a_snapshot_is_saved",
    "cluster.undefined": "test_a_hub_with_no_cluster_only_receives_progress",
    "enroll.already-joined": "test_a_second_join_keeps_edits_and_another_server_is_refused",
    "enroll.legacy-agent-running": "test_the_legacy_agent_is_told_from_the_cluster_agent",
    "enroll.legacy-command": "test_join",
    "host.disk-errors": "test_the_remedy_saves_what_a_restore_needs",
    "net.address-unreachable": "test_a_server_that_others_cannot_reach_says_so",
    "node.api-unreachable": "test_a_worker_with_no_api_server_is_not_ready",
    "stage.overdue": "test_a_pull_that_outlasts_a_usual_start_is_a_warning",
}
NOTHING_TO_FOLLOW = {
    "plan.instruction-slow": "a test only checks that it is not raised",
    "plan.record-unreadable": "the agent has recovered by itself, and the remedy is a precaution",
}


def sources(*patterns: str) -> list[str]:
    paths = {path for pattern in patterns for path in E2E.glob(pattern)}
    return [path.read_text() for path in paths - {Path(__file__).resolve()}]


def test_every_code_that_a_test_names_has_its_remedy_followed(site, drover_binary):
    catalogue = json.loads(site.run([drover_binary, "explain", "--json"]).stdout)["codes"]
    everything, following = "".join(sources("*/*.py")), "".join(sources(*FOLLOWING))
    named = {
        entry["code"]
        for entry in catalogue
        if entry["tested"] != "sample" or f'"{entry["code"]}"' in everything
    }
    followed = {code for code in named if f'"{code}"' in following}
    followed |= set(re.findall(r'\.of\("([^"]+)"', everything))
    assert named - followed == ELSEWHERE.keys() | NOTHING_TO_FOLLOW.keys()


def test_the_tests_that_are_listed_name_their_codes():
    for code, name in ELSEWHERE.items():
        [source] = [text for text in sources("*/*.py") if f"def {name}(" in text]
        [test] = [item for item in ast.parse(source).body if getattr(item, "name", "") == name]
        assert repr(code) in ast.unparse(test), name

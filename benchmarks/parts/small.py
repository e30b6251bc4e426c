"""Three tasks, beside ansible-operator or a fresh ansible-runner for each object."""

import json
from argparse import Namespace
from dataclasses import replace

from benchmarks import sides
from benchmarks.comparison import Entrant, compare, ours, peers
from benchmarks.sites import PROJECT, site
from benchmarks.workload import Workload
from statebook.config.crds import completed_crds
from statebook.config.load import load_project


def run(options: Namespace) -> None:
    watches = PROJECT / "watches.yaml"
    states = Workload(watches, json.dumps(site("any")), [completed_crds(load_project(watches))])
    sdk = replace(states, watches=PROJECT / "watches-sdk.yaml")
    entrants = [
        *(peers(options, sdk) or [Entrant("ansible-runner", sdk, sides.baseline)]),
        ours(options, states, "Statebook, `states`"),
        ours(options, sdk, "Statebook, Operator SDK's watches file"),
    ]
    compare("three tasks", entrants, options, alone=options.trials)

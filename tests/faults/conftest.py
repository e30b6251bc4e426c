import os

import pytest

from tests.faults.campaign import Campaign
from tests.faults.world import World
from tests.harness.project import QUICK_RETRIES


@pytest.fixture(scope="module")
def campaign(cluster, postgres, tmp_path_factory, pytestconfig):
    folder, seed = tmp_path_factory.mktemp("faults"), int(os.environ.get("FAULT_SEED", "1"))
    world = World(cluster, postgres, folder / "project")
    at_real_times = os.environ.get("FAULTS") == "long"
    campaign = Campaign(world, folder, seed, () if at_real_times else (QUICK_RETRIES,))
    try:
        campaign.staff(1)
        campaign.learn()
        yield campaign
    finally:
        campaign.close()
        world.sql.close()
    stalls = {fault: f" ({count} Stalled on the way)" for fault, count in campaign.stalled.items()}
    figures = [f"{n:5} {fault}{stalls.get(fault, '')}" for fault, n in campaign.disturbed.items()]
    figures += [f"{campaign.disturbed.total():5} disturbed, in {campaign.runs} runs; seed {seed}"]
    with pytestconfig.pluginmanager.get_plugin("capturemanager").global_and_fixture_disabled():
        print("", *figures, *campaign.notes, sep="\n")

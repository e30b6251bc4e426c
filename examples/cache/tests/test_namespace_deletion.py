"""Kubernetes deletes all of a namespace at once, and the operator may die at any point of that."""

import os
import random
import re
from pathlib import Path

ROUNDS = int(os.environ.get("CACHE_ROUNDS", "2"))
PATIENCE = 600
USERS = {"shop": "one", "blog": "one", "mail": "two"}


def test_deleting_a_namespace_removes_users_first_and_leaves_nothing(
    cluster, site, operator, start_operator
):
    operator.stop()  # it has installed the CRDs
    watches, chance = Path(__file__).parent.parent / "watches.yaml", random.Random(1)
    flags = ("--timing", "lease=3s")
    shards = [start_operator(watches, "--shard", f"{n}/2", *flags) for n in range(2)]

    for n in range(ROUNDS):
        namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": f"doomed-{n}"}}
        namespace = cluster.create(namespace)
        caches = [site.cache(name) for name in sorted(set(USERS.values()))]
        users = [site.user(name, cache) for name, cache in USERS.items()]
        for each in cluster.create(caches + users, f"doomed-{n}"):
            cluster.wait_ready(each, PATIENCE)
        (site.programs / "stopped-with").write_text("")

        cluster.delete(namespace)
        # A clean-up has about four points for each object at which a shard prints a line.
        kill_after(cluster, namespace, shards, chance.randrange(1, 16), chance.choice(shards))
        cluster.wait_gone(namespace, PATIENCE)

        assert all("refused" in site.as_admin(cache, "PING") for cache in caches)
        assert not list(site.folders.iterdir())
        accounts = re.findall(r"^user (\S+)", (site.programs / "stopped-with").read_text(), re.M)
        assert set(accounts) == {"default"}


def kill_after(cluster, namespace, shards, lines, victim):
    def printed():
        about = f"{namespace['metadata']['name']}/"
        logs = (line for shard in shards for line in shard.output.splitlines() if about in line)
        return sum(bool(re.search("Running|TASK|PLAY|->", line)) for line in logs)

    enough = printed() + lines
    cluster.wait_until(lambda: printed() >= enough, PATIENCE)
    victim.kill()
    victim.restart()

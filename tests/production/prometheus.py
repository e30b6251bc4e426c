"""A real Prometheus that scrapes one operator each second, as the job `apps`."""

import contextlib

import yaml

from statebook.local.binaries import Bundle, installed
from statebook.local.sandbox import Sandbox

PROMETHEUS = Bundle("Prometheus", ("prometheus==2.34.0",))


@contextlib.contextmanager
def scraping(operator, rules=()):
    """Gives its port."""
    targets = [{"targets": [f"127.0.0.1:{operator.metrics_port}"]}]
    files = {
        "rules.yml": {"groups": [{"name": "statebook", "rules": list(rules)}]},
        "prometheus.yml": {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": ["rules.yml"],
            "scrape_configs": [{"job_name": "apps", "static_configs": targets}],
        },
    }
    with contextlib.closing(Sandbox("prometheus")) as sandbox:
        for name, content in files.items():
            (sandbox.folder / name).write_text(yaml.dump(content))
        port = sandbox.reserve_port()
        program = installed(PROMETHEUS) / "bin/prometheus"
        server = sandbox.start("prometheus", [program, f"--web.listen-address=127.0.0.1:{port}"])
        server.wait_until(lambda: "ready to receive web requests" in server.output)
        yield port

"""Takes what the module operator_sdk.util.osdk_metric posts, and adds it to /metrics."""

import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Annotated

from aiohttp import web
from prometheus_client import REGISTRY, Counter, Gauge, Histogram, Metric, Summary
from prometheus_client.registry import Collector, CollectorRegistry
from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from statebook.errors import StatebookError
from statebook.http_server import serve_http

log = logging.getLogger(__name__)

MOST_METRICS = 1000
_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
"""Go's defaults, which dashboards expect."""


class _Change(BaseModel):
    increment: bool | None = None
    decrement: bool | None = None
    add: FiniteFloat | None = None
    subtract: FiniteFloat | None = None
    set: FiniteFloat | None = None
    set_to_current_time: bool | None = None
    observe: FiniteFloat | None = None


class _Posted(BaseModel):
    name: Annotated[str, Field(pattern=r"^[a-zA-Z_:][a-zA-Z0-9_:]*$", max_length=200)]
    description: Annotated[str, Field(max_length=2000)] = ""
    counter: _Change | None = None
    gauge: _Change | None = None
    histogram: _Change | None = None
    summary: _Change | None = None


class _PlaybookMetric(Collector):
    def __init__(self, kind: str, name: str, description: str) -> None:
        self.kind, self._name = kind, name
        self._metric: Counter | Gauge | Histogram | Summary
        if kind == "histogram":
            self._metric = Histogram(name, description, registry=None, buckets=_BUCKETS)
        elif kind == "summary":
            self._metric = Summary(name, description, registry=None)
        else:
            family = Counter if kind == "counter" else Gauge
            self._metric = family(name, description, registry=None)

    def apply(self, change: _Change) -> None:
        metric = self._metric
        step = 1 if change.increment else -1 if change.decrement else change.add
        step = step or -(change.subtract or 0)
        if isinstance(metric, Histogram | Summary):
            if change.observe is not None:
                metric.observe(change.observe)
        elif step or isinstance(metric, Counter):
            metric.inc(step)
        elif change.set is not None:
            metric.set(change.set)
        elif change.set_to_current_time:
            metric.set_to_current_time()

    def collect(self) -> Iterator[Metric]:
        for family in self._metric.collect():
            family.samples = [s for s in family.samples if s.name != f"{family.name}_created"]
            if self.kind == "counter" and not self._name.endswith("_total"):
                # The library adds _total to whatever it calls a counter, and queries would break.
                family.type = "unknown"
                family.samples = [sample._replace(name=self._name) for sample in family.samples]
            yield family


class PlaybookMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        self._registry = registry
        self._metrics: dict[str, _PlaybookMetric] = {}

    def record(self, body: bytes) -> None:
        """A ValueError says what is wrong with it."""
        try:
            posted = _Posted.model_validate_json(body)
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"])) or "the body"
            raise ValueError(f"{where}: {first['msg']}") from None
        changes = [(kind, change) for kind, change in posted if isinstance(change, _Change)]
        if len(changes) != 1:
            raise ValueError("give exactly one of counter, gauge, histogram and summary")
        ((kind, change),) = changes
        if posted.name not in self._metrics:
            if len(self._metrics) >= MOST_METRICS:
                raise ValueError(f"playbooks already have {MOST_METRICS} metrics, the limit")
            self._registry.register(new := _PlaybookMetric(kind, posted.name, posted.description))
            self._metrics[posted.name] = new
        metric = self._metrics[posted.name]
        if metric.kind != kind:
            raise ValueError(f"{posted.name} is a {metric.kind}; give the {kind} another name")
        metric.apply(change)

    async def handle(self, request: web.Request) -> web.Response:
        try:
            self.record(await request.read())
        except ValueError as error:
            return web.Response(status=400, text=str(error))
        return web.Response()


@asynccontextmanager
async def serve_playbook_metrics(port: int) -> AsyncIterator[None]:
    """On loopback even in a pod. A taken port is no error, as most projects never post to it."""
    routes = [web.post("/metrics", PlaybookMetrics(REGISTRY).handle)]
    async with AsyncExitStack() as stack:
        try:
            flag = "--osdk-metric-port and the module's `address`"
            await stack.enter_async_context(serve_http(routes, ("127.0.0.1", port), flag=flag))
        except StatebookError as error:
            log.warning("osdk_metric cannot reach us: %s.", error)
        yield

"""A Dask cluster, seen as hosts: each takes one job at a time, on any one of its workers."""

import contextlib
import importlib.metadata
import time
from collections.abc import Callable, Iterator
from typing import Any, Self

from asv_adapter.cluster import remote
from asv_adapter.cluster.remote import Answer, Host, Job
from asv_adapter.errors import UserError
from asv_adapter.files import check_machine_name

HARDWARE = ("arch", "cpu", "num_cpu", "ram")
CONNECT_TIMEOUT_S = 15
WATCH_INTERVAL_S = 2.0
# Time for a nanny to bring a worker back, before its host counts as lost.
RESTART_GRACE_S = 10.0


class Hosts:
    def __init__(self, client: Any, tell: Callable[[str], None]) -> None:
        self._client, self._tell = client, tell
        self._workers: dict[str, Host] = {}
        self._look_around()
        self.live = {host.name: host for host in sorted(self._workers.values(), key=lambda host: host.name)}
        if not self.live:
            raise UserError(
                "The scheduler has no workers. Start one on each host with `dask worker ADDRESS`."
            )
        self.machines = self._machine_records()
        self._running: dict[str, tuple[Job, str, Any]] = {}
        self._missing_since: dict[str, float] = {}

    @classmethod
    @contextlib.contextmanager
    def connect(cls, address: str, tell: Callable[[str], None]) -> Iterator[Self]:
        try:
            import distributed
        except ImportError:
            raise UserError(
                '--scheduler needs Dask. Install asv-adapter with its extra: ".[dask]".'
            ) from None
        try:
            client = distributed.Client(address, timeout=CONNECT_TIMEOUT_S)
        except (OSError, ValueError, TypeError) as error:
            raise UserError(
                f"Cannot reach a Dask scheduler at {address}: {error}. Check the address."
            ) from None
        with client:
            yield cls(client, tell)

    def _look_around(self) -> None:
        present = set(self._client.nthreads())
        self._workers = {address: host for address, host in self._workers.items() if address in present}
        new = sorted(present - self._workers.keys())
        version = importlib.metadata.version("asv-adapter")
        for address, host in (
            self._client.run(remote.describe_host, workers=new, on_error="return") if new else {}
        ).items():
            if isinstance(host, OSError):
                continue  # It has just gone again.
            if isinstance(host, Exception) or host.version != version:
                found = repr(host) if isinstance(host, Exception) else f"it has {host.version}"
                raise UserError(
                    f"The worker {address} needs asv-adapter {version} ({found}). Install it there."
                )
            self._workers[address] = host

    def _machine_records(self) -> dict[str, dict[str, str]]:
        """Hosts of one pool share its name, but only if all have the same hardware."""
        records = {}
        for host in self.live.values():
            pool = [other for other in self.live.values() if host.pool and other.pool == host.pool]
            differing = [key for key in HARDWARE if len({other.record.get(key) for other in pool}) > 1]
            if differing and host is pool[0]:
                self._tell(
                    f"The hosts of the pool {host.pool} differ in {differing[0]}, so each keeps its own name."
                )
            shared = host.pool and not differing
            name = check_machine_name(host.pool if host.pool and shared else host.name)
            records[host.name] = {**(pool[0] if shared else host).record, "machine": name}
        return records

    def is_idle(self, host: str) -> bool:
        return host not in self._running

    def submit(self, host: str, job: Job) -> None:
        address = self._address_of(host)
        future = address and self._client.submit(remote.perform, job, workers=[address], pure=False)
        self._running[host] = job, address or "", future

    def _address_of(self, host: str) -> str | None:
        return min((address for address, found in self._workers.items() if found.name == host), default=None)

    def answers(self) -> Iterator[tuple[str, Job, Answer | None]]:
        """Each job as it ends, including those submitted meanwhile. None means that its host is lost."""
        import distributed

        while self._running:
            futures = [future for _, _, future in self._running.values() if future]
            with contextlib.suppress(TimeoutError):
                distributed.wait(futures, WATCH_INTERVAL_S, "FIRST_COMPLETED") if futures else time.sleep(0.5)
            self._look_around()
            for host, (job, address, future) in list(self._running.items()):
                if future and address in self._workers and future.done():
                    try:
                        answer = future.result(timeout=RESTART_GRACE_S)
                    except (TimeoutError, distributed.KilledWorker):
                        continue  # The next look will miss its worker.
                    del self._running[host]
                    yield host, job, answer
                elif address not in self._workers and not self._resubmit(host, job, future):
                    del self._running[host], self.live[host]
                    yield host, job, None

    def _resubmit(self, host: str, job: Job, future: Any) -> bool:
        """Go on with another worker of the same host, or wait a while for one."""
        if future:
            future.cancel()
        since = self._missing_since.setdefault(host, time.monotonic())
        self.submit(host, job)
        if self._address_of(host):
            del self._missing_since[host]
            return True
        return time.monotonic() - since < RESTART_GRACE_S

    def clean_up(self, job: Job) -> None:
        self._client.run(remote.clean_up, job, workers=list(self._workers), on_error="ignore")

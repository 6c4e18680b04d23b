"""What a sweep still has to measure, given what is stored."""

from asv_adapter.project.project import Project
from asv_adapter.records import Kind, Method, MethodRun, Status
from asv_adapter.series import naming, translation
from asv_adapter.series.catalog import Catalog
from asv_adapter.series.freshness import state_of
from asv_adapter.store.result import StoredResult
from asv_adapter.suites.source import Sampling

DEFAULT_SAMPLING = Sampling(5, patience_s=20.0)


class Needs:
    def __init__(self, project: Project, catalog: Catalog, samples: int | None) -> None:
        self._project, self._catalog = project, catalog
        self._samples = samples or project.settings.samples
        self.sampling = Sampling(self._samples) if self._samples else DEFAULT_SAMPLING
        self._setups: dict[tuple[str, tuple[str, ...]], str] = {}

    def setup(self, method: Method) -> str:
        """`SUITE:CONFIG`, a digest of each as they are now."""
        suite = self._project.suites[method.suite]
        listed = self._catalog.suites.get(suite.key)
        files = tuple(listed.files if listed else [suite.path] if suite.path else [])
        if (suite.key, files) not in self._setups:
            state = state_of(self._project, suite, files)
            self._setups[suite.key, files] = f"{state.digest}:{naming.digest(self._project.conf)}"
        return self._setups[suite.key, files]

    def stored(self, result: StoredResult, method: Method) -> MethodRun | None:
        """The stored run, if it may stand. A failure is tried again once its suite or the config changes."""
        then, now = result.setup_of(method), self.setup(method)
        # A suite that comes from the commit has a version of its own at each commit.
        own_version = not self._project.suites[method.suite].path and then.split(":")[0] == now.split(":")[0]
        run = result.run_of(method, any_version=own_version)
        return run if run and (then == now or translation.outcome(run.executions)[0] is Status.OK) else None

    def missing_samples(self, run: MethodRun | None) -> int:
        if run is None:
            return self.sampling.count
        if self._samples is None or translation.outcome(run.executions)[0] is not Status.OK:
            return 0
        count = sum(len(e.entries) if run.method.kind is Kind.ASV else 1 for e in run.executions)
        return max(0, self._samples - count)

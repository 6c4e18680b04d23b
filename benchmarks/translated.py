"""Written by `asv-adapter init`. Offers the suites in asv.conf.json to asv."""

import importlib.util
import os

if "ASV_ADAPTER_BRIDGE" not in os.environ:
    raise ImportError('Add ".asv_adapter.host.plugin" to "plugins" in asv.conf.json.')
if os.environ["ASV_ADAPTER_BRIDGE"]:
    _spec = importlib.util.spec_from_file_location("_asv_adapter_bridge", os.environ["ASV_ADAPTER_BRIDGE"])
    _bridge = importlib.util.module_from_spec(_spec)
    _spec.loader.exec_module(_bridge)
    _bridge.install(globals())

"""Message classes for the files in protos/, built from their committed descriptor sets.

Generated modules would register package `tensorflow` in protobuf's default pool, which breaks
`import tensorflow`, and would refuse older protobuf runtimes. A private pool does neither.
"""

from functools import cache
from pathlib import Path
from typing import Any

from google.protobuf import any_pb2, descriptor_pb2, descriptor_pool, message_factory, wrappers_pb2


@cache
def pool() -> descriptor_pool.DescriptorPool:
    """Pass this to protobuf's text and JSON functions, which look up the types of `Any` fields."""
    private = descriptor_pool.DescriptorPool()
    for module in (any_pb2, wrappers_pb2):
        private.AddSerializedFile(module.DESCRIPTOR.serialized_pb)
    for path in sorted(Path(__file__).with_name("descriptor_sets").glob("*.binpb")):
        for file in descriptor_pb2.FileDescriptorSet.FromString(path.read_bytes()).file:
            private.AddSerializedFile(file.SerializeToString())
    return private


@cache
def message_class(full_name: str) -> Any:
    """The class of a message such as `tensorflow.BenchmarkEntries`."""
    return message_factory.GetMessageClass(pool().FindMessageTypeByName(full_name))

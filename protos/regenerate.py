"""Compile each .proto in this folder to the descriptor set that the package ships."""

from importlib.resources import files
from pathlib import Path

from grpc_tools import protoc

SOURCES = Path(__file__).parent
DESCRIPTOR_SETS = SOURCES.parent / "adapter" / "asv_adapter" / "formats" / "descriptor_sets"


def compile_all(folder: Path) -> None:
    well_known = files("grpc_tools") / "_proto"
    for source in sorted(SOURCES.glob("*.proto")):
        output = f"--descriptor_set_out={folder / source.stem}.binpb"
        if protoc.main(["protoc", f"-I{SOURCES}", f"-I{well_known}", output, str(source)]):
            raise SystemExit(f"{source} does not compile.")


if __name__ == "__main__":
    compile_all(DESCRIPTOR_SETS)

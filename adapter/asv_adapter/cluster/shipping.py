"""Takes a project to a host that shares no file system with us."""

import io
import json
import shutil
import subprocess
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from asv_adapter.errors import UserError
from asv_adapter.project.git import Git
from asv_adapter.project.project import CONFIG_NAMES, Project

MAX_PARCEL_BYTES = 2**31


class Parcel(NamedTuple):
    objects: bytes
    """A git pack of the commits, with their history and the tags, which builds may read."""
    object_format: str
    """`sha1` or `sha256`."""
    refs: dict[str, str]
    shallow: bytes
    files: bytes
    """A zip of the working tree's tracked files and of the suites' folders."""
    conf: dict[str, object]
    config_folder: str


def pack(project: Project, commits: Sequence[str]) -> Parcel:
    git = project.git
    tags = git.output("for-each-ref", "--format=%(refname) %(objectname)", "refs/tags").splitlines()
    tips = git.output("merge-base", "--independent", *commits).split() if commits else []
    refs = dict(line.split() for line in tags) | {f"refs/heads/tip-{tip}": tip for tip in tips}
    refs["refs/heads/main"] = git.resolve("HEAD")
    wanted = "\n".join([*refs.values(), ""]).encode()
    objects = _pipe(git.path, ["pack-objects", "--revs", "--stdout", "--quiet"], wanted)
    shallow = git.path / git.output("rev-parse", "--git-path", "shallow")
    top = Git(project.root).top_level()
    archive = io.BytesIO()
    with zipfile.ZipFile(
        archive, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
    ) as zipped:
        for path in sorted(set(_working_files(project, top))):
            zipped.write(path, path.relative_to(top))
    if len(objects) + archive.tell() > MAX_PARCEL_BYTES:
        raise UserError(
            f"{git.path} is over the {MAX_PARCEL_BYTES >> 30} GiB that can be sent to workers. "
            "Use a shallow clone, or --shard."
        )
    folder = project.root.relative_to(top).as_posix()
    return Parcel(
        objects,
        git.output("rev-parse", "--show-object-format"),
        refs,
        shallow.read_bytes() if shallow.exists() else b"",
        archive.getvalue(),
        project.conf,
        folder,
    )


def _pipe(repo: Path, args: Sequence[str], data: bytes) -> bytes:
    done = subprocess.run(["git", "-C", str(repo), *args], input=data, capture_output=True)
    if done.returncode:
        raise UserError(f"`git {args[0]}` failed in {repo}: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def _working_files(project: Project, top: Path) -> Iterator[Path]:
    """Untracked files travel only from folders that hold suites, and never if git ignores them."""
    git = Git(top)
    suites = [(project.root / suite.path).resolve() for suite in project.suites.values() if suite.path]
    if outside := [path for path in suites if not path.is_relative_to(top)]:
        raise UserError(
            f"The suite {outside[0]} is outside {top}, so it cannot be sent to workers. Move it in."
        )
    folders = {project.benchmark_dir, *(path.parent for path in suites if path.is_file())}
    # Beside the project's own files, only Python is taken to belong to a suite.
    wanted = [
        f":(glob){folder.relative_to(top).as_posix()}/**" if folder != top else ":(glob)*.py"
        for folder in folders
    ]
    names = git.output("ls-files", "-z") + git.output(
        "ls-files", "-z", "--others", "--exclude-standard", "--", *wanted
    )
    for path in [*suites, project.catalog_path, *(top / name for name in names.split("\0"))]:
        if path.is_file() and not path.is_relative_to(project.results_dir):
            yield path


def unpack(parcel: Parcel, cache: Path, workspace: Path) -> Path:
    """Returns the config's path. The repository and the environments stay in `cache` for later sweeps."""
    repo, tree = cache / "repo.git", workspace / "tree"
    repo.mkdir(parents=True, exist_ok=True)
    Git(repo).output("init", "-q", "--bare", "-b", "main", f"--object-format={parcel.object_format}")
    (repo / "shallow").unlink(missing_ok=True)
    if parcel.shallow:
        (repo / "shallow").write_bytes(parcel.shallow)
    updates = "".join(f"update {ref} {target}\n" for ref, target in parcel.refs.items()).encode()
    _pipe(repo, ["index-pack", "--stdin"], parcel.objects)
    _pipe(repo, ["update-ref", "--stdin"], updates)
    Git(repo).output("gc", "--auto", "--quiet", "--no-prune")
    shutil.rmtree(workspace, ignore_errors=True)
    with zipfile.ZipFile(io.BytesIO(parcel.files)) as zipped:
        for member in zipped.infolist():
            Path(zipped.extract(member, tree)).chmod(member.external_attr >> 16 & 0o755)
    Git(tree).output("init", "-q")  # As in the user's checkout, this marks the top of the project.
    Git(tree).output("add", "--all", "--force", "--intent-to-add")  # Data files are looked for among git's.
    for name in CONFIG_NAMES:
        (tree / parcel.config_folder / name).unlink(missing_ok=True)
    config = tree / parcel.config_folder / CONFIG_NAMES[0]
    places = {"repo": str(repo), "env_dir": str(cache / "env"), "results_dir": str(workspace / "results")}
    config.parent.mkdir(parents=True, exist_ok=True)
    config.write_text(json.dumps({**parcel.conf, **places}))
    return config

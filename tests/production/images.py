"""Runs a Containerfile's steps into folders, for machines that have no container engine.

Each step really runs, as its own user, in a chroot. Only the base image is a stand-in: this
machine's Debian behind an overlay, with Python from conda-forge and none of its bytecode.
"""

import contextlib
import itertools
import json
import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass, field, replace
from fnmatch import fnmatch
from pathlib import Path
from string import Template

from statebook.local.binaries import Bundle, installed
from tests.production.replicas import why_not

BASE = "python:3.12-slim"
PYTHON = Bundle("Python", ("python=3.12", "pip"))
SYSTEM = ("usr", "etc", "var")
NETWORK = re.compile(r"(?i:\w+_proxy)|SSL_CERT_\w+|PIP_(CERT|INDEX_URL)|UV_(DEFAULT_)?INDEX\w*")
UNSHARE = ("unshare", "--mount", "--pid", "--fork", "--kill-child")
ENTER = f"""
cd "$1"; mode=$2; shift 2
mount --bind root root
for part in {" ".join(SYSTEM)}; do
    mount -t overlay overlay -o "$mode,lowerdir=/$part,upperdir=upper/$part,workdir=work/$part" \
        "root/$part"
done
mount --rbind /dev root/dev
mount -t proc proc root/proc
mount -t tmpfs tmpfs root/tmp
mount -o "remount,bind,$mode" root
exec chroot "$@"
"""


class Unsupported(Exception):
    """Says why this machine cannot do it."""


@contextlib.contextmanager
def open_engine(mount_point):
    """Its files are in memory that only a waiting process mounts, so they go however a test ends.

    On a disk, merely deleting them takes over a minute.
    """
    if os.geteuid() != 0:
        raise Unsupported("only root can mount an overlay and change its uid")
    if not shutil.which("apt-get"):
        raise Unsupported("the stand-in for the base image needs Debian or Ubuntu")
    hold = 'mount -t tmpfs -o mode=700 tmpfs "$0" && echo mounted && exec cat'
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    command = ("unshare", "--mount", "sh", "-c", hold, mount_point)
    with subprocess.Popen(command, text=True, **pipes) as holder:
        if (said := holder.stdout.readline()) != "mounted\n":
            raise Unsupported(said)
        store = Path(f"/proc/{holder.pid}/root{mount_point}")
        if reason := why_not(*_empty(store / "trial").command(["true"], user="1")):
            raise Unsupported(reason)
        yield Engine(store)


@dataclass
class Image:
    folder: Path
    env: dict = field(default_factory=dict)
    user: str = "0"
    workdir: str = "/"
    entrypoint: tuple = ()
    cmd: tuple = ()

    def path(self, inside):
        """Where a file is kept. What is written to the overlays cannot be reached this way."""
        relative = Path(self.workdir, inside).relative_to("/")
        assert relative.parts[0] not in SYSTEM
        return self.folder / "root" / relative

    def command(self, words, user=None, env=None, mode="rw"):
        """Runs the words as PID 1, in group 0 as a container engine would for an unknown uid."""
        variables = [f"{name}={value}" for name, value in (self.env | (env or {})).items()]
        holder, folder = re.fullmatch(r"/proc/(\d+)/root(.*)", str(self.folder)).groups()
        join = ("nsenter", "--mount", f"--target={holder}")
        enter = (*join, *UNSHARE, "sh", "-ec", ENTER, "sh", folder, mode)
        become = (f"--userspec={user or self.user}:0", "--groups=0", "root")
        return (*enter, *become, "env", "-i", "-C", self.workdir, *variables, *words)

    def run(self, script, **options):
        command = self.command(["/bin/sh", "-c", script], **options)
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        assert done.returncode == 0, f"{script}\n{done.stdout[-3000:]}{done.stderr[-3000:]}"
        return done.stdout

    def derived(self, folder):
        folder.mkdir(parents=True)
        _link(self.folder / "root", folder / "root")
        subprocess.run(
            ["cp", "-a", self.folder / "upper", self.folder / "work", folder], check=True
        )
        return replace(self, folder=folder, env=dict(self.env))


class Engine:
    """`images` holds what FROM can name, and each finished stage."""

    def __init__(self, store):
        self._folders = (store / str(number) for number in itertools.count())
        slim = _empty(next(self._folders))
        bytecode = shutil.ignore_patterns("__pycache__")
        python = slim.path("/opt/python")
        shutil.copytree(installed(PYTHON), python, symlinks=True, ignore=bytecode)
        slim.env["PATH"] = f"/opt/python/bin:{slim.env['PATH']}"
        slim.run("dpkg --remove --force-depends git libnss-wrapper openssh-client tini")
        self.images = {BASE: slim}

    def build(self, containerfile, context=None, **build_args):
        """Builds every stage, and returns the last."""
        text = re.sub(r"(?m)^#.*\n", "", containerfile.read_text()).replace("\\\n", "")
        network = {name: value for name, value in os.environ.items() if NETWORK.fullmatch(name)}
        image, global_args = None, {}
        args = global_args
        for line in filter(None, text.splitlines()):
            instruction, rest = line.split(maxsplit=1)
            if instruction == "RUN":
                image.run(rest, env=args | network)
                continue
            known = global_args if instruction == "FROM" or not image else args | image.env
            match instruction, shlex.split(Template(rest).substitute(known)):
                case "FROM", [base, *named]:
                    image, args = self.images[base].derived(next(self._folders)), {}
                    self.images |= dict.fromkeys(named[1:], image)
                case "ARG", [declared]:
                    name, _, default = declared.partition("=")
                    args[name] = build_args.get(name, default)
                case "ENV", pairs:
                    image.env |= dict(pair.split("=", 1) for pair in pairs)
                case "USER", [user]:
                    image.user = user
                case "WORKDIR", [folder]:
                    image.workdir = folder
                    image.path(".").mkdir(parents=True, exist_ok=True)
                case "ENTRYPOINT", _:
                    image.entrypoint, image.cmd = tuple(json.loads(rest)), ()
                case "CMD", _:
                    image.cmd = tuple(json.loads(rest))
                case "COPY", [stage, source, target] if stage.startswith("--from="):
                    _link(self.images[stage.split("=")[1]].path(source), image.path(target))
                case "COPY", [source, target]:
                    _copy(context or containerfile.parent, Path(source), image.path(target))
                case _:
                    raise NotImplementedError(line)
        return image


def _empty(folder):
    parts = [f"{layer}/{part}" for layer in ("root", "upper", "work") for part in SYSTEM]
    for part in (*parts, "root/dev", "root/proc", "root/tmp", "root/run/lock", "root/root"):
        (folder / part).mkdir(parents=True)
    for link in ("bin", "sbin", "lib", "lib64"):
        (folder / "root" / link).symlink_to(f"usr/{link}")
    return Image(folder, {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin", "HOME": "/root"})


def _link(source, target):
    """Hard links, because an environment has tens of thousands of files."""
    subprocess.run(["cp", "-a", "--link", "-T", source, target], check=True)


def _copy(context, source, target):
    rules = context / ".dockerignore"
    patterns = rules.read_text().split() if rules.exists() else []

    def ignored(path):
        """The last pattern that matches the path, or a folder above it, decides."""
        parts = path.relative_to(context).parts
        for pattern in reversed(patterns):
            glob = pattern.lstrip("!")
            names = parts if glob.startswith("**/") else parts[:1]
            if any(fnmatch(name, glob.removeprefix("**/")) for name in names):
                return glob == pattern
        return False

    def left_out(folder, names):
        return [name for name in names if ignored(Path(folder, name))]

    if (context / source).is_dir():
        shutil.copytree(context / source, target, ignore=left_out, dirs_exist_ok=True)
    else:
        assert not ignored(context / source)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(context / source, target)

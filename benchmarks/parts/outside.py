"""Any project, by the path of its watches file. Without `--project`, this part does nothing."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

import yaml

from benchmarks.comparison import compare, ours, peers
from benchmarks.workload import Workload


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("outside").add_argument
    add("--project", type=_file, metavar="WATCHES", help="the project's watches file")
    add("--create", type=_sample, metavar="FILE", help="the object to create copies of")
    add("--apply", type=_file, nargs="+", default=[], metavar="FILE", help="CRDs and the like")
    add("--env", type=_variable, nargs="+", default=[], metavar="NAME=VALUE", help="for each side")
    add("--ignore", nargs="+", default=[], metavar="KEY", help="may differ between the sides")


def check_options(parser: ArgumentParser, options: Namespace) -> None:
    if bool(options.project) != bool(options.create):
        parser.error("--project and --create go together")
    if options.only == ["outside"] and not options.project:
        parser.error("the part outside needs --project and --create")


def run(options: Namespace) -> None:
    if watches := options.project:
        work = Workload(watches, options.create, options.apply, dict(options.env), options.ignore)
        compare(watches.parent.name, [*peers(options, work), ours(options, work)], options)


def _file(text: str) -> Path:
    if not Path(text).is_file():
        raise ArgumentTypeError(f"{text} is not a file")
    return Path(text).absolute()


def _sample(text: str) -> str:
    sample = _file(text).read_text()
    try:
        obj = yaml.safe_load(sample)
    except yaml.YAMLError as error:
        raise ArgumentTypeError(f"{text} is not one YAML document: {error}") from None
    if not (isinstance(obj, dict) and {"apiVersion", "kind"} <= obj.keys()):
        raise ArgumentTypeError(f"{text} needs an apiVersion and a kind")
    return sample


def _variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise ArgumentTypeError(f"{text} is not NAME=VALUE")
    return name, value

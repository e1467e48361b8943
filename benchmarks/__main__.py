"""The command line of the benchmarks."""

import argparse

from . import (
    cluster,
    defaults,
    gaussian,
    imputation,
    methods,
    papers,
    ratings,
    scale,
    speed,
    synthetic,
    tables,
)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    commands = parser.add_subparsers(required=True)
    for module in (
        speed,
        methods,
        defaults,
        tables,
        papers,
        gaussian,
        synthetic,
        imputation,
        ratings,
        scale,
        cluster,
    ):
        command = commands.add_parser(module.__name__.rpartition(".")[2], help=module.__doc__)
        command.add_argument("names", nargs="*", help="what to run; by default, everything")
        command.add_argument("--device", default="cpu")
        command.add_argument("--repeats", type=int, default=module.REPEATS, help="rounds or seeds")
        command.set_defaults(run=module.run)
    arguments = parser.parse_args()
    arguments.run(arguments.names, arguments.device, arguments.repeats)


if __name__ == "__main__":
    main()

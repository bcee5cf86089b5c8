"""The `longshadow` command. Nothing is imported until it is needed, so that every command starts quickly."""

import sys


def main() -> int:
    from longshadow.cli.app import run

    return run(sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())

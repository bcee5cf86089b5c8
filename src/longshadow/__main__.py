"""The `longshadow` command. Nothing is imported until it is needed, so that every command starts quickly."""

import sys


def main() -> int:
    # A hook runs on every tool call, and cannot afford the command-line framework.
    if sys.argv[1:2] == ["hook"] and sys.platform != "win32":
        from longshadow.integrations.hooks.process import enter
        from longshadow.integrations.hooks.wiring import Options

        if options := Options.from_words(sys.argv[2:]):
            enter(options)
    from longshadow.cli.app import run

    return run(sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())

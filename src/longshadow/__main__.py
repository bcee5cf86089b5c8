"""The `longshadow` command. Nothing is imported until it is needed, so that every command starts quickly."""

import sys


def main() -> int:
    if sys.argv[1:2] == ["hook"]:  # It runs on every tool call, and cannot afford the command-line framework.
        from longshadow.integrations.hooks.process import HookProcess
        from longshadow.integrations.hooks.wiring import Options

        if options := Options.from_words(sys.argv[2:]):
            HookProcess(options).run()
    from longshadow.cli.app import run

    return run(sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())

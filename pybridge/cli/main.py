"""The `pybridge` command. Each module in `_COMMANDS` adds its own subcommands."""

from __future__ import annotations

import argparse
import json
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

import pybridge
from pybridge.cli import confounding_commands, effect_commands, graph_commands, mediation_commands, network_commands
from pybridge.errors import NotIdentifiedError, PybridgeError, PybridgeWarning, UndecidedError
from pybridge.remedies import printout, spelt

_COMMANDS = (effect_commands, mediation_commands, confounding_commands, graph_commands, network_commands)
ANSWERED, NOT_IDENTIFIED, BAD_INPUT, UNDECIDED = range(4)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(BAD_INPUT, f"pybridge: {message}. See {self.prog} --help.\n")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    parser = _Parser(prog="pybridge", description=pybridge.__doc__)
    parser.add_argument("--version", action="version", version=f"pybridge {pybridge.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in _COMMANDS:
        module.register(commands)
    options = parser.parse_args(arguments)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", PybridgeWarning)  # the result prints its own
            result = options.run(options)
        print(_as_json(result) if options.json else _as_text(result))
    except NotIdentifiedError as error:
        message, witness = spelt(error.message, "cli"), error.witness and error.witness.to_dict()
        steps = [step.to_dict() for step in error.next_steps]
        answer = {"identified": False, "message": message, "witness": witness, "next_steps": steps}
        print(_as_json(answer) if options.json else message)
        return NOT_IDENTIFIED
    except UndecidedError as error:
        message = spelt(error.message, "cli")
        print(_as_json({"identified": None, "message": message}) if options.json else message)
        return UNDECIDED
    except BrokenPipeError:
        return ANSWERED
    except Exception as error:  # left to Python, any of them would exit with the status of "not identified"
        cause = str(error) if isinstance(error, OSError) else f"unexpected {error!r}"
        cause = spelt(error.message, "cli") if isinstance(error, PybridgeError) else cause
        print("pybridge:", " ".join(cause.split()), file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return 130
    return NOT_IDENTIFIED if getattr(result, "identified", None) is False else ANSWERED


def _is_table(result: Any) -> bool:
    return hasattr(result, "to_string")


def _as_text(result: Any) -> str:
    return str(result.to_string(index=any(result.index.names))) if _is_table(result) else printout(result, "cli")


def _as_json(result: Any) -> str:
    if _is_table(result):
        from pybridge.results.estimates import plain

        result = plain(result)
    return json.dumps(result.to_dict() if hasattr(result, "to_dict") else result, indent=2)

"""The `pybridge` command. Each module in `_COMMANDS` adds its own subcommands."""

from __future__ import annotations

import argparse
import json
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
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
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", PybridgeWarning)
        status, answer = _run(options)
    for warning in caught:
        if not isinstance(warning.message, PybridgeWarning):
            warnings.showwarning(warning.message, warning.category, warning.filename, warning.lineno)
    for message in dict.fromkeys(w.message.args[0] for w in caught if isinstance(w.message, PybridgeWarning)):
        if spelt(message, "cli") not in answer and json.dumps(message) not in answer:  # a result prints its own
            print("pybridge: warning:", spelt(message, "cli"), file=sys.stderr)
    return status


def _run(options: argparse.Namespace) -> tuple[int, str]:
    """Print the answer, and return it after the exit status."""
    try:
        result = options.run(options)
        status = NOT_IDENTIFIED if getattr(result, "identified", None) is False else ANSWERED
        return status, _printed(_as_json(result) if options.json else printout(result, "cli"))
    except NotIdentifiedError as error:
        message, witness = spelt(error.message, "cli"), error.witness and error.witness.to_dict()
        steps = [step.to_dict() for step in error.next_steps]
        answer = {"identified": False, "message": message, "witness": witness, "next_steps": steps}
        return NOT_IDENTIFIED, _printed(_as_json(answer) if options.json else message)
    except UndecidedError as error:
        message = spelt(error.message, "cli")
        return UNDECIDED, _printed(_as_json({"identified": None, "message": message}) if options.json else message)
    except Exception as error:  # left to Python, any of them would exit with the status of "not identified"
        cause = str(error) if isinstance(error, OSError) else f"unexpected {error!r}"
        cause = spelt(error.message, "cli") if isinstance(error, PybridgeError) else cause
        print("pybridge:", " ".join(cause.split()), file=sys.stderr)
        return BAD_INPUT, ""
    except KeyboardInterrupt:
        return 130, ""


def _printed(text: str) -> str:
    with suppress(BrokenPipeError):
        print(text)
    return text


def _as_json(result: Any) -> str:
    return json.dumps(result.to_dict() if hasattr(result, "to_dict") else result, indent=2)

"""Refusing an option that takes one value and is given several. Typer would keep the last without a word."""

import copy
from typing import Any

from typer.core import TyperCommand, TyperOption

from tallyvec.errors import ConfigError


class CommandWithoutRepeats(TyperCommand):
    # The context is click's in some versions of Typer, and a private class in others.
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        rest = super().parse_args(ctx, list(args))  # first, so that --help and other mistakes are seen as usual
        given = self._every_value(ctx, args)
        for option in filter(_takes_one_value, self.params):
            values = dict.fromkeys(given.get(str(option.name), ()))
            if len(values) > 1:
                listed = ", ".join(map(repr, values))
                raise ConfigError(
                    f"{'/'.join(option.opts)} takes one value, and was given {len(values)}: {listed}. "
                    "Keep one, or run the command once for each."
                )
        return rest

    def _every_value(self, ctx: Any, args: list[str]) -> dict[str, Any]:
        """Parse as if each option took a list."""
        lenient = copy.copy(self)
        lenient.params = [copy.copy(parameter) for parameter in self.params]
        for option in filter(_takes_one_value, lenient.params):
            option.multiple = True
        values, _, _ = lenient.make_parser(ctx).parse_args(list(args))
        return values


def _takes_one_value(parameter: object) -> bool:
    return isinstance(parameter, TyperOption) and not (parameter.multiple or parameter.is_flag or parameter.count)

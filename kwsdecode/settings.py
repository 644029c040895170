"""YAML files and `name=value` overrides to dataclasses, with a clear error for every slip."""

import dataclasses
import difflib
import math
import types
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from kwsdecode.errors import InputError, require
from kwsdecode.storage import read_text

Settings = TypeVar("Settings")


def load_settings(kind: type[Settings], paths: Iterable[Path], overrides: Iterable[str] = ()) -> Settings:
    return from_dict(kind, read_layers(paths, overrides))


def read_layers(paths: Iterable[Path], overrides: Iterable[str] = ()) -> dict[str, Any]:
    """Later files override earlier ones, and `section.name=value` overrides them all."""
    merged: dict[str, Any] = {}
    for path in paths:
        layer = _parse_yaml(read_text(path), str(path)) or {}
        if not isinstance(layer, dict):
            raise InputError(f"{path}: expected lines of the form 'name: value'")
        merged = merge(merged, layer)
    for override in overrides:
        name, equals, text = override.partition("=")
        if not equals:
            raise InputError(f"setting '{override}' must have the form name=value")
        merged = merge(merged, nested(name, _parse_yaml(text, f"setting '{override}'")))
    return merged


def nested(name: str, value: Any) -> dict[str, Any]:
    """`section.name` and a value, as {section: {name: value}}."""
    first, dot, rest = name.strip().partition(".")
    return {first: nested(rest, value) if dot else value}


def merge(base: dict[str, Any], layer: dict[str, Any]) -> dict[str, Any]:
    both = {key for key in layer if isinstance(layer[key], dict) and isinstance(base.get(key), dict)}
    return base | {key: merge(base[key], value) if key in both else value for key, value in layer.items()}


def from_dict(kind: type[Settings], values: dict[str, Any], prefix: str = "") -> Settings:
    hints = get_type_hints(kind)
    for name in values.keys() - hints.keys():
        close = difflib.get_close_matches(str(name), hints, n=1)
        advice = f"did you mean '{prefix}{close[0]}'?" if close else f"the settings are: {', '.join(hints)}"
        raise InputError(f"unknown setting '{prefix}{name}'; {advice}")
    return kind(**{name: _convert(hints[name], value, prefix + name) for name, value in values.items()})


def _parse_yaml(text: str, source: str) -> Any:
    import yaml  # here, because spotting with default settings should not wait for it

    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise InputError(f"{source}: not valid YAML ({' '.join(str(error).split())})") from error


def _convert(hint: Any, value: Any, name: str) -> Any:
    origin, arguments = get_origin(hint), get_args(hint)
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        require(isinstance(value, dict), f"setting '{name}' must be a section of further settings")
        return from_dict(hint, value, f"{name}.")
    if origin is types.UnionType:
        return None if value is None else _convert(arguments[0], value, name)
    if origin is Literal:
        require(value in arguments, f"setting '{name}' must be one of {', '.join(arguments)}, not '{value}'")
        return value
    if origin is dict:
        require(isinstance(value, dict), f"setting '{name}' must be a mapping")
        return {key: _convert(arguments[1], each, name) for key, each in value.items()}
    if origin is tuple:
        require(isinstance(value, list | tuple), f"setting '{name}' must be a list")
        items = [arguments[0]] * len(value) if arguments[-1] is ... else arguments
        require(len(items) == len(value), f"setting '{name}' must be a list of {len(items)} values")
        return tuple(_convert(item, each, name) for item, each in zip(items, value, strict=True))
    if hint is float and not isinstance(value, bool):
        try:
            number = float(value)  # YAML 1.1 reads 1e-3 as text
        except (TypeError, ValueError):
            number = math.nan
        require(math.isfinite(number), f"setting '{name}' must be a number, not '{value}'")
        return number
    described = {int: "a whole number", bool: "true or false", float: "a number"}.get(hint, "text")
    require(type(value) is hint, f"setting '{name}' must be {described}, not '{value}'")
    return value

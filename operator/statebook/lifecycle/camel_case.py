"""The base of dataclasses that are stored on objects, whose keys are in camel case."""

from pydantic import ConfigDict
from pydantic.alias_generators import to_camel


class CamelCase:
    __pydantic_config__ = ConfigDict(alias_generator=to_camel)

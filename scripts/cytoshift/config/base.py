"""What all sections of the config share: closed keys, and errors in the user's terms."""

import datetime
import numbers
import os
import types
import typing
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from cytoshift.errors import UserError, suggestion


def as_list(value: Any) -> Any:
    if hasattr(value, "tolist"):  # numpy's and pandas' arrays and scalars
        value = value.tolist()
    return value if isinstance(value, list | tuple) else [value]


def _as_text(value: Any) -> Any:
    """A label such as 10 or true arrives as a number or a truth value. So does null, which names mutants."""
    if value is None:
        return "null"
    if isinstance(value, str):  # as the tables' text is read
        return unicodedata.normalize("NFC", value).replace("\u00a0", " ")
    return str(value) if isinstance(value, numbers.Real | datetime.date) else value


def _absolute(path: Path) -> Path:
    # Path.expanduser raises for a folder such as ~data, where no user has that name.
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111


Label = Annotated[str, BeforeValidator(_as_text)]
Labels = Annotated[list[Label], BeforeValidator(as_list)]
File = Annotated[Path, AfterValidator(_absolute)]
Files = Annotated[list[File], BeforeValidator(as_list), Field(min_length=1)]
Seed = Annotated[int, Field(ge=0, description="Fixes the run's random numbers, so that it can be repeated exactly.")]
Fdr = Annotated[
    float,
    Field(gt=0, lt=1, description="False discovery rate: the limit on adjusted p-values."),
]
OneOrMore = BeforeValidator(as_list)


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _empty_means_default(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        return {key: value for key, value in values.items() if value is not None or key not in cls.model_fields}

    @classmethod
    def parse(cls, values: Mapping[str, Any], source: str) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise UserError(*(f"{source}: {text}" for text in _explain(cls, error))) from None

    def changed(self, *keys: str) -> list[str]:
        """Those of the keys that differ from their defaults."""
        return [key for key in keys if getattr(self, key) != type(self).model_fields[key].default]

    def usual(self, key: str, headers: Sequence[str]) -> Sequence[str]:
        """The headers that may stand in for a key's column: none, once the user has named it."""
        return () if self.changed(key) else headers

    def only(self, kind: type["Section"]) -> dict[str, Any]:
        """The values of those keys that belong to `kind`."""
        return self.model_dump(mode="json", include=set(kind.model_fields))


class Calling(Section):
    """The two top-level keys that the Python functions take as well."""

    seed: Seed = 1
    fdr: Fdr = 0.05


class RealLabels(Section):
    real_labels: Labels = []
    """Labels that are meant as they stand, though they look missing (`NA`) or like another (`a` beside `A`)."""


def sections_within(annotation: Any) -> list[type[Section]]:
    if isinstance(annotation, type) and not isinstance(annotation, types.GenericAlias):
        return [annotation] if issubclass(annotation, Section) else []
    return [section for inner in typing.get_args(annotation) for section in sections_within(inner)]


def _explain(root: type[Section], error: ValidationError) -> list[str]:
    by_key: dict[str, list[str]] = {}
    for item in error.errors():
        section, path = root, []
        for step in item["loc"][:-1] if item["type"] == "extra_forbidden" else item["loc"]:
            if step == "analyses" or step in section.model_fields:
                path.append(str(step))
                inner = section.model_fields.get(str(step))
                section = next(iter(sections_within(inner and inner.annotation)), section)
            elif path[-1:] == ["analyses"]:
                path.append(str(step))
        if item["type"] == "extra_forbidden":
            key = str(item["loc"][-1])
            path.append(key)
            hint = suggestion(key, section.model_fields) or f" Known: {', '.join(section.model_fields)}."
            text = f"unknown key.{hint}"
        elif item["type"] == "missing":
            text = "this key is required. Add it."
        elif item["type"] == "value_error":
            text = item["msg"].removeprefix("Value error, ")
        elif item["type"] == "model_type":
            text = f"expected indented keys and values, but found {item['input']!r}."
        else:
            text = f"{item['msg'].replace('Input', 'the value')}, but it is {item['input']!r}."
        by_key.setdefault(".".join(path), []).append(text)
    # A key that takes several kinds of value fails once for each kind.
    joined = {key: " Or: ".join(dict.fromkeys(texts)) for key, texts in by_key.items()}
    return [f"{key}: {text}" if key else text for key, text in joined.items()]

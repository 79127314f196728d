"""The operators that a hunt can be asked for."""

from difflib import get_close_matches

from onnx import defs

from inferdiff.errors import UserError
from inferdiff.hunt.generator.generate import RECIPES


def of_onnx() -> list[str]:
    """Those of ONNX's default domain, generated or not. A Constant only holds another operator's operand."""
    return sorted({schema.name for schema in defs.get_all_schemas() if not schema.domain} - {"Constant"})


def generated() -> list[str]:
    return sorted(name for name, recipe in RECIPES.items() if recipe.is_operator)


def resolve(names: list[str], where: str = "hunt.operators") -> list[str]:
    """ONNX's own spelling of each name."""
    spellings = {name.lower(): name for name in of_onnx()}
    for name in names:
        operator = spellings.get(name.lower())
        if operator is None:
            close = get_close_matches(name.lower(), spellings, n=1)
            advice = f"Did you mean `{spellings[close[0]]}`?" if close else "Use names such as Conv or ReduceMean."
            raise UserError(f"{where}: ONNX has no operator `{name}`. {advice}")
        if operator not in RECIPES:
            raise UserError(f"{where}: inferdiff generates no models with `{operator}`. Leave it out.")
    return [spellings[name.lower()] for name in names]

"""Skipping work that no aircraft of a batch needs. Under `vmap`, `lax.cond` would do both sides."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
from jax import lax

Tree = TypeVar("Tree")


@jax.custom_batching.custom_vmap
def anyone(flag: Any) -> Any:
    """Under `vmap`, whether it holds for any member: one answer, so that a branch stays one."""
    return flag


@anyone.def_vmap
def _anyone_in_batch(size: int, batched: Any, flag: Any) -> tuple[Any, bool]:
    return anyone(flag.any()), False


def if_anyone(needed: Any, work_out: Callable[[], Tree], otherwise: Tree) -> Tree:
    """`work_out()`, which must also be right for the members that do not need it."""
    return lax.cond(anyone(needed), work_out, lambda: otherwise)


def if_needed(needed: Any, work_out: Callable[[], Tree], otherwise: Tree) -> Tree:
    """`if_anyone` for work so small that a GPU would lose by branching."""
    if jax.default_backend() != "cpu":
        return work_out()
    return if_anyone(needed, work_out, otherwise)

"""Stages of a pipeline as Python functions, and linear pipelines of them with no XML.

@gates.stage(stateless=True)
def words(lines, context):
    for line in lines:
        yield from line.split()
"""

from ._pipeline import describe, run
from ._stage import Builtin, Context, Parameter, Stage, builtin, stage

__all__ = ["Builtin", "Context", "Parameter", "Stage", "builtin", "describe", "run", "stage"]

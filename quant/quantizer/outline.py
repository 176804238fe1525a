"""What a Plan makes of each layer, with no number fitted yet. That is enough to price it."""

from dataclasses import dataclass

from quant.quantizer.body import Body
from quant.quantizer.layers import Conv
from quant.quantizer.patches import refined_heads, unrounded_outputs
from quant.quantizer.plan import Plan
from quant.quantizer.sharing import Sharing, find_sharing


@dataclass(frozen=True, eq=False)
class Outline:
    """`whole` is the body with its float layers, and `integer` without them."""

    whole: Body
    integer: Body
    sharing: Sharing
    unrounded: frozenset[str]
    refined: list[Conv]

    @classmethod
    def of(cls, body: Body, plan: Plan) -> "Outline":
        integer = body.without(plan.floats)
        sharing = find_sharing(integer, plan)
        return cls(body, integer, sharing, unrounded_outputs(integer, plan), refined_heads(integer, plan))

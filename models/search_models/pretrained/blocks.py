"""Where a backbone can be cut, and where its stages end, found from its graph alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from keras import KerasTensor, layers

from search_models.flops import step_flops
from search_models.graph import Step

_TOKEN_STAGES = 4
# Blocks that train also pay for batch statistics and the optimizer. Without this allowance the cache saves
# ResNet-50 just under half of an epoch at ratio 0.8.
_TRAINED_SURCHARGE = 1.2


@dataclass(frozen=True, eq=False)
class Cut:
    """A point where one tensor carries all that later steps need."""

    steps_before: int
    tensor: KerasTensor
    share_before: float
    """Of the backbone's FLOPs."""


@dataclass(frozen=True, eq=False)
class Blocks:
    """A backbone's steps, the end of each block and the end of each stage. Both finish with its output."""

    steps: Sequence[Step]
    ends: Sequence[Cut]
    stages: Sequence[KerasTensor]

    def frozen_count(self, freeze_ratio: float) -> int:
        """The fewest blocks that hold at least this share of the cost."""
        if freeze_ratio == 0:
            return 0
        costs = [(end.share_before, (1 - end.share_before) * _TRAINED_SURCHARGE) for end in self.ends]
        return next(
            n for n, (frozen, trained) in enumerate(costs, 1) if frozen / (frozen + trained) >= freeze_ratio
        )


def find_blocks(steps: Sequence[Step]) -> Blocks:
    cuts = _outside_expansions(_single_tensor_cuts(steps))
    # Among cuts with no arithmetic between them the last wins, so that a convolution keeps its
    # normalisation, activation and pooling.
    ends = list({cut.share_before: cut for cut in cuts}.values())
    if ends[-1].tensor.ndim == 4:
        stages = list({cut.tensor.shape[1]: cut.tensor for cut in cuts if cut.tensor.ndim == 4}.values())
    else:
        stages = [end.tensor for end in ends[:: -max(1, len(ends) // _TOKEN_STAGES)][:_TOKEN_STAGES]][::-1]
    return Blocks(steps, ends, stages)


def _single_tensor_cuts(steps: Sequence[Step]) -> list[Cut]:
    last_use = {id(tensor): index for index, step in enumerate(steps) for tensor in step.inputs}
    last_use[id(steps[-1].outputs[0])] = len(steps)
    flops = list(accumulate(map(step_flops, steps)))
    live = list(steps[0].inputs)
    cuts = []
    for index, step in enumerate(steps):
        live = [tensor for tensor in (*live, *step.outputs) if last_use.get(id(tensor), -1) > index]
        if len(live) == 1 and flops[index] and not isinstance(step.operation, layers.ZeroPadding2D):
            cuts.append(Cut(index + 1, live[0], flops[index] / flops[-1]))
    return cuts


def _outside_expansions(cuts: Sequence[Cut]) -> list[Cut]:
    """An inverted bottleneck without a shortcut is one tensor inside too, but one several times wider."""
    return [
        cut
        for index, cut in enumerate(cuts)
        if cut.tensor.shape[-1] <= 2 * min(later.tensor.shape[-1] for later in cuts[index:])
    ]

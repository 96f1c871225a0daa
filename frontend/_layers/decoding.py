"""Generates sequences with a cell, by feeding each step what the last one chose."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from oarlock._core.trees import leaves, mapped
from oarlock._layers.stepping import appended, where_each
from oarlock._ops.activations import log_softmax
from oarlock._ops.alignment import gather_tree
from oarlock._ops.creation import arange, full, zeros_like
from oarlock._ops.gathering import take_along_axis
from oarlock._ops.logic import where
from oarlock._ops.reshaping import size_of
from oarlock._ops.sorting import topk
from oarlock._static.control_flow import while_loop

_HOPELESS = -1e9  # a score that no live beam falls to


class Decoder:
    """What `dynamic_decode` drives."""

    # Whether `step` says all that has finished. If not, what once finished stays so.
    tracks_own_finished = False

    def initialize(self, inits: Any) -> Any:
        """The first inputs, the first states, and which sequences are finished."""
        raise NotImplementedError(f"{type(self).__name__} must define initialize")

    def step(self, time: Any, inputs: Any, states: Any, **kwargs: Any) -> Any:
        """The outputs, the next states, the next inputs, and which sequences are finished."""
        raise NotImplementedError(f"{type(self).__name__} must define step")

    def finalize(self, outputs: Any, final_states: Any, sequence_lengths: Any) -> Any:
        """The outputs, which have the step first, and the states, as the caller gets them."""
        return outputs, final_states


def _merged(x: Any) -> Any:
    return x.flatten(0, 1)


class BeamSearchDecoder(Decoder):
    """Keeps the `beam_size` likeliest sequences. The cell sees them all as one batch."""

    tracks_own_finished = True

    class OutputWrapper(NamedTuple):
        scores: Any
        predicted_ids: Any
        parent_ids: Any

    class StateWrapper(NamedTuple):
        cell_states: Any
        log_probs: Any
        finished: Any
        lengths: Any

    def __init__(
        self,
        cell: Any,
        start_token: int,
        end_token: int,
        beam_size: int,
        embedding_fn: Callable[[Any], Any] | None = None,
        output_fn: Callable[[Any], Any] | None = None,
    ) -> None:
        self.cell, self.embedding_fn, self.output_fn = cell, embedding_fn, output_fn
        self.start_token, self.end_token, self.beam_size = start_token, end_token, beam_size

    @staticmethod
    def tile_beam_merge_with_batch(x: Any, beam_size: int) -> Any:
        """Repeats each sample for its beams, as the cell needs of anything else that it reads."""
        return _merged(x.unsqueeze(1).expand([-1, beam_size, *[-1] * (x.ndim - 1)]))

    def _split(self, x: Any) -> Any:
        return x.unflatten(0, [-1, self.beam_size])

    def _embedded(self, ids: Any) -> Any:
        return ids if self.embedding_fn is None else self.embedding_fn(ids)

    def initialize(self, initial_cell_states: Any) -> Any:
        beams, model = self.beam_size, leaves(initial_cell_states)[0]
        tiled = mapped(
            lambda x: self._split(self.tile_beam_merge_with_batch(x, beams)), initial_cell_states
        )
        ids = full([size_of(model, 0), beams], self.start_token, "int64")
        # The beams start out equal, so only one of them may count.
        scores = zeros_like(ids, model.dtype).masked_fill(arange(beams) > 0, _HOPELESS)
        states = self.StateWrapper(tiled, scores, zeros_like(ids, "bool"), zeros_like(ids))
        return self._embedded(ids), states, states.finished

    def step(self, time: Any, inputs: Any, states: Any, **kwargs: Any) -> Any:
        given = mapped(_merged, (inputs, states.cell_states))
        logits, cell_states = mapped(self._split, self.cell(*given, **kwargs))
        gains = log_softmax(logits if self.output_fn is None else self.output_fn(logits))
        words = size_of(gains, 2)
        # A finished beam repeats the end token, at no cost.
        ending = zeros_like(gains).masked_fill(arange(words) != self.end_token, _HOPELESS)
        totals = where(states.finished.unsqueeze(2), ending, gains) + states.log_probs.unsqueeze(2)
        scores, places = topk(totals.flatten(1), self.beam_size)
        parents, ids = places // words, places % words

        def inherited(x: Any) -> Any:
            return take_along_axis(x, parents.reshape([0, 0, *[1] * (x.ndim - 2)]), 1)

        cell_states, ended, lengths = mapped(
            inherited, (cell_states, states.finished, states.lengths)
        )
        finished = ended | (ids == self.end_token)
        new = self.StateWrapper(cell_states, scores, finished, lengths + (~ended).cast("int64"))
        return self.OutputWrapper(scores, ids, parents), new, self._embedded(ids), finished

    def finalize(self, outputs: Any, final_states: Any, sequence_lengths: Any) -> Any:
        return gather_tree(outputs.predicted_ids, outputs.parent_ids), final_states


def dynamic_decode(
    decoder: Any,
    inits: Any = None,
    max_step_num: Any = None,
    output_time_major: bool = False,
    impute_finished: bool = False,
    is_test: bool = False,
    return_length: bool = False,
    **kwargs: Any,
) -> tuple[Any, ...]:
    """Steps until all has finished, or as in Paddle, until the step numbered `max_step_num`.

    Gives the outputs and the last states. With `impute_finished`, a finished sequence keeps its.
    """

    def turn(time: Any, inputs: Any, states: Any, finished: Any, lengths: Any, outputs: Any) -> Any:
        output, new, inputs, ended = decoder.step(time, inputs, states, **kwargs)
        if decoder.tracks_own_finished:
            lengths = getattr(new, "lengths", lengths)
        else:
            ended = ended | finished  # as in Paddle's dygraph, the step that ends is not counted
            lengths = lengths + (~ended).cast("int64")
            new = where_each(ended, states, new) if impute_finished else new
        return [time + 1, inputs, new, ended, lengths, appended(outputs, output, 0)]

    def goes_on(time: Any, inputs: Any, states: Any, finished: Any, *_: Any) -> Any:
        return ~finished.all() if max_step_num is None else ~finished.all() & (time <= max_step_num)

    inputs, states, finished = decoder.initialize(inits)
    first = turn(
        full([1], 0, "int64"), inputs, states, finished, zeros_like(finished, "int64"), None
    )
    _, _, states, _, lengths, outputs = while_loop(goes_on, turn, first)
    outputs, states = decoder.finalize(outputs, states, lengths)
    if not output_time_major:
        outputs = mapped(lambda x: x.swapaxes(0, 1), outputs)
    return (outputs, states, lengths) if return_length else (outputs, states)

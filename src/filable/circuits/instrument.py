"""A loaded model and its engine: all that the rest of the package asks of torch."""

import gc
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TypeVar

import numpy as np
import torch

from filable.circuits import cost, ladder
from filable.circuits.behaviour import Effects, Profile
from filable.circuits.checkpoint import Checkpoint
from filable.circuits.curves import Curves
from filable.circuits.devices import free_bytes, is_out_of_memory, prepare_device
from filable.circuits.engine import Engine
from filable.circuits.native import NativeEngine
from filable.circuits.selection import Selection
from filable.circuits.settings import EngineSettings
from filable.circuits.transformer import Transformer
from filable.circuits.weights import Weights
from filable.grid.levels import Ablation, Cell
from filable.tasks.prompts import PromptSet

Item = TypeVar("Item")
Result = TypeVar("Result")


class Instrument:
    def __init__(self, model: Checkpoint | Weights, settings: EngineSettings) -> None:
        """Weights that are on the device already serve the native engine only."""
        self.model, self.settings = model, settings
        device = prepare_device(settings)
        self.device = str(device)
        architecture, free = model.architecture, free_bytes(device)
        if isinstance(model, Checkpoint):
            from filable.circuits.loading import load_weights

            cost.check_memory(architecture, None, settings, free)
            model = load_weights(architecture, model.weight_files, device, settings.precision)
        if cost.packing_fits(architecture, free):
            model.pack()
        self.graph = architecture.graph
        chunk_tokens = settings.chunk_tokens or cost.fitting_chunk(architecture, free, on_gpu=device.type != "cpu")
        self.native = NativeEngine(Transformer(model), chunk_tokens)

    @cached_property
    def engine(self) -> Engine:
        if self.settings.name == "native":
            return self.native
        from filable.circuits.reference import AutoCircuitEngine

        assert isinstance(self.model, Checkpoint)
        return AutoCircuitEngine(self.model, torch.device(self.device))

    def profile(self, prompts: PromptSet) -> Profile:
        profile = self._once(prompts, lambda: self.native.profile(prompts))
        if not (np.isfinite(profile.logit_diff).all() and np.isfinite(profile.segment_mass).all()):
            raise FloatingPointError("the intact model's outputs are NaN or infinite")
        return profile

    def effects(self, prompts: PromptSet, ablation: Ablation, corruption: str) -> Effects:
        return self._once(prompts, lambda: self.native.effects(prompts, ablation, corruption))

    def scores(self, prompts: PromptSet, cells: Sequence[Cell]) -> Iterator[tuple[Cell, np.ndarray]]:
        """Cells given together share their passes."""
        for cell, scores in self._within_memory(prompts, cells, lambda left: self.engine.scores(prompts, left)):
            if not np.isfinite(scores).all():
                raise FloatingPointError("edge scores are NaN or infinite")
            yield cell, scores

    def climb(
        self,
        prompts: PromptSet,
        progress: Mapping[Cell, tuple[np.ndarray, Curves]],
        selection: Selection,
    ) -> Iterator[tuple[Cell, Curves]]:
        """From each cell's scores and its curves so far, to curves that decide all its specifications."""

        def work(left: Sequence[Cell]) -> Iterator[tuple[Cell, Curves]]:
            groups: dict[object, dict[Cell, tuple[np.ndarray, Curves]]] = {}
            # In this order, cells that read the same corrupt prompts find their activations cached.
            for cell in sorted(left, key=lambda cell: cell.corruption):
                groups.setdefault((cell.ablation, cell.corruption), {})[cell] = progress[cell]
            for group in groups.values():
                yield from ladder.climb(self.engine, self.graph, prompts, group, selection)

        return self._within_memory(prompts, list(progress), work)

    def _once(self, prompts: PromptSet, work: Callable[[], Result]) -> Result:
        ((_, result),) = self._within_memory(prompts, [None], lambda _: iter([(None, work())]))
        return result

    def _within_memory(
        self,
        prompts: PromptSet,
        items: Sequence[Item],
        work: Callable[[Sequence[Item]], Iterator[tuple[Item, Result]]],
    ) -> Iterator[tuple[Item, Result]]:
        """Whenever memory runs out, go on with the unfinished items in chunks half the size."""
        left = dict.fromkeys(items)
        while left:
            try:
                for item, result in work(list(left)):
                    left.pop(item, None)
                    yield item, result
                return
            except (RuntimeError, MemoryError) as error:
                can_shrink = self.settings.name == "native" and self.native.chunk_tokens > min(prompts.lengths)
                if not (is_out_of_memory(error) and can_shrink):
                    raise
            self.native.forget()
            self.native.lanes.release()
            gc.collect()
            self.native.chunk_tokens //= 2

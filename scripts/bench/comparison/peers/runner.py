"""What the timer needs of a peer."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .. import operands, reference
from ..cases import Case
from ..device import synchronize

Call = Callable[[], Any]


class Runner(ABC):
    """One case, with its inputs on the device."""

    sums_in_16_bits = False

    def __init__(self, case: Case) -> None:
        self.case = case

    @abstractmethod
    def verify(self) -> None:
        """Raises unless a call gives the right result."""

    @abstractmethod
    def run(self, calls: int) -> float:
        """Makes calls back to back into two alternating outputs, and waits for the device.

        Returns the microseconds of wall time per call.
        """

    @classmethod  # noqa: B027
    def precompile(cls, case: Case) -> None:
        """Does slow work ahead, while other processes do theirs."""

    @classmethod  # noqa: B027
    def release(cls) -> None:
        """Gives back the memory of all runners so far, which are not used again."""


class FrameworkRunner(Runner):
    """A peer that is called from Python, on operands that PyTorch drew."""

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        self.drawn = operands.draw(case)
        self.call = self.bind(self.drawn)

    @abstractmethod
    def bind(self, drawn: list[Tensor]) -> Call:
        """The call that is timed."""

    def wait(self, result: Any) -> None:
        synchronize()

    def to_torch(self, result: Any) -> list[Tensor]:
        return [result] if isinstance(result, Tensor) else list(result)

    def run(self, calls: int) -> float:
        call, result = self.call, None
        began = time.perf_counter()
        for _ in range(calls):
            result = call()  # the last result lives until this one exists
        self.wait(result)
        return (time.perf_counter() - began) / calls * 1e6

    def verify(self) -> None:
        try:
            self._verify(self.drawn, self.call)
        except reference.WrongResultError:
            if self.case.group != "gather bwd" or self.case.itemsize != 2:
                raise
            # A peer that rounds after each atomic addition must be right where nothing rounds.
            drawn = operands.draw_exact_in_16_bits(self.case)
            self._verify(drawn, self.bind(drawn))
            self.sums_in_16_bits = True

    def _verify(self, drawn: list[Tensor], call: Call) -> None:
        result = call()
        self.wait(result)
        views = operands.viewer(self.case, torch)(*drawn)
        reference.verify(self.case, views, self.to_torch(result))

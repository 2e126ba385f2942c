"""A PyTorch tensor goes through a hop op and back, with no copy and no wait on the host.

python examples/dlpack_torch.py build/libhop.so [cpu | cuda | cuda:N]
"""

import argparse
import ctypes
from ctypes import byref, c_char_p, c_double, c_void_p, py_object

import torch

# A capsule keeps a pointer to its name, so these must stay alive.
FRESH, USED = b"dltensor_versioned", b"used_dltensor_versioned"
PRODUCER_STEPS = 200

python = ctypes.pythonapi
python.PyCapsule_GetPointer.restype = c_void_p
python.PyCapsule_New.restype = py_object


class Hop:
    def __init__(self, path: str) -> None:
        self.c = ctypes.CDLL(path)
        self.c.hop_context_create.restype = self.c.hop_tensor_data.restype = c_void_p
        self.c.hop_last_error.restype = c_char_p
        self.context = c_void_p(self.c.hop_context_create())

    def check(self, status: int) -> None:
        if status != 0:
            raise RuntimeError(self.c.hop_last_error(self.context).decode())

    def make(self, function: str, *arguments: object) -> c_void_p:
        """Calls a function that takes the context first, and gives a pointer last."""
        result = c_void_p()
        self.check(self.c[function](self.context, *arguments, byref(result)))
        return result

    def from_torch(self, tensor: torch.Tensor, stream: c_void_p) -> c_void_p:
        capsule = py_object(
            tensor.__dlpack__(stream=-1, max_version=(1, 0))
        )  # hop does the ordering
        managed = c_void_p(python.PyCapsule_GetPointer(capsule, FRESH))
        result = self.make("hop_from_dlpack", managed, stream)
        python.PyCapsule_SetName(capsule, USED)  # the deleter is now hop's to call
        return result

    def to_torch(self, tensor: c_void_p, stream: c_void_p) -> torch.Tensor:
        managed = self.make("hop_to_dlpack", tensor, stream)
        return torch.from_dlpack(python.PyCapsule_New(managed, FRESH, None))

    def times(self, tensor: c_void_p, factor: float) -> c_void_p:
        call, result = self.make("hop_call_create", b"mul"), c_void_p()
        self.c.hop_call_set_tensor(call, b"a", tensor)
        self.c.hop_call_set_number(call, b"b", c_double(factor))
        status = self.c.hop_call_run(call, 1, byref(result))
        self.c.hop_call_release(call)
        self.check(status)
        return result


def round_trip(hop: Hop, device: torch.device, factor: float, unordered: str = "") -> int:
    """Counts the wrong elements. `unordered` names a side whose stream hop is not told of."""
    on_gpu = device.type == "cuda"
    side = 8192 if on_gpu else 256
    producer, consumer = (torch.cuda.Stream(device) if on_gpu else None for _ in range(2))

    def handle(name: str, stream: torch.cuda.Stream | None) -> c_void_p:
        if name == unordered:
            return hop.make("hop_stream", device.index or 0)
        return c_void_p(stream.cuda_stream if stream else None)

    x = torch.arange(side, dtype=torch.float32, device=device).repeat(side, 1).t()
    expected = (x + PRODUCER_STEPS) * factor
    seen = torch.empty_like(expected)
    if on_gpu:
        torch.cuda.synchronize(device)

    with torch.cuda.stream(producer):
        for _ in range(PRODUCER_STEPS):  # still running when hop is called
            x += 1
    hop_x = hop.from_torch(x, handle("producer", producer))
    hop_y = hop.times(hop_x, factor)
    y = hop.to_torch(hop_y, handle("consumer", consumer))
    assert hop.c.hop_tensor_data(hop_x) == x.data_ptr()
    assert hop.c.hop_tensor_data(hop_y) == y.data_ptr() and y.device == x.device
    hop.c.hop_tensor_release(hop_y)  # y keeps the memory
    with torch.cuda.stream(consumer):
        seen.copy_(y)
    del y

    hop.c.hop_tensor_release(hop_x)
    if on_gpu:
        torch.cuda.synchronize(device)
    return int((seen != expected).sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", help="the path of libhop.so")
    parser.add_argument("device", nargs="?", default="cuda", type=torch.device)
    arguments = parser.parse_args()
    hop, device = Hop(arguments.library), arguments.device

    # The first trip compiles the kernel, by when the producer has finished.
    wrong = sum(round_trip(hop, device, factor) for factor in (2, 3, 4))
    print(f"{device}: the same addresses on both sides, and {wrong} wrong elements")
    if device.type == "cuda":
        for factor, name in ((5, "producer"), (6, "consumer")):
            count = round_trip(hop, device, factor, unordered=name)
            print(f"as a control, with the {name}'s stream left out: {count} wrong elements")
    hop.c.hop_context_release(hop.context)
    raise SystemExit(wrong != 0)


if __name__ == "__main__":
    main()

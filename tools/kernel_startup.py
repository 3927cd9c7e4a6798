"""Run at the start of every kernel that `tools.run_tests` launches, through PYTHONSTARTUP.

This keeps test conditions out of the lessons, which learners run exactly as they are tested.
"""


def _prepare_kernel() -> None:
    import multiprocessing
    import os
    from typing import Any

    if method := os.environ.get("COURSE_START_METHOD"):
        multiprocessing.set_start_method(method, force=True)
    if not (log := os.environ.get("COURSE_DEVICE_LOG")):
        return

    import torch

    from course_utils.nested import walk

    wanted, logged = torch.device(os.environ["COURSE_DEVICE"]).type, False

    def require_device(module: torch.nn.Module, inputs: Any) -> None:
        nonlocal logged
        weights = list(module.parameters(recurse=False))
        if not weights:  # Transforms are modules too, and rightly run on the CPU.
            return
        tensors = [*weights, *(part for _, part in walk(inputs) if torch.is_tensor(part))]
        places = {tensor.device.type for tensor in tensors}
        assert places == {wanted}, f"{type(module).__name__} ran on {places}, not on {wanted}."
        if not logged:
            logged = True
            with open(log, "a", encoding="utf-8") as file:
                print(wanted, file=file)

    torch.nn.modules.module.register_module_forward_pre_hook(require_device)


_prepare_kernel()

"""Loaded by every Python process of `make test-trainers`. It lets the CPU stand in for a GPU, and weighs each rank.

accelerate runs DeepSpeed and FSDP only on accelerators, so it is told that gloo is one. Nothing of TRL, LLaMA-Factory,
the engines or the command is changed. Each rank writes its bytes to rank-N.json.
"""

import atexit
import contextlib
import functools
import gc
import json
import os
import re
import sys
import weakref
from pathlib import Path

STEPS = 2  # the optimizer's state exists from the second on


def stand_in():
    import torch
    import transformers.training_args
    from accelerate import DistributedType, ParallelismConfig, PartialState

    for module in (transformers.training_args, transformers.utils, transformers.utils.import_utils):
        module.is_torch_bf16_gpu_available = lambda: True
    if "axolotl.cli.train" in sys.orig_argv:
        without_axolotl_s_gpu_code()
    if "LOCAL_RANK" not in os.environ:
        return
    PartialState._prepare_backend = lambda *_, **__: ("gloo", DistributedType.MULTI_GPU)
    PartialState.set_device = lambda self: setattr(self, "device", torch.device("cpu"))
    torch.Tensor.pin_memory = lambda self, *_: self
    barrier, wrap = torch.distributed.barrier, torch.nn.parallel.DistributedDataParallel.__init__
    torch.distributed.barrier = lambda *given, **more: barrier(*given, **more | {"device_ids": None})
    on_cpu = {"device_ids": None, "output_device": None}
    torch.nn.parallel.DistributedDataParallel.__init__ = lambda *given, **more: wrap(*given, **more | on_cpu)
    mesh, load = ParallelismConfig.build_device_mesh, transformers.PreTrainedModel.from_pretrained.__func__
    ParallelismConfig.build_device_mesh = lambda self, *_, **__: mesh(self, "cpu")

    def loaded(*given, **more):
        """Axolotl names a rank's GPU by its number."""
        return load(*given, **more | ({"device_map": "cpu"} if isinstance(more.get("device_map"), dict) else {}))

    transformers.PreTrainedModel.from_pretrained = classmethod(loaded)


def without_axolotl_s_gpu_code():
    """DPO keeps TRL's own functions in place of Triton's, and offloaded activations stay where they are."""
    from axolotl.core.trainers.mixins import activation_checkpointing as offloading
    from axolotl.loaders.patch_manager import PatchManager

    PatchManager._apply_trl_trainer_utils_patches = lambda _: None
    for name in ("get_act_offloading_ctx_manager", "get_lora_act_offloading_ctx_manager"):
        setattr(offloading, name, lambda *_, **__: contextlib.nullcontext())


def plain(found):
    """The ordinary tensors that hold the numbers of these, which may be shards or quantized."""
    import torch

    for each in found:
        if isinstance(each, dict | list | tuple):
            yield from plain(each.values() if isinstance(each, dict) else each)
        elif hasattr(each, "_local_tensor"):
            yield from plain([each._local_tensor])
        elif isinstance(each, torch.Tensor) and hasattr(each, "__tensor_flatten__"):
            yield from plain(getattr(each, name) for name in each.__tensor_flatten__()[0])
        elif isinstance(each, torch.Tensor) and not each.is_meta:
            yield each


def weighed(*found):
    return sum({each.untyped_storage()._cdata: each.untyped_storage().nbytes() for each in plain(found)}.values())


def weights_of(model):
    states = [getattr(each, "quant_state", None) for each in model.modules()]
    scales = [(each.absmax, each.state2 and each.state2.absmax) for each in states if each]
    scales += [getattr(getattr(each, "state", None), "SCB", None) for each in model.modules()]
    return [[getattr(each, "ds_tensor", each) for each in model.parameters()], scales]


def copied(model):
    """The bytes of its weights that are not mapped from a file."""
    lines = [line.split() for line in Path("/proc/self/maps").read_text().splitlines() if ".safetensors" in line]
    mapped = [[int(each, 16) for each in words[0].split("-")] for words in lines]
    own = (each for name, each in model.named_parameters() if not re.search("lora_|modules_to_save", name))
    return weighed([each for each in own if not any(a <= each.data_ptr() < b for a, b in mapped)])


def tracker():
    import torch
    from torch.utils._python_dispatch import TorchDispatchMode

    class Tracker(TorchDispatchMode):
        """The bytes of all live tensors, after each operation."""

        def __init__(self):
            super().__init__()
            self.live, self.peak = weakref.WeakSet(), 0
            self.note(each for each in gc.get_objects() if issubclass(type(each), torch.Tensor))

        def note(self, found):
            self.live.update(each.untyped_storage() for each in plain(found))
            self.peak = max(self.peak, sum(each.nbytes() for each in self.live))

        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            if any(hasattr(each, "__tensor_flatten__") for each in types):
                return NotImplemented  # it comes again, for the tensors inside
            result = operation(*args, **kwargs or {})
            self.note([result])
            return result

    return Tracker()


def watch():
    import torch
    from transformers import Trainer, TrainerCallback

    build, train, seen = Trainer.__init__, Trainer.train, {}

    class Scales(TrainerCallback):
        def __init__(self, trainer, live):
            self.trainer, self.live = trainer, live

        def on_step_begin(self, args, state, control, **_):
            self.live.peak = 0
            engine = getattr(self.trainer.deepspeed, "optimizer", None)
            if engine and state.global_step == 0:
                step = engine.step
                engine.step = lambda *given: (self.weigh_gradients(), step(*given))[1]

        def on_pre_optimizer_step(self, args, state, control, **_):
            if not self.trainer.deepspeed:
                self.weigh_gradients()

        def weigh_gradients(self):
            """DeepSpeed's are its share, as views of a buffer. Where it offloads them, they are float32."""
            engine = getattr(self.trainer.deepspeed, "optimizer", None)
            shares = sum(
                each.numel() * each.element_size() for each in plain([getattr(engine, "averaged_gradients", ())])
            )
            holders = getattr(engine, "single_partition_of_fp32_groups", None) or self.trainer.model.parameters()
            flat = getattr(engine, "grad_partitions_flat_buffer", None)
            seen["gradients"] = weighed(flat) or shares or weighed([each.grad for each in holders])

        def on_step_end(self, args, state, control, **_):
            trainer, engine = self.trainer, getattr(self.trainer.deepspeed, "optimizer", None)
            names = ("single_partition_of_fp32_groups", "fp32_partitioned_groups_flat")
            masters = [each for name in names for each in getattr(engine, name, ())]
            optimizer = engine.optimizer if engine else trainer.optimizer
            moments = [each for each in plain([optimizer.state]) if each.numel() > 1]
            models = filter(None, (trainer.model, getattr(trainer, "ref_model", None)))
            seen["weights"], seen["optimizer"] = weighed([*map(weights_of, models)]), weighed(masters, moments)
            seen["peak"], seen["steps"] = self.live.peak, state.global_step
            seen["engine"] = type(engine or trainer.model_wrapped).__name__
            control.should_training_stop = control.should_save = state.global_step == STEPS

    def watched(trainer, *given, **more):
        with tracker() as live:
            trainer.add_callback(Scales(trainer, live))
            result = train(trainer, *given, **more)
        seen["ranks"] = torch.distributed.get_world_size() if torch.distributed.is_initialized() else 1
        Path(f"rank-{os.environ.get('RANK', 0)}.json").write_text(json.dumps(seen))
        # TRL leaves gloo's threads running, and they sometimes abort the interpreter as it ends.
        atexit.register(lambda: hasattr(sys, "last_value") or os._exit(0))
        return result

    @functools.wraps(build)
    def built(trainer, model, *given, **more):
        seen["copied"] = copied(model)
        build(trainer, model, *given, **more)

    Trainer.__init__, Trainer.train = built, watched


trains = not {"--model_name_or_path", "config.yaml"}.isdisjoint(sys.orig_argv)
if trains and Path(sys.orig_argv[1]).name not in ("torchrun", "accelerate"):
    stand_in()
    watch()
